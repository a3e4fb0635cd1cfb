//! The first step of the pipeline: whether the maker of a call may have the tool at all.

use std::sync::{Arc, LazyLock};

use sandgate_core::{Caller, Entry, Failure, FailureKind, Patterns, Result, ToolId, abridge, with_prefix};

use super::Scope;
use crate::{AgentSpec, Generation, Mount, catalog::CatalogTool, generation::no_such_tool};

/// Which tools the maker of a call may reach.
pub(crate) enum Access<'a> {
    /// The operator named this tool, or granted this way in.
    Chosen,
    /// A peer or its model: the agent's patterns, less some tools, within the caller's own.
    Agent { tools: &'a Patterns, except: &'a [ToolId] },
    /// A plugin: its grant. One that runs its caller's code stays within the caller's own too.
    Plugin(&'a Mount),
}

impl<'a> Access<'a> {
    pub(crate) fn published(agent: &'a AgentSpec) -> Self {
        Self::Agent { tools: &agent.publish, except: &[] }
    }

    /// What a peer may call. On the operator's API, an admin also has what is not published.
    pub(crate) fn of_peer(agent: &'a AgentSpec, caller: &Caller, by_operator: bool) -> Self {
        if by_operator && caller.admin { Self::everything() } else { Self::published(agent) }
    }

    /// The whole catalog, within the caller's own tools.
    pub(crate) fn everything() -> Self {
        static ALL: LazyLock<Patterns> = LazyLock::new(Patterns::all);
        Self::Agent { tools: &ALL, except: &[] }
    }

    pub(crate) fn includes(&self, caller: &Caller, id: &ToolId) -> bool {
        match self {
            Self::Chosen => true,
            Self::Agent { tools, except } => tools.contains(id) && !except.contains(id) && caller.tools.contains(id),
            Self::Plugin(mount) => {
                mount.grants.tools.contains(id) && (!mount.grants.within_caller || caller.tools.contains(id))
            }
        }
    }

    /// Finds a tool to call. If its source is down, that counts as a failed call.
    pub(crate) async fn find(&self, scope: &Scope, name: &str) -> Result<Arc<CatalogTool>> {
        let began = std::time::Instant::now();
        let found = self.look_up(scope, name).await;
        if let Some(failure) = found.as_ref().err().filter(|failure| failure.kind != FailureKind::NotFound)
            && let Some((source, _)) = scope.generation().trouble_of(name)
        {
            super::audit::count(scope, &source.name, &abridge(name, 100), began.elapsed(), Some(failure));
            // The name is the caller's own text, which the store does not keep.
            let any_tool = format!("{}__*", source.name);
            scope.services().usage.call(scope.caller(), &any_tool, began.elapsed(), Some(failure));
        }
        scope.unless_down(name, found).await
    }

    /// The tool of this name. What is wrong with a source is told only to those who could have called it.
    pub(crate) async fn look_up(&self, scope: &Scope, name: &str) -> Result<Arc<CatalogTool>> {
        scope.generation().by_name(name).await.map_err(|failure| {
            let may_know =
                failure.kind != FailureKind::NotFound && self.includes(scope.caller(), &name.to_owned().into());
            if may_know { failure } else { self.miss(scope, name) }
        })
    }

    /// The accessible tool that has this name after its prefix.
    pub(crate) fn meant(&self, scope: &Scope, name: &str) -> Option<String> {
        let catalog = scope.generation().catalog();
        let within = catalog.items().filter(|item| self.includes(scope.caller(), &item.entry.id));
        with_prefix(name, within.map(|item| &*item.entry.tool.name)).map(Into::into)
    }

    fn miss(&self, scope: &Scope, name: &str) -> Failure {
        let mut failure = no_such_tool(name);
        if let Some(meant) = self.meant(scope, name) {
            failure.message += &format!("; the nearest is {meant}");
        }
        failure
    }

    pub(crate) fn list(&self, generation: &Generation, caller: &Caller) -> Vec<Arc<CatalogTool>> {
        generation.catalog().items().filter(|item| self.includes(caller, &item.entry.id)).cloned().collect()
    }

    pub(crate) fn admit(&self, scope: &Scope, entry: &Entry) -> Result<()> {
        let id = &entry.id;
        Err(match self {
            _ if self.includes(scope.caller(), id) => return Ok(()),
            Self::Plugin(mount) if mount.grants.tools.contains(id) => left_out(scope.caller(), id),
            Self::Plugin(mount) => super::host::not_listed(
                mount,
                format_args!("call {id}"),
                "tools",
                id.as_str(),
                !mount.grants.tools.is_empty(),
            ),
            Self::Agent { tools, except } if tools.contains(id) && !except.contains(id) => left_out(scope.caller(), id),
            _ => self.miss(scope, &entry.tool.name),
        })
    }
}

pub(crate) fn left_out(caller: &Caller, id: &ToolId) -> Failure {
    FailureKind::Denied.because(format!("caller {} may not call {id}; its `tools` leave it out", caller.id()))
}
