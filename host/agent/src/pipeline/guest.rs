//! Running a guest during a call.

use std::{pin::pin, sync::Arc};

use async_trait::async_trait;
use sandgate_core::{
    Asked, Cause, Claimant, Content, Effect, Failure, Invocation, Lane, Outcome, Plugin, Result, Step, StepKind,
    ToolCall, ToolId, Update, Watcher,
};

use super::{Scope, host::GuestHost, relay::Relay};
use crate::{
    Mount,
    journal::{Durability, Flow, Stop, ended},
    sources::Role,
};

/// The last segment of the path of a skill's run.
pub(crate) const RUN: &str = "run";

/// Runs a skill's tool.
pub(super) async fn skill(
    scope: &Scope,
    mount: &Arc<Mount>,
    id: &ToolId,
    call: ToolCall,
    streaming: bool,
) -> Flow<Content> {
    let plugin = build_for(scope, mount).await.map_err(|failure| failure.about(mount.title(Role::Skill)))?;
    scope.label_attachments().await?;
    let mut scope = scope.named(RUN);
    scope.frame.streaming = streaming;
    if scope.frame.guests == 0 && scope.caller().tools.contains(id) {
        scope.frame.callers_skill = Some(id.clone());
    }
    let scope = &scope;
    let step = scope.cursor.begin(StepKind::Skill, &mount.name, &(&call.name, &call.arguments));
    let step = step.map(|step| Step { digest: Some(plugin.digest().into()), ..step });
    let occupying = Occupying {
        outer: scope.frame.watcher.clone(),
        plugin: plugin.clone(),
        claimant: claimant(scope, mount, Role::Skill),
    };
    let relay = Relay::new(Arc::new(occupying), streaming);
    let running = async {
        let export = |with| plugin.call(with, &call.name, &call.arguments);
        let rest = ended(invoke(scope, mount, Role::Skill, &relay, export).await)?;
        scope.cursor.require_no_more().await;
        // Whatever a skill says of its failure, it may have done something first.
        let in_doubt = |failure: Failure| match failure.cause() {
            Some(Cause::Overload) => failure,
            _ => failure.with_effect(Effect::Perhaps),
        };
        Ok(relay.prepend_kept(rest.map_err(in_doubt)?))
    };
    scope.cursor.record(step, Durability::Guest { streams: streaming }, running).await
}

/// A task stays on the build that it began with.
async fn build_for(scope: &Scope, mount: &Mount) -> Result<Arc<dyn Plugin>> {
    let current = mount.plugin(Role::Skill).await?;
    let Some(journal) = &scope.cursor.journal else { return Ok(current) };
    let build = match (journal.replacement(&mount.name), journal.pinned(&mount.name)) {
        (Some(replacement), _) => replacement,
        (None, Some(digest)) if digest != current.digest() => {
            mount.earlier_build(digest, &*scope.services().store).await?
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
    let relay = Relay::new(Arc::new(CannotPark(scope.frame.watcher.clone())), false);
    invoke(scope, mount, role, &relay, |with| export(plugin, with)).await.map_err(Stop::without_task)
}

async fn invoke<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    mount: &Arc<Mount>,
    role: Role,
    relay: &Arc<Relay>,
    export: impl FnOnce(Invocation) -> F,
) -> Flow<T> {
    let mut inside = scope.clone();
    inside.frame.guests += 1;
    inside.frame.watcher = relay.clone();
    inside.frame.is_hidden |= !mount.grants.within_caller;
    inside.frame.may_park &= role == Role::Skill;
    if role == Role::Policy {
        inside.frame.policies.push(mount.clone());
    }
    let host = Arc::new(GuestHost::new(inside, mount.clone(), role));
    let running = pin!(export(Invocation { host: host.clone(), claimant: claimant(scope, mount, role) }));
    tokio::select! {
        biased;
        outcome = relay.within(scope, mount.limits.time, |_| std::time::Duration::ZERO, running) => {
            let outcome = match host.overload.get().filter(|_| role == Role::Policy) {
                // Whatever it says, it has not seen what it asked for.
                Some(overload) => Err(overload.clone()),
                None => outcome.unwrap_or_else(|| Err(mount.out_of_time())),
            };
            outcome.map_err(|failure| failure.about(mount.title(role)).into())
        }
        parked = host.parked.wait() => Err(Stop::Parked(parked.clone())),
    }
}

/// A guest may queue only in a lane in which no guest above it has an instance.
fn claimant(scope: &Scope, mount: &Mount, role: Role) -> Claimant {
    let lane = match scope.frame.guests {
        _ if role == Role::Policy && scope.frame.policies.is_empty() => Lane::Policy,
        0 => Lane::Outermost,
        _ => Lane::Nested,
    };
    Claimant { lane, caller: scope.caller().id().into(), patience: scope.patience(mount.limits.time) }
}

/// Counts the instance that a skill keeps while it, or a call of its own, waits for a person and cannot park.
struct Occupying {
    outer: Arc<dyn Watcher>,
    plugin: Arc<dyn Plugin>,
    claimant: Claimant,
}

#[async_trait]
impl Watcher for Occupying {
    fn update(&self, update: Update) {
        self.outer.update(update);
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        let _instance = self.plugin.keep_waiting(&self.claimant)?;
        self.outer.wait_for(asked).await
    }
}

/// Passes progress on, and leaves questions and approvals to [`Watcher`]'s default, which refuses.
struct CannotPark(Arc<dyn Watcher>);

#[async_trait]
impl Watcher for CannotPark {
    fn update(&self, update: Update) {
        self.0.update(update);
    }
}
