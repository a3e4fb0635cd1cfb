//! Running a guest during a call.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{Held, Invocation, Lane, Outcome, Plugin, Question, Result, ToolCall, Update, Watcher};

use super::{Scope, host::GuestHost, relay::Relay};
use crate::{Mount, sources::Role};

/// Runs a skill's tool.
pub(super) async fn skill(scope: &Scope, mount: &Arc<Mount>, call: ToolCall, streaming: bool) -> Outcome {
    let plugin = mount.plugin(Role::Skill).await.map_err(|failure| failure.about(mount.title(Role::Skill)))?;
    let relay = Relay::new(Arc::new(Occupying { outer: scope.watcher.clone(), plugin, lane: lane(scope) }), streaming);
    let calling = async |plugin: Arc<dyn Plugin>, with| plugin.call(with, &call.name, &call.arguments).await;
    Ok(relay.prepend_kept(invoke(scope, mount, Role::Skill, &relay, calling).await?))
}

/// Runs an export of a policy or a translator. Neither may wait for a person.
pub(super) async fn advise<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    mount: &Arc<Mount>,
    role: Role,
    export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
) -> Result<T> {
    let relay = Relay::new(Arc::new(CannotPark(scope.watcher.clone())), false);
    invoke(scope, mount, role, &relay, export).await
}

async fn invoke<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    mount: &Arc<Mount>,
    role: Role,
    relay: &Arc<Relay>,
    export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
) -> Result<T> {
    let mut inside = Scope { guests: scope.guests + 1, watcher: relay.clone(), ..scope.step() };
    if role == Role::Policy {
        inside.policies.push(mount.clone());
    }
    let with = Invocation { host: Arc::new(GuestHost::new(inside, mount.clone(), role)), lane: lane(scope) };
    let run = async {
        let running = export(mount.plugin(role).await?, with);
        relay.within(mount.limits.time, running).await.ok_or_else(|| mount.out_of_time())?
    };
    run.await.map_err(|failure| failure.about(mount.title(role)))
}

fn lane(scope: &Scope) -> Lane {
    if scope.guests > 0 { Lane::Nested } else { Lane::Outermost }
}

/// Counts the instance that a skill keeps while it, or a call of its own, waits for a person.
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
