//! Running a guest during a call.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{Invocation, Outcome, Plugin, Result, ToolCall, Update, Watcher};

use super::{Scope, host::GuestHost, relay::Relay};
use crate::{Mount, sources::Role};

/// Runs a skill's tool.
pub(super) async fn skill(scope: &Scope, mount: &Arc<Mount>, call: ToolCall, streaming: bool) -> Outcome {
    let relay = Relay::new(scope.watcher.clone(), streaming);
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
    let with = Invocation { host: Arc::new(GuestHost::new(inside, mount.clone(), role)), nested: scope.guests > 0 };
    let run = async {
        let running = export(mount.plugin(role).await?, with);
        relay.within(mount.limits.time, running).await.ok_or_else(|| mount.out_of_time())?
    };
    run.await.map_err(|failure| failure.about(mount.title(role)))
}

/// Passes progress on, and leaves questions and approvals to [`Watcher`]'s defaults, which refuse.
struct CannotPark(Arc<dyn Watcher>);

#[async_trait]
impl Watcher for CannotPark {
    fn update(&self, update: Update) {
        self.0.update(update);
    }
}
