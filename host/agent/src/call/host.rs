//! The host, as one guest sees it during one call. Grants are enforced here and nowhere else.

use std::{
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use sandgate_core::{
    A2aRequest, Failure, FailureKind, Host, KvRequest, McpRequest, Progress, Prompt, Reply, Request, Result, Tool,
    ToolCall, ToolId, Update,
};
use serde_json::{Value, json};

use super::{Reach, Scope, ambient, question, raw};
use crate::{
    Mount,
    chat::{Loop, Offered},
    sources::{Kind, Raw, Role},
};

/// How many calls of one `tools.call-all` run at once.
const CONCURRENT_CALLS: usize = 16;
const KV_QUOTA: usize = 64 << 20;
const KV_VALUE: usize = 1 << 20;
const KV_KEY: usize = 1 << 10;

pub(super) struct GuestHost {
    scope: Scope,
    mount: Arc<Mount>,
    role: Role,
    calls: AtomicUsize,
}

#[async_trait]
impl Host for GuestHost {
    /// Every request of every guest passes here, with its place in the call tree.
    async fn serve(&self, request: Request) -> Result<Reply> {
        let (step, function) = (self.scope.step(), request.function());
        let reply = self.answer(&step, request).await;
        tracing::debug!(
            target: "sandgate::guest",
            plugin = self.mount.name,
            path = %step.path,
            failure = reply.as_ref().err().map(|failure| failure.message.as_str()),
            "host call {function}"
        );
        reply
    }
}

impl GuestHost {
    pub(super) fn new(scope: Scope, mount: Arc<Mount>, role: Role) -> Self {
        Self { scope, mount, role, calls: AtomicUsize::new(0) }
    }

    async fn answer(&self, scope: &Scope, request: Request) -> Result<Reply> {
        let reach = Reach::Plugin(&self.mount);
        self.charge(outward_calls(&request))?;
        Ok(match request {
            Request::ListTools => Reply::Tools(
                reach.list(&scope.toolbox, &scope.caller).iter().map(|item| item.entry.tool.clone()).collect(),
            ),
            Request::Call(call) => Reply::Content(super::by_name(scope, &reach, call).await?),
            Request::CallAll(calls) => {
                let calls: Vec<_> = calls.into_iter().map(|call| (scope.step(), call)).collect();
                let running = stream::iter(calls).map(async |(scope, call)| super::by_name(&scope, &reach, call).await);
                Reply::Outcomes(running.buffered(CONCURRENT_CALLS).collect().await)
            }
            Request::Mcp { upstream, request } => self.mcp(scope, &upstream, request).await?,
            Request::A2a { upstream, request } => self.a2a(scope, &upstream, request).await?,
            Request::Complete { mut prompt, tools } => {
                let model = self.model_for(&mut prompt)?;
                Reply::Answer(scope.toolbox.models.complete(&model, &prompt, &tools, &|_| ()).await?)
            }
            Request::Run { mut prompt, tools } => {
                let model = self.model_for(&mut prompt)?;
                let mut items = Vec::new();
                for name in &tools {
                    let item = scope.toolbox.by_name(name).await?;
                    reach.admit(scope, &item.entry)?;
                    items.push(item);
                }
                let tools = Offered::Only(&items);
                Reply::Content(
                    Loop { scope, model: &model, reach, tools, keep: None, charge: &|calls| self.charge(calls) }
                        .run(prompt, 0)
                        .await?,
                )
            }
            Request::Caller => Reply::Caller {
                id: scope.caller.id().into(),
                scope: scope.data_scope.to_string(),
                roles: scope.caller.roles.clone(),
                agent_id: scope.caller.agent_id.as_ref().map(ToString::to_string),
            },
            Request::Origin => Reply::Origin(scope.origin.as_deref().cloned()),
            Request::Progress(text) => {
                scope.watcher.update(Update::Progress(Progress::Note { text }));
                Reply::Done
            }
            Request::Emit(_) | Request::Ask(_) | Request::Sleep { .. } if self.role != Role::Skill => {
                return Err(FailureKind::Denied.because(format!("only a skill may use {}", request.function())));
            }
            Request::Emit(part) => {
                scope.watcher.update(Update::Output(part));
                Reply::Done
            }
            Request::Ask(asked) => Reply::Content(question::ask(&*scope.watcher, &self.mount.name, asked).await?),
            Request::Sleep { millis } => {
                tokio::time::sleep(Duration::from_millis(millis)).await;
                Reply::Done
            }
            Request::Now => ambient::now(),
            Request::Random { count } => ambient::random(count)?,
            Request::Kv(request) => self.kv(scope, request).await?,
            Request::Http(request) => {
                let denied = || {
                    not_granted(&self.mount, "reach any host", format_args!("http = [\"{}\"]", origin(&request.url)))
                };
                Reply::Http(self.mount.grants.web.as_ref().ok_or_else(denied)?.send(request).await?)
            }
        })
    }

    /// Bounds a guest's fan-out.
    fn charge(&self, calls: usize) -> Result<()> {
        let limit = self.mount.limits.calls;
        if calls > 0 && self.calls.fetch_add(calls, Ordering::Relaxed) + calls > limit {
            return Err(
                FailureKind::OverLimit.because(format!("one call may make at most {limit} others (limits.calls)"))
            );
        }
        Ok(())
    }

    fn require_upstream(&self, upstream: &str) -> Result<()> {
        if self.mount.grants.upstreams.iter().any(|granted| granted == upstream || granted == "*") {
            return Ok(());
        }
        Err(not_granted(
            &self.mount,
            format_args!("reach upstream {upstream:?}"),
            format_args!("upstreams = [{upstream:?}]"),
        ))
    }

    async fn mcp(&self, scope: &Scope, upstream: &str, request: McpRequest) -> Result<Reply> {
        self.require_upstream(upstream)?;
        let reach = Reach::Plugin(&self.mount);
        let data = async |way: Raw, arguments: Value| {
            let content = raw::enter(scope, upstream, way, arguments).await?;
            Ok(Reply::Json(content.first_data().cloned().unwrap_or_else(|| json!([]))))
        };
        match request {
            McpRequest::ListTools => {
                let source = scope.toolbox.sources.iter().find(|source| {
                    source.name == upstream
                        && matches!(&source.kind, Kind::Upstream(upstream) if upstream.mcp.is_some())
                });
                let missing = || FailureKind::NotFound.because(format!("there is no MCP upstream named {upstream:?}"));
                source.ok_or_else(missing)?.trouble().map_or(Ok(()), Err)?;
                let items =
                    reach.list(&scope.toolbox, &scope.caller).into_iter().filter(|item| item.source.name == upstream);
                let own_name = |item: Arc<crate::catalog::Item>| {
                    let name = item.offer.form(sandgate_core::Protocol::Mcp)?.tool.name.clone();
                    Some(Tool { name, ..item.entry.tool.clone() })
                };
                Ok(Reply::Tools(items.filter_map(own_name).collect()))
            }
            McpRequest::CallTool { name, arguments } => {
                let item = scope.toolbox.by_id(ToolId::new(upstream, &name).as_str()).await?;
                let protocol = Some(sandgate_core::Protocol::Mcp);
                let call = ToolCall { protocol, ..ToolCall::new(item.entry.tool.name.clone(), arguments) };
                super::run(scope, &reach, &item, call).await.map(Reply::Content)
            }
            McpRequest::ReadResource { uri } => {
                raw::enter(scope, upstream, Raw::Resource, json!({ "uri": uri })).await.map(Reply::Content)
            }
            McpRequest::ListResources => data(Raw::Resource, json!({})).await,
            McpRequest::ListPrompts => data(Raw::Prompt, json!({})).await,
            McpRequest::GetPrompt { name, arguments } => {
                data(Raw::Prompt, json!({"name": name, "arguments": arguments})).await
            }
        }
    }

    async fn a2a(&self, scope: &Scope, upstream: &str, request: A2aRequest) -> Result<Reply> {
        self.require_upstream(upstream)?;
        if request != A2aRequest::Card {
            return raw::send_raw(scope, upstream, request).await.map(Reply::Agent);
        }
        let source = &raw::item(scope, upstream, Raw::Message).await?.source;
        let card = source.current().agent.as_ref().map(|agent| Reply::Json(agent.card.clone()));
        card.ok_or_else(|| source.trouble().unwrap_or_else(|| FailureKind::Unavailable.because("it has no card")))
    }

    /// The model that the prompt may have, and the prompt within the grant.
    fn model_for(&self, prompt: &mut Prompt) -> Result<String> {
        let grant =
            self.mount.grants.llm.as_ref().ok_or_else(|| not_granted(&self.mount, "use a model", "llm = true"))?;
        let options = &mut prompt.options;
        options.max_tokens = options.max_tokens.into_iter().chain(grant.max_tokens).min();
        let granted = if grant.models.is_empty() { self.scope.agent.model.as_slice() } else { &grant.models };
        match options.model.take() {
            Some(model) if granted.contains(&model) => Ok(model),
            Some(model) => Err(not_granted(
                &self.mount,
                format_args!("use the model {model:?}"),
                format_args!("llm.models = [{model:?}]"),
            )),
            None => granted.first().cloned().ok_or_else(|| {
                FailureKind::Unavailable.because("the agent has no model; set `model` in [agent], or pass --model")
            }),
        }
    }

    async fn kv(&self, scope: &Scope, request: KvRequest) -> Result<Reply> {
        if !self.mount.grants.kv {
            return Err(not_granted(&self.mount, "use storage", "kv = true"));
        }
        if let KvRequest::Set { key, value } | KvRequest::Swap { key, value, .. } = &request
            && (key.len() > KV_KEY || value.len() > KV_VALUE)
        {
            return Err(FailureKind::OverLimit.because("in kv, a key may have 1 KiB and a value 1 MiB"));
        }
        // A policy or a translator may share its name with a plugin, but not its data.
        let owner = match self.role {
            Role::Skill => self.mount.name.clone(),
            Role::Policy => format!("policy/{}", self.mount.name),
            Role::Translator => format!("translator/{}", self.mount.name),
        };
        scope.store.kv(&owner, request, KV_QUOTA).await
    }
}

/// The calls that a request makes. The loop of `llm.run` counts its own as it goes.
fn outward_calls(request: &Request) -> usize {
    match request {
        Request::CallAll(calls) => calls.len(),
        Request::Call(_) | Request::Mcp { .. } | Request::A2a { .. } | Request::Http(_) | Request::Complete { .. } => 1,
        _ => 0,
    }
}

/// Names what was refused, and the line of config that would allow it.
pub(super) fn not_granted(mount: &Mount, action: impl Display, line: impl Display) -> Failure {
    FailureKind::Denied.because(format!("{} may not {action}; the grant would be `allow.{line}`", mount.name))
}

fn origin(url: &str) -> &str {
    let path = url.match_indices(['/', '?', '#']).nth(2);
    path.map_or(url, |(start, _)| &url[..start])
}
