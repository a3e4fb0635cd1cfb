//! A component, with the grants and limits that the operator gave it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use async_trait::async_trait;
use sandgate_core::{
    Caller, Claimant, Failure, FailureKind, Grants, Host, HostReply, Invocation, Lane, Limits, Object, Plugin,
    PluginSource, Request, Result, Store,
};
use tokio::sync::OnceCell;

use crate::journal::{Ambient, fingerprint, persistently};

const EARLIER_BUILDS: usize = 4;

/// A component, with the grants and limits that the operator gave it.
pub struct Mount {
    pub(crate) name: String,
    pub(crate) grants: Grants,
    pub(crate) limits: Limits,
    source: Arc<dyn PluginSource>,
    loaded: OnceCell<Arc<dyn Plugin>>,
    /// A hash of its config.
    settings: String,
    /// The builds that resumed tasks began with, the latest first.
    earlier: tokio::sync::Mutex<VecDeque<Arc<dyn Plugin>>>,
}

/// What a component is used as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Skill,
    Policy,
    Translator,
}

impl Mount {
    /// Nothing is loaded until a [`Source`](crate::Source) has it.
    pub fn new(name: &str, source: Arc<dyn PluginSource>, grants: Grants, limits: Limits, config: &Object) -> Self {
        Self {
            name: name.into(),
            grants,
            limits,
            source,
            loaded: OnceCell::new(),
            settings: fingerprint(config),
            earlier: Default::default(),
        }
    }

    /// How sentences refer to it.
    pub(crate) fn title(&self, role: Role) -> String {
        match role {
            Role::Skill => format!("plugin {}", self.name),
            Role::Policy => format!("policy {}", self.name),
            Role::Translator => format!("the translator of {}", self.name),
        }
    }

    pub(crate) async fn plugin(&self, role: Role) -> Result<Arc<dyn Plugin>> {
        let plugin = self.loaded.get_or_try_init(|| self.source.load()).await?;
        let exports = plugin.exports();
        let misfit = match role {
            Role::Skill if !exports.skill && exports.policy => "it is a policy; move it to [[policies]]",
            Role::Skill if !exports.skill && exports.translator => {
                "it is a translator; make it an upstream's `translator`"
            }
            Role::Skill if !exports.skill => "it exports no function that could be a tool",
            Role::Policy if !exports.policy => {
                "it does not export sandgate:plugin/policy; a skill belongs in [plugins]"
            }
            Role::Translator if !exports.translator => "it does not export sandgate:plugin/translator",
            _ => return Ok(plugin.clone()),
        };
        Err(FailureKind::Invalid.because(misfit))
    }

    /// Differs whenever its build or its config does.
    pub(crate) fn edition(&self) -> (Option<&str>, &str) {
        (self.loaded.get().map(|plugin| plugin.digest()), &self.settings)
    }

    pub(crate) async fn load_build(&self, bytes: Arc<[u8]>) -> Result<Arc<dyn Plugin>> {
        self.source.load_build(bytes).await
    }

    /// Another build of it, from the store, with today's grants.
    pub(crate) async fn earlier_build(&self, digest: &str, store: &dyn Store) -> Result<Arc<dyn Plugin>> {
        let mut builds = self.earlier.lock().await;
        if let Some(build) = builds.iter().find(|build| build.digest() == digest) {
            return Ok(build.clone());
        }
        let gone = || {
            FailureKind::NotFound.because(format!(
                "the store does not have the build of {} that the task ran (sha256 {digest})",
                self.name
            ))
        };
        let build = self.load_build(persistently(|| store.component(digest)).await?.ok_or_else(gone)?.into()).await?;
        builds.push_front(build.clone());
        builds.truncate(EARLIER_BUILDS);
        Ok(build)
    }

    pub(crate) fn count_limit(&self, limit: &'static str) {
        metrics::counter!("sandgate_sandbox_limits_total", "plugin" => self.name.clone(), "limit" => limit)
            .increment(1);
    }

    /// Runs an export that belongs to no call, and so may use only `runtime`.
    pub(crate) async fn prepare<T, F: Future<Output = Result<T>>>(
        &self,
        role: Role,
        export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
    ) -> Result<T> {
        let run = async {
            let running = export(self.plugin(role).await?, Preparing::invocation(self.limits.time));
            tokio::time::timeout(self.limits.time, running).await.map_err(|_| out_of_time(self.limits.time))?
        };
        run.await.map_err(|failure| failure.about(self.title(role)))
    }

    pub(crate) fn out_of_time(&self) -> Failure {
        self.count_limit("time");
        out_of_time(self.limits.time)
    }
}

/// Runs an export of a component that has no place in a catalog.
pub async fn outside_calls<T, F: Future<Output = Result<T>>>(export: impl FnOnce(Invocation) -> F) -> Result<T> {
    let (limit, with) = (Limits::default().time, Preparing::invocation(Limits::default().time));
    tokio::time::timeout(limit, export(with)).await.map_err(|_| out_of_time(limit))?
}

fn out_of_time(limit: Duration) -> Failure {
    FailureKind::Timeout.because(format!("it ran past its wall time limit of {limit:?} (limits.time)"))
}

#[derive(Default)]
struct Preparing(Ambient);

impl Preparing {
    fn invocation(patience: Duration) -> Invocation {
        let claimant = Claimant { lane: Lane::Setup, caller: Caller::LOCAL.into(), patience };
        Invocation { host: Arc::new(Self::default()), claimant }
    }
}

#[async_trait]
impl Host for Preparing {
    async fn serve(&self, request: Request) -> Result<HostReply> {
        let function = request.function();
        Err(FailureKind::Denied
            .because(format!("{function} works only during a call; here a plugin may use only `runtime`")))
    }

    fn now(&self) -> u64 {
        self.0.now()
    }

    fn random(&self, bytes: &mut [u8]) {
        self.0.random(bytes);
    }
}
