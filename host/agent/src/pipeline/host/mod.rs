//! The host, as one guest sees it during one call. Grants are enforced here and nowhere else.

mod conversation;
mod upstreams;

use std::{
    fmt::Display,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use sandgate_core::{
    Cause, Failure, FailureKind, Host, HostReply, HttpRequest, HttpResponse, KvRequest, Progress, Prompt, Request,
    Result, Step, StepKind, Update, some_at_once,
};
use tokio::sync::{RwLock, SetOnce};

use super::{Access, GuestRun, Scope, labels::LabelledCall, question, raw, storage};
use crate::{
    Mount,
    journal::{Ambient, Cursor, Durability, Flow, Parked, all_ended, ended},
    ranking,
    sources::Role,
};

/// A shorter sleep is not worth a write to the store.
const LONG_SLEEP: u64 = 250;

pub(super) struct GuestHost {
    scope: Scope,
    mount: Arc<Mount>,
    role: Role,
    calls: AtomicUsize,
    ambient: Ambient,
    /// Read by each request that runs while the guest goes on.
    in_flight: RwLock<()>,
    /// Set when a request of the guest parks, so that the guest is ended.
    pub(super) parked: SetOnce<Box<Parked>>,
    /// The first of its requests that a full pool has refused.
    pub(super) overload: OnceLock<Failure>,
}

#[async_trait]
impl Host for GuestHost {
    async fn serve(&self, request: Request) -> Result<HostReply> {
        self.or_park(self.serve_at(self.scope.step(), request).await).await
    }

    fn reserve(&self) -> u32 {
        self.scope.cursor.reserve()
    }

    async fn serve_reserved(&self, place: u32, request: Request) -> Result<HostReply> {
        let in_flight = self.in_flight.read().await;
        let flow = self.serve_at(self.scope.named(&place.to_string()), request).await;
        drop(in_flight);
        self.or_park(flow).await
    }

    fn earlier_poll(&self) -> Option<Vec<u32>> {
        self.ambient.earlier_poll()
    }

    fn polled(&self, ready: &[u32]) {
        self.ambient.polled(ready);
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
        self.scope.services().activity.denial(self.mount.title(self.role), reason, None);
    }

    async fn leave_journal(&self, by: &'static str) {
        if let Some(journal) = &self.scope.cursor.journal {
            journal.leave(self.scope.cursor.path(), by).await;
        }
    }
}

impl GuestHost {
    pub(super) fn new(scope: Scope, mount: Arc<Mount>, role: Role) -> Self {
        let ambient = Ambient::of(scope.cursor.journal.as_ref(), scope.cursor.path());
        Self {
            scope,
            mount,
            role,
            calls: AtomicUsize::new(0),
            ambient,
            in_flight: RwLock::default(),
            parked: SetOnce::new(),
            overload: OnceLock::new(),
        }
    }

    /// Every request of every guest passes here, with its place in the call tree.
    async fn serve_at(&self, step: Scope, request: Request) -> Flow<HostReply> {
        let function = request.function();
        self.ambient.cut();
        let reply = ended(self.recall_or_answer(&step, request).await)?;
        self.note_overload(&reply);
        if !step.cursor.was_begun() {
            let failure = reply.as_ref().err();
            if let Some(failure) = failure {
                self.note_denial(failure);
            }
            tracing::debug!(
                target: "sandgate::guest",
                plugin = self.mount.name,
                path = %step.cursor.path(),
                failure = failure.map(|failure| failure.message.as_str()),
                "host call {function}"
            );
        }
        Ok(reply?)
    }

    /// A request that parks is never answered.
    async fn or_park(&self, flow: Flow<HostReply>) -> Result<HostReply> {
        let parked = match ended(flow) {
            Ok(reply) => return reply,
            Err(parked) => parked,
        };
        // What is cut off in flight would be in doubt when the guest is resumed.
        let _landed = self.in_flight.write().await;
        // The guest's first wait stands.
        drop(self.parked.set(parked));
        std::future::pending().await
    }

    async fn recall_or_answer(&self, scope: &Scope, request: Request) -> Flow<HostReply> {
        self.charge(outward_calls(&request))?;
        let durability = match &request {
            // A call and a use of storage record themselves. The others give the same each time.
            Request::Call(_) | Request::Kv(_) | Request::Origin | Request::Progress(_) | Request::Emit(_) => {
                return Box::pin(self.answer(scope, request)).await;
            }

            Request::Http(http @ HttpRequest { method, .. }) => {
                let grants = &self.mount.grants;
                if grants.within_caller && grants.web.is_some() && scope.generation().is_watched() {
                    Box::pin(raw::admit_request(&scope.at(scope.cursor.beside("judged")), &self.mount.name, http))
                        .await?;
                }
                let repeatable = ["GET", "HEAD", "OPTIONS"].iter().any(|safe| method.eq_ignore_ascii_case(safe));
                let send = |cursor: Cursor, request: Request| async move {
                    let step = cursor.begin(StepKind::Host, request.function(), &request);
                    let step = step.map(|step| Step { only_reads: repeatable, ..step });
                    cursor.record(step, Durability::Effect { repeatable }, self.answer(scope, request)).await
                };
                return Box::pin(scope.with_consent(request, send)).await;
            }
            Request::Run { .. } => {
                self.charge_again(scope);
                Durability::Pure
            }
            Request::Sleep { millis: LONG_SLEEP.. } => Durability::Effect { repeatable: true },
            _ => Durability::Pure,
        };
        let step = scope.cursor.begin(StepKind::Host, request.function(), &request);
        scope.cursor.record(step, durability, self.answer(scope, request)).await
    }

    fn note_overload(&self, reply: &Result<HostReply>) {
        let batch = if let Ok(HostReply::Outcomes(batch)) = reply { &batch[..] } else { &[] };
        let mut failures = batch.iter().filter_map(|outcome| outcome.as_ref().err()).chain(reply.as_ref().err());
        if let Some(failure) = failures.find(|failure| failure.cause() == Some(&Cause::Overload)) {
            self.overload.get_or_init(|| failure.clone());
        }
    }

    /// Tells the operator of a refusal that a grant of this plugin would have prevented.
    fn note_denial(&self, failure: &Failure) {
        if let Some(Cause::MissingGrant { plugin, line }) = failure.cause()
            && *plugin == self.mount.name
        {
            self.scope.services().activity.denial(self.mount.title(self.role), &failure.message, Some(line.clone()));
        }
    }

    async fn answer(&self, scope: &Scope, request: Request) -> Flow<HostReply> {
        let access = Access::Plugin(&self.mount);
        Ok(match request {
            Request::ListTools => HostReply::Tools(
                access.list(scope.generation(), scope.caller()).iter().map(|item| item.entry.tool.clone()).collect(),
            ),
            Request::SearchTools(query) => {
                scope.generation().settled().await;
                let granted = access.list(scope.generation(), scope.caller());
                HostReply::Tools(ranking::best_matches(&granted, &query).into_iter().cloned().collect())
            }
            Request::Call(call) => HostReply::Content(super::by_name(scope, &access, call).await?),
            Request::CallAll(calls) => {
                let calls: Vec<_> = calls.into_iter().map(|call| (scope.step(), call)).collect();
                let access = &access;
                let call = |(scope, call): (Scope, _)| async move { super::by_name(&scope, access, call).await };
                HostReply::Outcomes(all_ended(some_at_once(calls.into_iter().map(call).collect()).await)?)
            }
            Request::Mcp { upstream, request } => self.mcp(scope, &upstream, request).await?,
            Request::A2a { upstream, request } => self.a2a(scope, &upstream, request).await?,
            Request::Conversation(request) => self.conversation(scope, request).await?,
            Request::Complete { mut prompt, tools } => {
                let model = self.model_for(&mut prompt)?;
                HostReply::Answer(scope.step().model_turn(&model, &prompt, &tools, &|_| ()).await?)
            }
            Request::Run { mut prompt, tools } => {
                let model = self.model_for(&mut prompt)?;
                let mut items = Vec::new();
                for name in &tools {
                    let item = scope.unless_down(name, scope.generation().by_name(name).await).await?;
                    access.admit(scope, &item.entry)?;
                    items.push(item);
                }
                let run =
                    GuestRun { model: &model, prompt, access, tools: &items, charge: &|calls| self.charge(calls) };
                HostReply::Content(scope.services().model_loop.run(scope, run).await?)
            }
            Request::Caller => HostReply::Caller {
                id: scope.caller().id().into(),
                scope: scope.caller().data_key(&scope.principal.conversation),
                roles: scope.caller().roles.clone(),
                agent_id: scope.caller().agent_id.as_ref().map(ToString::to_string),
            },
            Request::Origin => HostReply::Origin(scope.principal.origin.clone()),
            Request::Progress(text) => {
                if self.ambient.note() {
                    scope.frame.watcher.update(Update::Progress(Progress::Note { text }));
                }
                HostReply::Done
            }
            Request::Emit(_) | Request::Ask(_) | Request::Sleep { .. } if self.role != Role::Skill => {
                return Err(FailureKind::Denied.because(format!("only a skill may use {}", request.function())).into());
            }
            Request::Emit(part) => {
                scope.frame.watcher.update(Update::Output(part));
                HostReply::Done
            }
            Request::Ask(asked) => HostReply::Content(question::ask(scope, &self.mount.name, asked).await?),
            Request::Sleep { millis } => {
                let slept = scope
                    .cursor
                    .earlier()
                    .map_or(0, |earlier| (chrono::Utc::now().timestamp_micros() - earlier.started) / 1000);
                let wait = Duration::from_millis(millis.saturating_sub(slept.max(0) as u64));
                let limit = self.mount.limits.time;
                if wait >= limit {
                    self.mount.count_limit("time");
                    let reason =
                        format!("a wait of {wait:?} would pass its wall time limit of {limit:?} (limits.time)");
                    return Err(FailureKind::Timeout.because(reason).into());
                }
                tokio::time::sleep(wait).await;
                HostReply::Done
            }
            Request::Kv(request) => self.kv(scope, request).await?,
            Request::Http(request) => HostReply::Http(self.http(scope, request).await?),
        })
    }

    async fn http(&self, scope: &Scope, request: HttpRequest) -> Result<HttpResponse> {
        scope.with_current_rights()?;
        let line = |origin: &str| format!("http = [{origin:?}]");
        let Some(web) = &self.mount.grants.web else {
            return Err(not_granted(&self.mount, "reach any host", line(&origin(&request.url))));
        };
        if let Some(call) = self.own_call() {
            call.read_network(scope, &self.mount.grants).await?;
        }
        web.send_for(scope.caller(), request).await.map_err(|failure| {
            let line = match failure.cause() {
                Some(Cause::UngrantedOrigin(refused)) => line(refused),
                Some(Cause::PrivateAddress) => "private_network = true".into(),
                _ => return failure,
            };
            failure.caused_by(missing_grant(&self.mount, line))
        })
    }

    /// The call that it runs as a skill. What a policy or a translator reads is no tool's result.
    fn own_call(&self) -> Option<&LabelledCall> {
        self.scope.frame.call.as_deref().filter(|_| self.role == Role::Skill)
    }

    /// Bounds a guest's fan-out.
    fn charge(&self, calls: usize) -> Result<()> {
        let limit = self.mount.limits.calls;
        if calls > 0 && self.calls.fetch_add(calls, Ordering::Relaxed) + calls > limit {
            self.mount.count_limit("calls");
            let batch = if calls > 1 { format!("; none of these {calls} was made") } else { String::new() };
            let reason = format!("one call may make at most {limit} others (limits.calls){batch}");
            return Err(FailureKind::OverLimit.because(reason).caused_by(Cause::CallLimit));
        }
        Ok(())
    }

    /// A loop that is recalled counts as it did when it ran.
    fn charge_again(&self, scope: &Scope) {
        let Some((journal, outcome)) =
            scope.cursor.journal.as_ref().zip(scope.cursor.earlier().and_then(|step| step.outcome.as_ref()))
        else {
            return;
        };
        let calls = match outcome {
            Err(failure) if failure.cause() == Some(&Cause::CallLimit) => self.mount.limits.calls,
            _ => journal.calls_from(scope.cursor.path()),
        };
        self.calls.fetch_add(calls, Ordering::Relaxed);
    }

    /// The model that the prompt may have, and the prompt within the grant.
    fn model_for(&self, prompt: &mut Prompt) -> Result<String> {
        let grant =
            self.mount.grants.llm.as_ref().ok_or_else(|| not_granted(&self.mount, "use a model", "llm = true"))?;
        let options = &mut prompt.options;
        options.max_tokens = options.max_tokens.into_iter().chain(grant.max_tokens).min();
        let granted = if grant.models.is_empty() { self.scope.agent().model.as_slice() } else { &grant.models };
        match options.model.take() {
            Some(model) if granted.contains(&model) => Ok(model),
            Some(model) => Err(not_granted(
                &self.mount,
                format_args!("use the model {model:?}"),
                format_args!("llm.models = {:?}", [granted, std::slice::from_ref(&model)].concat()),
            )),
            None => granted.first().map_or_else(|| self.scope.own_model(), |first| Ok(first)).map(Into::into),
        }
    }

    async fn kv(&self, scope: &Scope, request: KvRequest) -> Result<HostReply> {
        // A policy or a translator may share its name with a plugin, but not its data.
        let owner = match self.role {
            Role::Skill => self.mount.name.clone(),
            Role::Policy => format!("policy/{}", self.mount.name),
            Role::Translator => format!("translator/{}", self.mount.name),
        };
        let granted = self.mount.grants.kv.then_some(owner.as_str());
        let granted = granted.ok_or_else(|| not_granted(&self.mount, "use storage", "kv = true"));
        storage::serve(scope, scope.with_current_rights().and(granted), self.own_call(), &request).await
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
    let reason = format!("{} may not {action}; the grant would be `allow.{line}`", mount.name);
    FailureKind::Denied.because(reason).caused_by(missing_grant(mount, line))
}

/// The same for an item of the list `key`. If that list has others, a line with just this one would drop them.
pub(super) fn not_listed(mount: &Mount, action: impl Display, key: &str, item: &str, has_others: bool) -> Failure {
    let line = format!("{key} = [{item:?}]");
    if !has_others {
        return not_granted(mount, action, line);
    }
    let reason = format!("{} may not {action}; add {item:?} to `allow.{key}`", mount.name);
    FailureKind::Denied.because(reason).caused_by(missing_grant(mount, line))
}

fn missing_grant(mount: &Mount, line: impl Display) -> Cause {
    Cause::MissingGrant { plugin: mount.name.clone(), line: format!("allow.{line}") }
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
