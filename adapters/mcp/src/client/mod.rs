//! The client: one upstream, at one address.

mod connection;
mod cookies;
mod dial;
mod exchange;
mod flights;
mod frames;
mod input;
mod listener;
mod options;
mod pool;
mod resources;
mod reverse;
mod sse;
mod stdio;
mod streamable;

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{
    Audience, Caller, FailureKind, NoticeSink, Outcome, Primitive, Result, Template, TokenSource, Tool, ToolCall,
    ToolServer, UpstreamCall, object,
};
use sandgate_net::Redactor;
use serde_json::{Value, json};

pub(crate) use self::flights::RELAYED;
use self::{
    connection::{CHALLENGE, Connection, EXPIRED, TURNED_AWAY, challenge_of},
    listener::Notices,
    pool::{Lease, Pool},
};
pub use self::{
    input::{Offers, Sampling},
    options::{Address, ClientOptions, Command, HttpTransport, PoolLimits, Revision},
    reverse::{Dialer, dial_in},
};
use crate::content::{self, items, take};

/// The most pages of one list that are fetched.
const MAX_PAGES: usize = 1000;

/// An MCP upstream. It connects on first use, and again whenever a connection is lost.
pub struct McpClient {
    name: String,
    address: Address,
    options: ClientOptions,
    notices: Notices,
    pool: Arc<Pool>,
    /// Servers quote their credentials in banners and errors.
    redactor: Redactor,
    subscribed: Mutex<resources::Subscribed>,
}

impl McpClient {
    /// Nothing is started yet.
    pub fn new(name: &str, address: Address, options: ClientOptions) -> Self {
        let (lister, pool) = (options.headers.lister(), Pool::new(options.limits));
        let mut redactor = options.headers.redactor(lister);
        if let Address::Stdio(Command { args, env, .. }) = &address {
            redactor.add_arguments(args);
            env.iter().for_each(|(name, value)| redactor.add_setting(name, &value.bare()));
        }
        Self {
            name: name.into(),
            address,
            options,
            notices: Notices::default(),
            pool,
            redactor,
            subscribed: Mutex::default(),
        }
    }

    /// Ends a removed caller's own connections, so that a later one of the same name gets new ones.
    pub fn forget_caller(&self, name: &str) {
        self.pool.forget(name);
    }

    /// The paths that its program is given for every caller, and has no grant for.
    pub fn ungranted_paths(&self) -> BTreeSet<PathBuf> {
        let Address::Stdio(command) = &self.address else { return BTreeSet::new() };
        let program = stdio::program(command, |template| Ok(template.fixed().unwrap_or_default().into()));
        program.iter().flat_map(|program| command.confinement.ungranted_paths(program)).collect()
    }

    /// What a connection is made from that may differ between callers.
    fn templates(&self) -> Vec<&Template> {
        match &self.address {
            Address::Stdio(Command { args, env, .. }) => {
                args.iter().chain(env.iter().map(|(_, value)| value)).collect()
            }
            Address::Http { .. } => self.options.headers.templates().collect(),
            Address::Reverse(_) => Vec::new(),
        }
    }

    fn personal_tokens(&self) -> Option<&Arc<dyn TokenSource>> {
        self.options.tokens.as_ref().filter(|tokens| tokens.is_personal())
    }

    /// What the server says to a client with no token. Some let that one connect, and refuse only its list.
    pub async fn challenge(&self) -> Result<Option<String>> {
        let listing = async {
            let connection = self.open(self.options.headers.lister(), Default::default(), None).await?;
            connection.plain_request("tools/list", json!({})).await
        };
        match listing.await {
            Err(failure) if failure.kind == FailureKind::Unavailable && failure.detail(CHALLENGE).is_none() => {
                Err(failure)
            }
            listed => Ok(challenge_of(&listed)),
        }
    }

    /// The caller's connection, which is its own only if the address depends on it.
    async fn connection(&self, caller: &Caller) -> Result<Lease> {
        // A caller that lacks a secret must not get the connection that lists the tools with someone else's.
        self.templates()
            .iter()
            .filter(|text| text.secrets().next().is_some())
            .try_for_each(|text| text.fill(caller).map(drop))?;
        // Nor may one with no account take up a connection, or go on using the one that it had.
        if let Some(tokens) = self.personal_tokens() {
            tokens.token(caller).await?;
        }
        let audience = self.audience(caller);
        let opening = async |users| {
            let notices = self.notices.for_audience(audience.clone(), users);
            let connection = self.open(caller, notices, self.options.tokens.as_ref()).await?;
            // `rmcp` learns from the list which arguments a stateless server wants in headers too.
            if connection.is_stateless() && !audience.is_shared() {
                drop(connection.plain_request("tools/list", json!({})).await);
            }
            for uri in self.subscriptions(&audience) {
                let renewed = connection.subscribe(&uri).await;
                renewed.unwrap_or_else(|failure| {
                    tracing::warn!("upstream {}: a subscription is lost: {failure}", self.name)
                });
            }
            Ok(connection)
        };
        self.pool.lease(&audience, caller, opening).await
    }

    /// Does the work on the caller's connection.
    async fn connected<T, F: Future<Output = Result<T>>>(
        &self,
        caller: &Caller,
        work: impl Fn(Lease) -> F,
    ) -> Result<T> {
        let attempt = || async { work(self.connection(caller).await?).await };
        let mut done = attempt().await;
        // A server that has forgotten the session did nothing with the request.
        if done.as_ref().is_err_and(|failure| failure.detail(EXPIRED).is_some()) {
            done = attempt().await;
            self.notices.tools_changed();
        }
        done.map_err(|mut failure| {
            if let Some(extra) = &mut failure.extra {
                extra.retain(|key, _| ![CHALLENGE, EXPIRED, TURNED_AWAY].contains(&key.as_str()));
            }
            self.redactor.with_secrets_of(caller).failure(failure)
        })
    }

    /// Every page of a list, such as `tools`, whose entries are under `key`.
    async fn list(&self, caller: &Caller, what: &str, key: &str) -> Result<Vec<Value>> {
        let listing = |connection: Lease| async move {
            let (mut all, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
            // Some servers have tools, and do not say so.
            while what == "tools" || !connection.lacks(what.split('/').next().unwrap_or(what)) {
                let is_blank = params["cursor"] == "";
                let mut page = match connection.plain_request(&format!("{what}/list"), params).await {
                    Err(failure) if content::is_unknown_method(&failure) => break,
                    // Some servers mean the end by an empty cursor, and refuse it when it comes back.
                    Err(failure) if is_blank && content::rpc_error(&failure).is_some() => break,
                    page => page?,
                };
                let entries: Vec<_> = items(take(&mut page, key)).into_iter().collect();
                // Others start again.
                if is_blank && entries.first().is_none_or(|first| all.contains(first)) {
                    break;
                }
                all.extend(entries);
                let Some(cursor) = page["nextCursor"].as_str() else { break };
                if !cursors.insert(cursor.to_owned()) || cursors.len() >= MAX_PAGES {
                    tracing::warn!(
                        "upstream {}: its list of {what} repeats a cursor or has no end; it is cut here",
                        self.name
                    );
                    break;
                }
                params = json!({ "cursor": cursor });
            }
            Ok(all)
        };
        self.connected(caller, listing).await
    }
}

#[async_trait]
impl ToolServer for McpClient {
    fn audience(&self, caller: &Caller) -> Audience {
        let audience = Audience::of(caller, &self.templates());
        if self.personal_tokens().is_some() { audience.only(caller) } else { audience }
    }

    async fn list_tools(&self) -> Result<Vec<Tool>> {
        let mut names = HashSet::new();
        let tools =
            self.list(self.options.headers.lister(), "tools", "tools").await?.into_iter().filter_map(|mut tool| {
                if let Value::Object(fields) = &mut tool {
                    fields.retain(|_, value| !value.is_null());
                    fields.entry("inputSchema").or_insert(json!({}));
                }
                let tool = sandgate_core::decode::<Tool>(&tool);
                tool.inspect_err(|error| tracing::warn!("upstream {}: a tool is left out: {error}", self.name)).ok()
            });
        Ok(tools.filter(|tool| names.insert(tool.name.clone())).collect())
    }

    async fn probe(&self, _: bool) -> Result<()> {
        if let (Some(_), Address::Http { url, .. }) = (self.personal_tokens(), &self.address) {
            return sandgate_net::answers_requests(url).await;
        }
        self.connected(self.options.headers.lister(), |connection| async move { connection.probe().await }).await
    }

    async fn call_tool(&self, with: UpstreamCall<'_>, mut call: ToolCall) -> Outcome {
        let params = object! {"name": call.name.as_str(), "arguments": call.arguments.take()};
        let result = self.exchange(with, "tools/call", params, &call).await?;
        content::read_result(result)
    }

    async fn consult(&self, with: UpstreamCall<'_>, primitive: Primitive, call: ToolCall) -> Outcome {
        self.serve_primitive(with, primitive, call).await
    }

    fn listen(&self, sink: NoticeSink) {
        self.notices.send_to(sink);
    }

    async fn close(&self) {
        self.pool.close().await;
    }
}
