//! The host, as one guest sees it during one call. Grants are enforced here and nowhere else.

mod upstreams;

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
    Failure, FailureKind, Host, KvRequest, Progress, Prompt, Reply, Request, Result, StepKind, Update,
};
use tokio::sync::Notify;

use super::{Reach, Scope, question, storage};
use crate::{
    Mount,
    chat::{Loop, Offered},
    journal::{Ambient, Nature},
    sources::Role,
};

/// How many calls of one `tools.call-all` run at once.
const CONCURRENT_CALLS: usize = 16;

/// Journals hold failures that end with these words and are read back by them, so they cannot change.
const CALLS_LIMIT: &str = "(limits.calls)";

/// What stands between a refusal and the line of config that would allow it.
const GRANT: &str = "; the grant would be ";

/// A shorter sleep is not worth a write to the store.
const LONG_SLEEP: u64 = 250;

pub(super) struct GuestHost {
    scope: Scope,
    mount: Arc<Mount>,
    role: Role,
    calls: AtomicUsize,
    ambient: Ambient,
    /// A request of the guest waits for a person, so the guest is to be ended.
    pub(super) parked: Notify,
}

#[async_trait]
impl Host for GuestHost {
    /// Every request of every guest passes here, with its place in the call tree.
    async fn serve(&self, request: Request) -> Result<Reply> {
        let (step, function) = (self.scope.step(), request.function());
        let wanted_origin = if let Request::Http(request) = &request { Some(origin(&request.url)) } else { None };
        self.ambient.cut();
        let reply = self.recall_or_answer(&step, request).await;
        if step.is_parked() {
            self.parked.notify_one();
            return std::future::pending().await;
        }
        if !step.was_begun() {
            let failure = reply.as_ref().err();
            failure.inspect(|failure| self.note_denial(failure, wanted_origin));
            tracing::debug!(
                target: "sandgate::guest",
                plugin = self.mount.name,
                path = %step.path.as_str(),
                failure = failure.map(|failure| failure.message.as_str()),
                "host call {function}"
            );
        }
        reply
    }

    fn now(&self) -> u64 {
        self.ambient.now()
    }

    fn random(&self, bytes: &mut [u8]) {
        self.ambient.random(bytes);
    }

    fn log(&self, level: tracing::Level, line: &str) -> bool {
        self.ambient.log(level, line)
    }

    fn refused(&self, reason: &str) {
        self.scope.services.activity.denial(self.mount.title(self.role), reason, None);
    }

    async fn leave_journal(&self, by: &'static str) {
        if let Some(journal) = &self.scope.journal {
            journal.leave(self.scope.path.as_str(), by).await;
        }
    }
}

impl GuestHost {
    pub(super) fn new(scope: Scope, mount: Arc<Mount>, role: Role) -> Self {
        let ambient = Ambient::of(scope.journal.as_ref(), scope.path.as_str());
        Self { scope, mount, role, calls: AtomicUsize::new(0), ambient, parked: Notify::new() }
    }

    async fn recall_or_answer(&self, scope: &Scope, request: Request) -> Result<Reply> {
        self.charge(outward_calls(&request))?;
        let nature = match &request {
            // A call and a use of storage record themselves. The others give the same each time.
            Request::Call(_) | Request::Kv(_) | Request::Origin | Request::Progress(_) | Request::Emit(_) => {
                return Box::pin(self.answer(scope, request)).await;
            }

            Request::Http(request) => {
                let is_safe = |method: &&str| request.method.eq_ignore_ascii_case(method);
                Nature::Effect { repeatable: ["GET", "HEAD", "OPTIONS"].iter().any(is_safe) }
            }
            Request::Run { .. } => {
                self.charge_again(scope);
                Nature::Pure
            }
            Request::Sleep { millis: LONG_SLEEP.. } => Nature::Effect { repeatable: true },
            _ => Nature::Pure,
        };
        scope
            .record(scope.begin(StepKind::Host, request.function(), &request), nature, self.answer(scope, request))
            .await
    }

    /// Tells the operator of a refusal that a grant would have prevented.
    fn note_denial(&self, Failure { kind, message, .. }: &Failure, wanted_origin: Option<String>) {
        let own = message.strip_prefix(&self.mount.name).and_then(|rest| rest.strip_prefix(" may not "));
        let line = own.and_then(|rest| Some(rest.rsplit_once(GRANT)?.1.trim_matches('`').to_owned()));
        let line = line.or(wanted_origin.map(|origin| format!("allow.http = [{origin:?}]")));
        if *kind == FailureKind::Denied && line.is_some() {
            self.scope.services.activity.denial(self.mount.title(self.role), message, line);
        }
    }

    async fn answer(&self, scope: &Scope, request: Request) -> Result<Reply> {
        let reach = Reach::Plugin(&self.mount);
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
                Reply::Answer(scope.step().model_turn(&model, &prompt, &tools, &|_| ()).await?)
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
                if self.ambient.note() {
                    scope.watcher.update(Update::Progress(Progress::Note { text }));
                }
                Reply::Done
            }
            Request::Emit(_) | Request::Ask(_) | Request::Sleep { .. } if self.role != Role::Skill => {
                return Err(FailureKind::Denied.because(format!("only a skill may use {}", request.function())));
            }
            Request::Emit(part) => {
                scope.watcher.update(Update::Output(part));
                Reply::Done
            }
            Request::Ask(asked) => Reply::Content(question::ask(scope, &self.mount.name, asked).await?),
            Request::Sleep { millis } => {
                let slept = scope
                    .earlier()
                    .map_or(0, |earlier| (chrono::Utc::now().timestamp_micros() - earlier.started) / 1000);
                tokio::time::sleep(Duration::from_millis(millis.saturating_sub(slept.max(0) as u64))).await;
                Reply::Done
            }
            Request::Kv(request) => self.kv(scope, request).await?,
            Request::Http(request) => {
                scope.with_current_rights()?;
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
            self.mount.count_limit("calls");
            return Err(
                FailureKind::OverLimit.because(format!("one call may make at most {limit} others {CALLS_LIMIT}"))
            );
        }
        Ok(())
    }

    /// A loop that is recalled counts as it did when it ran.
    fn charge_again(&self, scope: &Scope) {
        let Some((journal, outcome)) =
            scope.journal.as_ref().zip(scope.earlier().and_then(|step| step.outcome.as_ref()))
        else {
            return;
        };
        let calls = match outcome {
            Err(failure) if failure.message.ends_with(CALLS_LIMIT) => self.mount.limits.calls,
            _ => journal.calls_from(scope.path.as_str()),
        };
        self.calls.fetch_add(calls, Ordering::Relaxed);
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
            None => granted.first().map_or_else(|| self.scope.own_model(), |first| Ok(first)).map(Into::into),
        }
    }

    async fn kv(&self, scope: &Scope, request: KvRequest) -> Result<Reply> {
        // A policy or a translator may share its name with a plugin, but not its data.
        let owner = match self.role {
            Role::Skill => self.mount.name.clone(),
            Role::Policy => format!("policy/{}", self.mount.name),
            Role::Translator => format!("translator/{}", self.mount.name),
        };
        let granted = self.mount.grants.kv.then_some(owner.as_str());
        let granted = granted.ok_or_else(|| not_granted(&self.mount, "use storage", "kv = true"));
        storage::serve(scope, scope.with_current_rights().and(granted), &request).await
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
    FailureKind::Denied.because(format!("{} may not {action}{GRANT}`allow.{line}`", mount.name))
}

/// The start of a URL, as a grant would name it. Credentials in it are left out.
fn origin(url: &str) -> String {
    let start = url.match_indices(['/', '?', '#']).nth(2).map_or(url, |(path, _)| &url[..path]);
    match start.split_once("//").zip(start.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}//{host}"),
        None => start.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_suggested_origin_has_no_path_and_no_password() {
        assert_eq!(super::origin("https://ann:secret@example.com:8443/a@b?c"), "https://example.com:8443");
        assert_eq!(super::origin("http://example.com"), "http://example.com");
    }
}
