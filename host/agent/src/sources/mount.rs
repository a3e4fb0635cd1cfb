//! A component, with the grants and limits that the operator gave it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use sandgate_core::{
    Failure, FailureKind, Grants, Host, Invocation, Lane, Limits, Plugin, PluginSource, Reply, Request, Result,
};
use tokio::sync::OnceCell;

use crate::call::ambient;

/// A component, with the grants and limits that the operator gave it.
pub struct Mount {
    pub(crate) name: String,
    pub(crate) grants: Grants,
    pub(crate) limits: Limits,
    source: Arc<dyn PluginSource>,
    loaded: OnceCell<Arc<dyn Plugin>>,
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
    pub fn new(name: &str, source: Arc<dyn PluginSource>, grants: Grants, limits: Limits) -> Self {
        Self { name: name.into(), grants, limits, source, loaded: OnceCell::new() }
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

    /// Runs an export that belongs to no call, and so may use only `runtime`.
    pub(crate) async fn prepare<T, F: Future<Output = Result<T>>>(
        &self,
        role: Role,
        export: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
    ) -> Result<T> {
        let run = async {
            let running = export(self.plugin(role).await?, Invocation { host: Arc::new(Preparing), lane: Lane::Setup });
            tokio::time::timeout(self.limits.time, running).await.map_err(|_| out_of_time(self.limits.time))?
        };
        run.await.map_err(|failure| failure.about(self.title(role)))
    }

    pub(crate) fn out_of_time(&self) -> Failure {
        out_of_time(self.limits.time)
    }
}

/// The tools of a component that has no place in a catalog.
pub async fn describe(plugin: &dyn Plugin) -> Result<Vec<sandgate_core::Tool>> {
    let (limit, with) = (Limits::default().time, Invocation { host: Arc::new(Preparing), lane: Lane::Setup });
    tokio::time::timeout(limit, plugin.describe(with)).await.map_err(|_| out_of_time(limit))?
}

fn out_of_time(limit: Duration) -> Failure {
    FailureKind::Timeout.because(format!("it ran past its wall time limit of {limit:?} (limits.time)"))
}

struct Preparing;

#[async_trait]
impl Host for Preparing {
    async fn serve(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Now => Ok(ambient::now()),
            Request::Random { count } => ambient::random(count),
            other => Err(FailureKind::Denied.because(format!(
                "{} works only during a call; here a plugin may use only `runtime`",
                other.function()
            ))),
        }
    }
}
