//! Every tool, as the policies show it. A catalog never changes; a new one takes its place.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use sandgate_core::{Entry, Failure, FailureKind, Hooks, Patterns, Plugin, Result, ToolId, abridge};

use crate::{
    Hints, Mount, Schema, Source,
    hints::any_takes,
    sources::{Kind, Raw, Role, SourceTool, State, Variant, is_name},
};

#[derive(Default)]
pub(crate) struct Catalog {
    items: Vec<Arc<CatalogTool>>,
    by_name: HashMap<String, Arc<CatalogTool>>,
    by_id: HashMap<ToolId, Arc<CatalogTool>>,
    /// Tools behind a policy that does not work, by name and by id.
    withheld: HashMap<String, Failure>,
    /// Why a policy's `map-tools` failed, by the policy's name.
    pub(crate) faults: HashMap<String, Failure>,
    /// Whether every source had had its first try when this was made.
    pub(crate) settled: bool,
    /// What it was made from; none for the empty one that a generation starts with.
    states: Option<Vec<Arc<State>>>,
}

/// One tool.
pub(crate) struct CatalogTool {
    pub(crate) entry: Arc<Entry>,
    pub(crate) source: Arc<Source>,
    pub(crate) source_tool: Arc<SourceTool>,
    pub(crate) hints: Arc<Hints>,
    /// The policies that see it, in order.
    pub(crate) policies: Vec<(Arc<Mount>, Hooks)>,
    /// What its whole definition takes in a prompt, once a model has been offered it.
    pub(crate) tokens: OnceLock<usize>,
    /// The form in which it was last offered, with the tokens that it had to fit.
    pub(crate) trimmed: parking_lot::Mutex<Option<(usize, sandgate_core::Tool)>>,
}

impl CatalogTool {
    /// The schema that a call in this form must fit. It fails for one that cannot be checked.
    pub(crate) fn schema<'a>(&self, variant: &'a Variant) -> Result<Option<&'a Schema>> {
        let id = &self.entry.id;
        let uncheckable = |reason| {
            let fix = format!("to call it unchecked, set `check_arguments = false` in [tools.\"{id}\"]");
            FailureKind::Unavailable.because(format!("the arguments of {id} cannot be checked: {reason}; {fix}"))
        };
        (self.hints.check_arguments != Some(false)).then(|| variant.schema().map_err(uncheckable)).transpose()
    }
}

impl Catalog {
    pub(crate) async fn build(sources: &[Arc<Source>], hints: &[(Patterns, Hints)]) -> Self {
        let states: Vec<_> = sources.iter().map(|source| source.current()).collect();
        let mut catalog =
            Self { settled: states.iter().all(|state| state.tried), states: Some(states), ..Self::default() };
        let mut items: Vec<_> = sources.iter().flat_map(|source| offered(source, hints)).collect();
        drop_stray_destinations(&mut items, hints);
        for source in sources {
            let Kind::Policy(policy, selector) = &source.kind else { continue };
            let sees_requests = source.trouble().is_some() || source.current().hooks.reads_conversation;
            // Whoever judges a program's run judges its requests too.
            let sees = |item: &CatalogTool| match item.source_tool.raw {
                Some(Raw::Http) => {
                    sees_requests
                        && (selector.contains(&item.entry.id)
                            || selector.contains(&ToolId::new(&item.source.name, "run")))
                }
                _ => selector.contains(&item.entry.id),
            };
            let entries: Vec<_> = items.iter().filter(|item| sees(item)).map(|item| &*item.entry).collect();
            match shown_by(source, policy, &entries).await {
                Ok(mut shown) => items.retain_mut(|item| {
                    if !sees(item) {
                        return true;
                    }
                    item.policies.push((policy.clone(), source.current().hooks));
                    let Some(shown) = &mut shown else { return true };
                    shown.remove(&item.entry.id).map(|entry| item.entry = entry.into()).is_some()
                }),
                Err(failure) => {
                    for CatalogTool { entry, .. } in items.extract_if(.., |item| sees(item)) {
                        let denial =
                            FailureKind::Denied.because(format!("{} is denied because of {failure}", entry.id));
                        catalog
                            .withheld
                            .extend([(entry.tool.name.clone(), denial.clone()), (entry.id.to_string(), denial)]);
                    }
                    if source.trouble().is_none() {
                        tracing::warn!("{failure}; the tools that it sees are denied");
                        catalog.faults.insert(source.name.clone(), failure);
                    }
                }
            }
        }
        let ids = items.iter().map(|item| item.entry.id.clone()).collect();
        items.into_iter().for_each(|item| catalog.insert(item, &ids));
        catalog
    }

    /// A tool's id is always its own, so that no source can take another's calls by naming a tool after it.
    fn insert(&mut self, mut item: CatalogTool, ids: &HashSet<ToolId>) {
        let Entry { id, tool } = Arc::make_mut(&mut item.entry);
        if self.by_id.contains_key(id) {
            return tracing::warn!("two tools come to {id}; rename {} to reach its one", item.source);
        }
        let is_taken = self.by_name.contains_key(&tool.name) || ids.contains(tool.name.as_str());
        if item.source_tool.raw.is_none() && tool.name != id.as_str() && (is_taken || !is_name(&tool.name)) {
            tracing::warn!("{id} goes by its id, because the name {:?} is taken or not valid", abridge(&tool.name, 60));
            tool.name = id.to_string();
        }
        let item = Arc::new(item);
        self.by_id.insert(item.entry.id.clone(), item.clone());
        if item.source_tool.raw.is_none() {
            self.by_name.insert(item.entry.tool.name.clone(), item.clone());
            self.items.push(item);
        }
    }

    pub(crate) fn is_made_from(&self, sources: &[Arc<Source>]) -> bool {
        self.states.as_ref().is_some_and(|states| {
            states.iter().zip(sources).all(|(state, source)| Arc::ptr_eq(state, &source.current()))
        })
    }

    /// The tools that can be listed.
    pub(crate) fn items(&self) -> impl Iterator<Item = &Arc<CatalogTool>> {
        self.items.iter()
    }

    pub(crate) fn by_name(&self, name: &str) -> Option<Result<Arc<CatalogTool>>> {
        self.or_withheld(self.by_name.get(name), name)
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<Result<Arc<CatalogTool>>> {
        self.or_withheld(self.by_id.get(id), id)
    }

    fn or_withheld(&self, item: Option<&Arc<CatalogTool>>, key: &str) -> Option<Result<Arc<CatalogTool>>> {
        item.cloned().map(Ok).or_else(|| self.withheld.get(key).cloned().map(Err))
    }
}

pub(crate) fn offered(source: &Arc<Source>, hints: &[(Patterns, Hints)]) -> Vec<CatalogTool> {
    let mut tools = source.current().tools.clone();
    if let Kind::Upstream(upstream) = &source.kind {
        // First, so that an upstream's own tool cannot take one of their ids.
        tools.splice(..0, upstream.raw_ways().map(SourceTool::raw));
    }
    if matches!(&source.kind, Kind::Skill(mount) if mount.grants.within_caller && mount.grants.web.is_some()) {
        tools.push(SourceTool::raw(Raw::Http));
    }
    let item = |source_tool: Arc<SourceTool>| {
        let mut tool = source_tool.shown().tool.clone();
        let id = ToolId::new(&source.name, &tool.name);
        tool.name.insert_str(0, &source.prefix);
        let hints = Hints::of(&id, hints);
        if let Some(read_only) = hints.read_only {
            tool.set_hint("readOnlyHint", read_only);
        }
        if let Some(idempotent) = hints.idempotent {
            tool.set_hint("idempotentHint", idempotent);
        }
        CatalogTool {
            entry: Entry { id, tool }.into(),
            source: source.clone(),
            source_tool,
            hints: hints.into(),
            policies: Vec::new(),
            tokens: OnceLock::new(),
            trimmed: Default::default(),
        }
    };
    tools.into_iter().map(item).collect()
}

/// With a misspelt destination, the argument that was meant would go unchecked. Such tools count as having none.
fn drop_stray_destinations(items: &mut [CatalogTool], hints: &[(Patterns, Hints)]) {
    for (tools, Hints { destinations, .. }) in hints {
        let Some(stray) = destinations.iter().flatten().find(|path| !any_takes(items, tools, path)) else { continue };
        for item in
            items.iter_mut().filter(|item| tools.contains(&item.entry.id) && item.hints.destinations == *destinations)
        {
            tracing::warn!("{} has no argument {stray:?}, so its `destinations` are not used", item.entry.id);
            Arc::make_mut(&mut item.hints).destinations = None;
        }
    }
}

/// How a policy shows these entries; none if it leaves them as they are.
async fn shown_by(source: &Source, policy: &Mount, entries: &[&Entry]) -> Result<Option<HashMap<ToolId, Entry>>> {
    if let Some(trouble) = source.trouble() {
        return Err(trouble);
    }
    if !source.current().hooks.map_tools || entries.is_empty() {
        return Ok(None);
    }
    let mapping = async |plugin: Arc<dyn Plugin>, with| plugin.map_tools(with, entries).await;
    let shown = policy.prepare(Role::Policy, mapping).await?;
    Ok(Some(shown.into_iter().map(|entry| (entry.id.clone(), entry)).collect()))
}
