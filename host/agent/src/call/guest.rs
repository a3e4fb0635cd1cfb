//! Running a guest during a call.

use std::{pin::pin, sync::Arc};

use async_trait::async_trait;
use sandgate_core::{
    Held, Invocation, Lane, Outcome, Plugin, Question, Result, Step, StepKind, ToolCall, ToolId, Update, Watcher,
};

use super::{Scope, host::GuestHost, relay::Relay};
use crate::{
    Mount,
    journal::{Nature, parked},
    sources::Role,
};

/// The last segment of the path of a skill's run.
pub(crate) const RUN: &str = "run";

/// Runs a skill's tool.
pub(super) async fn skill(scope: &Scope, mount: &Arc<Mount>, id: &ToolId, call: ToolCall, streaming: bool) -> Outcome {
    let plugin = build_for(scope, mount).await.map_err(|failure| failure.about(mount.title(Role::Skill)))?;
    let mut scope = Scope { streaming, ..scope.named(RUN) };
    if scope.guests == 0 && scope.caller.tools.contains(id) {
        scope.callers_skill = Some(id.clone());
    }
    let scope = &scope;
    let step = scope.begin(StepKind::Skill, &mount.name, &(&call.name, &call.arguments));
    let step = step.map(|step| Step { digest: Some(plugin.digest().into()), ..step });
    let occupying = Occupying { outer: scope.watcher.clone(), plugin: plugin.clone(), lane: lane(scope) };
    let relay = Relay::new(Arc::new(occupying), streaming);
    let running = async {
        let rest =
            invoke(scope, mount, Role::Skill, &relay, |with| plugin.call(with, &call.name, &call.arguments)).await;
        if let Some(journal) = &scope.journal {
            journal.require_no_more(scope.path.as_str(), scope.path.children()).await;
        }
        Ok(relay.prepend_kept(rest?))
    };
    scope.record(step, Nature::Guest, running).await
}

/// A task stays on the build that it began with.
async fn build_for(scope: &Scope, mount: &Mount) -> Result<Arc<dyn Plugin>> {
    let current = mount.plugin(Role::Skill).await?;
    let Some(journal) = &scope.journal else { return Ok(current) };
    let build = match (journal.understudy(&mount.name), journal.pinned(&mount.name)) {
        (Some(understudy), _) => understudy,
        (None, Some(digest)) if digest != current.digest() => {
            mount.earlier_build(digest, &*scope.services.store).await?
        }
        (None, _) => current,
    };
    journal.uses(&build);
    Ok(build)
}

/// Runs an export of a policy or a translator, at this scope's path. Neither may wait for a person.
pub(super) async fn advise<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    mount: &Arc<Mount>,
    role: Role,
    export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
) -> Result<T> {
    let plugin = mount.plugin(role).await.map_err(|failure| failure.about(mount.title(role)))?;
    let relay = Relay::new(Arc::new(CannotPark(scope.watcher.clone())), false);
    invoke(scope, mount, role, &relay, |with| export(plugin, with)).await
}

async fn invoke<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    mount: &Arc<Mount>,
    role: Role,
    relay: &Arc<Relay>,
    export: impl FnOnce(Invocation) -> F,
) -> Result<T> {
    let may_park = scope.may_park && role == Role::Skill;
    let mut inside = Scope { guests: scope.guests + 1, watcher: relay.clone(), may_park, ..scope.clone() };
    if role == Role::Policy {
        inside.policies.push(mount.clone());
    }
    let host = Arc::new(GuestHost::new(inside, mount.clone(), role));
    let running = pin!(export(Invocation { host: host.clone(), lane: lane(scope) }));
    let ended = tokio::select! {
        biased;
        ended = relay.within(scope, mount.limits.time, running) => ended.unwrap_or_else(|| Err(mount.out_of_time())),
        () = host.parked.notified() => Err(parked()),
    };
    ended.map_err(|failure| failure.about(mount.title(role)))
}

fn lane(scope: &Scope) -> Lane {
    if scope.guests > 0 { Lane::Nested } else { Lane::Outermost }
}

/// Counts the instance that a skill keeps while it, or a call of its own, waits for a person and cannot park.
struct Occupying {
    outer: Arc<dyn Watcher>,
    plugin: Arc<dyn Plugin>,
    lane: Lane,
}

#[async_trait]
impl Watcher for Occupying {
    fn update(&self, update: Update) {
        self.outer.update(update);
    }

    async fn ask(&self, question: Question) -> Outcome {
        let _instance = self.plugin.keep_waiting(self.lane)?;
        self.outer.ask(question).await
    }

    async fn approve(&self, call: Held) -> Result<()> {
        let _instance = self.plugin.keep_waiting(self.lane)?;
        self.outer.approve(call).await
    }
}

/// Passes progress on, and leaves questions and approvals to [`Watcher`]'s defaults, which refuse.
struct CannotPark(Arc<dyn Watcher>);

#[async_trait]
impl Watcher for CannotPark {
    fn update(&self, update: Update) {
        self.0.update(update);
    }
}
