//! The client: one upstream, at one address.

mod connection;
mod frames;
mod listener;
mod pool;
mod reverse;
mod sse;
mod stdio;

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use sandgate_core::{
    FailureKind, Library, NoticeSink, Outcome, Result, Template, Tool, ToolCall, ToolServer, UpstreamCall,
};
use sandgate_net::{Headers, Redactor};
use serde_json::{Value, json};
use url::Url;

pub use self::reverse::dial_in;
use self::{connection::Connection, listener::Notices, pool::Pool};
use crate::content::{self, items, take};

/// The most pages of one list that are fetched.
const MAX_PAGES: usize = 1000;

/// Where an MCP server is.
pub enum Address {
    /// A program to start.
    Stdio(Command),
    /// A URL.
    Http {
        /// The URL.
        url: Url,
        /// The operator's headers.
        headers: Headers,
        /// How to speak to it.
        transport: HttpTransport,
    },
    /// It dials in, with this token if there is one.
    Reverse(Option<String>),
}

/// A program that speaks MCP over stdio.
pub struct Command {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<Template>,
    /// Its environment, beyond the few variables that it inherits.
    pub env: Vec<(String, Template)>,
    /// Its working directory.
    pub cwd: PathBuf,
}

/// MCP's transports over HTTP.
#[derive(Clone, Copy, PartialEq)]
pub enum HttpTransport {
    /// Streamable HTTP, and failing that HTTP+SSE.
    Auto,
    /// Streamable HTTP.
    Streamable,
    /// HTTP+SSE, of the 2024-11-05 revision.
    Sse,
}

/// Bounds on the connections that are made for single callers.
#[derive(Clone, Copy)]
pub struct PoolLimits {
    /// How many may be open.
    pub connections: usize,
    /// How long one may lie unused.
    pub idle: Duration,
}

/// An MCP upstream. It connects on first use, and again whenever a connection is lost.
pub struct McpClient {
    name: String,
    address: Address,
    notices: Notices,
    pool: Arc<Pool>,
    /// Servers quote their credentials in banners and errors.
    redactor: Redactor,
}

impl McpClient {
    /// Nothing is started yet.
    pub fn new(name: &str, address: Address, limits: PoolLimits) -> Self {
        let redactor = match &address {
            Address::Stdio(command) => {
                Redactor::for_settings(command.env.iter().map(|(name, value)| (name.as_str(), value)))
            }
            Address::Http { headers, .. } => headers.redactor(),
            Address::Reverse(_) => Redactor::default(),
        };
        Self { name: name.into(), address, notices: Notices::default(), pool: Pool::new(limits), redactor }
    }

    /// The connection for the caller with this label, which is its own only if the address depends on it.
    async fn connection(&self, label: &str) -> Result<pool::Lease> {
        let is_personal = match &self.address {
            Address::Stdio(Command { args, env, .. }) => {
                args.iter().chain(env.iter().map(|(_, value)| value)).any(Template::is_personal)
            }
            Address::Http { headers, .. } => headers.is_personal(),
            Address::Reverse(_) => false,
        };
        let label = if is_personal { label } else { "" };
        let notices = self.notices.for_audience((is_personal).then(|| label.into()));
        self.pool
            .lease(label, Connection::open(self, label, notices))
            .await
            .map_err(|failure| self.redactor.failure(failure))
    }

    async fn request(&self, with: UpstreamCall<'_>, method: &str, params: Value) -> Result<Value> {
        let result =
            self.connection(Template::label(with.caller)).await?.request(method, params, Some(with.watcher)).await;
        let result = result.map_err(|failure| self.redactor.failure(failure))?;
        if result["resultType"] == "input_required" {
            return Err(FailureKind::InputRequired.because("the server asks for input, which Sandgate cannot pass on"));
        }
        Ok(result)
    }

    /// Every page of a list, such as `tools`.
    async fn list(&self, label: &str, what: &str) -> Result<Vec<Value>> {
        let connection = self.connection(label).await?;
        let (mut all, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
        loop {
            let mut page = match connection.request(&format!("{what}/list"), params, None).await {
                // A server need not have every kind of thing.
                Err(failure) if failure.detail("code") == Some(&json!(-32601)) => return Ok(all),
                page => page.map_err(|failure| self.redactor.failure(failure))?,
            };
            all.extend(items(take(&mut page, what)));
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else { return Ok(all) };
            if !cursors.insert(cursor.to_owned()) || cursors.len() >= MAX_PAGES {
                tracing::warn!(
                    "upstream {}: its list of {what} repeats a cursor or has no end; it is cut here",
                    self.name
                );
                return Ok(all);
            }
            params = json!({ "cursor": cursor });
        }
    }
}

#[async_trait]
impl ToolServer for McpClient {
    async fn list_tools(&self) -> Result<Vec<Tool>> {
        let mut names = HashSet::new();
        let tools = self.list("", "tools").await?.into_iter().filter_map(|mut tool| {
            if let Value::Object(fields) = &mut tool {
                fields.retain(|_, value| !value.is_null());
                fields.entry("inputSchema").or_insert(json!({}));
            }
            let tool = serde_json::from_value::<Tool>(tool);
            tool.inspect_err(|error| tracing::warn!("upstream {}: a tool is left out: {error}", self.name)).ok()
        });
        Ok(tools.filter(|tool| names.insert(tool.name.clone())).collect())
    }

    async fn call_tool(&self, with: UpstreamCall<'_>, call: ToolCall) -> Outcome {
        let result = self.request(with, "tools/call", json!({"name": call.name, "arguments": call.arguments})).await?;
        content::read_result(result).map_err(|failure| self.redactor.failure(failure))
    }

    fn library(&self) -> Option<&dyn Library> {
        Some(self)
    }

    fn listen(&self, sink: NoticeSink) {
        self.notices.send_to(sink);
    }

    async fn close(&self) {
        self.pool.close().await;
    }
}

#[async_trait]
impl Library for McpClient {
    async fn list_resources(&self, with: UpstreamCall<'_>) -> Result<Vec<Value>> {
        self.list(Template::label(with.caller), "resources").await
    }

    async fn read_resource(&self, with: UpstreamCall<'_>, uri: &str) -> Outcome {
        self.request(with, "resources/read", json!({ "uri": uri })).await.map(content::read_resource)
    }

    async fn list_prompts(&self, with: UpstreamCall<'_>) -> Result<Vec<Value>> {
        self.list(Template::label(with.caller), "prompts").await
    }

    async fn get_prompt(&self, with: UpstreamCall<'_>, name: &str, arguments: Value) -> Result<Value> {
        let mut result = self.request(with, "prompts/get", json!({"name": name, "arguments": arguments})).await?;
        Ok(take(&mut result, "messages"))
    }
}
