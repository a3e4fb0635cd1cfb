//! What every call shares, and no reload changes.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{Content, Directory, Prompt, Result, Store};

use super::{Access, Scope};
use crate::{Activity, Generation, catalog::CatalogTool, journal::Flow};

/// Gives the generation that new work gets.
pub type Current = Box<dyn Fn() -> Arc<Generation> + Send + Sync>;

pub(crate) struct Services {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) callers: Arc<dyn Directory>,
    pub(crate) activity: Activity,
    pub(crate) usage: crate::usage::UsageCounter,
    pub(crate) model_health: crate::model_health::ModelHealth,
    pub(crate) stored_lately: super::labels::StoredLately,
    pub(crate) current: Current,
    pub(crate) model_loop: &'static dyn ModelLoop,
}

impl Services {
    pub(crate) fn generation(&self) -> Arc<Generation> {
        (self.current)()
    }
}

/// The LLM loop, for a guest's `llm.run`. The loop calls the pipeline, so the pipeline knows it only by this.
#[async_trait]
pub(crate) trait ModelLoop: Send + Sync {
    async fn run(&self, scope: &Scope, run: GuestRun<'_>) -> Flow<Content>;
}

/// A guest's `llm.run`, within its grants.
pub(crate) struct GuestRun<'a> {
    pub(crate) model: &'a str,
    pub(crate) prompt: Prompt,
    pub(crate) access: Access<'a>,
    pub(crate) tools: &'a [Arc<CatalogTool>],
    /// Takes the number of calls about to be made, and fails if they are too many.
    pub(crate) charge: &'a (dyn Fn(usize) -> Result<()> + Sync),
}
