//! One generation of the config, with its catalog kept up to date.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use futures::future::{join_all, select_all};
use sandgate_core::{
    ApprovalHook, Caller, Consent, Consents, Failure, FailureKind, Models, Patterns, Plugin, Protocol, Result,
    SourceStatus, Tool, ToolId, WebhookSender, abridge,
};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    AgentSpec, Approvals, Hints, Setup, Source, TaskSettings,
    catalog::{Catalog, CatalogTool, offered},
    sources::Kind,
};

/// One generation of the config. A call keeps the one that it began with.
pub struct Generation {
    pub(crate) sources: Vec<Arc<Source>>,
    /// Those of them that are policies.
    policies: Vec<Arc<Source>>,
    pub(crate) main: Arc<AgentSpec>,
    pub(crate) others: Vec<Arc<AgentSpec>>,
    pub(crate) models: Arc<dyn Models>,
    pub(crate) approvals: Approvals,
    pub(crate) tasks: TaskSettings,
    pub(crate) webhooks: Arc<dyn WebhookSender>,
    pub(crate) approval_hooks: Vec<Arc<dyn ApprovalHook>>,
    consents: Option<Arc<dyn Consents>>,
    pub(crate) catalog: watch::Sender<Arc<Catalog>>,
    hints: Vec<(Patterns, Hints)>,
    pub(crate) labels_per_session: bool,
    rebuilding: Mutex<()>,
    keeper: OnceLock<AbortOnDropHandle<()>>,
}

impl Generation {
    /// Starts to follow the setup's sources.
    pub fn start(setup: Setup) -> Arc<Self> {
        let generation = Arc::new(Self {
            policies: setup.sources.iter().filter(|source| matches!(source.kind, Kind::Policy(..))).cloned().collect(),
            sources: setup.sources,
            main: Arc::new(setup.main),
            others: setup.others.into_iter().map(Arc::new).collect(),
            models: setup.models,
            approvals: setup.approvals,
            tasks: setup.tasks,
            webhooks: setup.webhooks,
            approval_hooks: setup.approval_hooks,
            consents: setup.consents,
            catalog: watch::Sender::default(),
            hints: setup.hints,
            labels_per_session: setup.labels_per_session,
            rebuilding: Mutex::default(),
            keeper: OnceLock::new(),
        });
        generation
            .keeper
            .get_or_init(|| AbortOnDropHandle::new(tokio::spawn(keep_current(Arc::downgrade(&generation)))));
        generation
    }

    /// Whether every source has had its first try.
    pub fn is_settled(&self) -> bool {
        self.catalog.borrow().settled
    }

    /// Waits until [`Generation::is_settled`].
    pub async fn settled(&self) {
        drop(self.catalog.subscribe().wait_for(|catalog| catalog.settled).await);
    }

    /// The whole catalog.
    pub fn tools(&self) -> Vec<Tool> {
        self.catalog().items().map(|item| item.entry.tool.clone()).collect()
    }

    /// The id of all that the sources offer, whatever the policies hide.
    pub fn offered(&self) -> Vec<ToolId> {
        self.sources.iter().flat_map(|source| offered(source, &[])).map(|item| item.entry.id.clone()).collect()
    }

    /// Why each tool that refuses every call for its schema does so.
    pub fn uncheckable(&self) -> Vec<Failure> {
        let fault =
            |item: &Arc<CatalogTool>| item.source_tool.variants.iter().find_map(|variant| item.schema(variant).err());
        self.catalog().items().filter_map(fault).collect()
    }

    /// Whether any tool that the sources offer, and that is among these, has this argument.
    pub fn has_argument(&self, tools: &Patterns, path: &str) -> bool {
        let items: Vec<_> = self.sources.iter().flat_map(|source| offered(source, &[])).collect();
        crate::hints::any_takes(&items, tools, path)
    }

    /// The tool's source, and the protocols that can carry a call to it.
    pub fn whereabouts(&self, tool: &str) -> Option<(String, Vec<Protocol>)> {
        let item = self.catalog().by_name(tool)?.ok()?;
        let Kind::Upstream(upstream) = &item.source.kind else { return Some((item.source.name.clone(), Vec::new())) };
        Some((item.source.name.clone(), upstream.carriers(&item.source_tool).collect()))
    }

    /// The main agent, and then the others.
    pub fn agents(&self) -> impl Iterator<Item = &Arc<AgentSpec>> {
        [&self.main].into_iter().chain(&self.others)
    }

    /// Each model that an agent has, once.
    pub(crate) fn agents_models(&self) -> std::collections::BTreeSet<&String> {
        self.agents().flat_map(|agent| agent.model.iter().chain(&agent.fallback_model)).collect()
    }

    pub(crate) fn agent(&self, id: &str) -> Option<Arc<AgentSpec>> {
        self.agents().find(|spec| spec.profile.id == id).cloned()
    }

    pub(crate) fn has_accounts(&self) -> bool {
        self.consents.is_some()
    }

    /// In doubt it is not, and the person is asked.
    pub(crate) async fn has_consent(&self, consent: &Consent) -> bool {
        let Some(consents) = &self.consents else { return false };
        consents.is_given(consent).await.unwrap_or(false)
    }

    /// Whether a call could wait for an approver or for consent.
    pub(crate) fn may_wait(&self) -> bool {
        self.has_accounts() || !self.policies.is_empty()
    }

    /// Whether any policy reads conversations, or may once it has loaded.
    pub(crate) fn is_watched(&self) -> bool {
        self.policies.iter().any(|policy| {
            let state = policy.state.borrow();
            state.hooks.reads_conversation || !state.tried || state.error.is_some()
        })
    }

    pub(crate) fn hints_of(&self, tool: &ToolId) -> Hints {
        Hints::of(tool, &self.hints)
    }

    fn kinds_named(&self, name: &str) -> impl Iterator<Item = &Kind> {
        self.sources.iter().filter(move |source| source.name == name).map(|source| &source.kind)
    }

    pub(crate) fn cancel_upstream_task(&self, upstream: &str, caller: &Caller, id: String) {
        for kind in self.kinds_named(upstream) {
            if let Kind::Upstream(upstream) = kind
                && let Some(remote) = &upstream.a2a
            {
                return remote.cancel_task(caller.clone(), id);
            }
        }
    }

    /// Loads other bytes with a plugin's config and limits.
    pub(crate) async fn load_build(&self, plugin: &str, bytes: Arc<[u8]>) -> Result<Arc<dyn Plugin>> {
        let mount =
            self.kinds_named(plugin).find_map(|kind| if let Kind::Skill(mount) = kind { Some(mount) } else { None });
        mount
            .ok_or_else(|| FailureKind::NotFound.because(format!("the config no longer has the plugin {plugin}")))?
            .load_build(bytes)
            .await
    }

    /// The health of each source.
    pub fn sources(&self) -> Vec<SourceStatus> {
        let catalog = self.catalog();
        let status = |source: &Arc<Source>| match (&source.kind, catalog.faults.get(&source.name)) {
            (Kind::Policy(..), Some(fault)) => {
                SourceStatus { ready: false, error: Some(fault.to_string()), ..source.status() }
            }
            _ => source.status(),
        };
        self.sources.iter().map(status).collect()
    }

    /// Whether the config's `chat` would find a tool by this name or id.
    pub async fn has_tool(&self, name: &str) -> bool {
        self.by_name_or_id(name).await.is_ok()
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// Brings the catalog up to date with the sources, now.
    pub async fn rebuild(&self) {
        self.rebuild_if(false).await;
    }

    async fn rebuild_if(&self, even_unchanged: bool) {
        let _rebuilding = self.rebuilding.lock().await;
        if even_unchanged || !self.catalog().is_made_from(&self.sources) {
            self.catalog.send_replace(Arc::new(Catalog::build(&self.sources, &self.hints).await));
        }
    }

    /// Lists the tools of each upstream that had nobody's account to list them with.
    pub(crate) async fn list_with_new_account(&self) {
        // A try that is under way may have begun without it.
        for _ in 0..2 {
            let lacking = self.sources.iter().filter(|source| source.lacks_lister());
            join_all(lacking.map(|source| source.try_for_call(Instant::now()))).await;
        }
        self.rebuild().await;
    }

    /// Whether it has this tool of another generation, under the very same policies.
    pub(crate) fn judges_alike(&self, item: &CatalogTool) -> bool {
        let policies =
            |item: &CatalogTool| item.policies.iter().map(|(policy, _)| Arc::as_ptr(policy)).collect::<Vec<_>>();
        matches!(self.catalog().by_id(item.entry.id.as_str()), Some(Ok(now)) if policies(&now) == policies(item))
    }

    pub(crate) async fn by_name(&self, name: &str) -> Result<Arc<CatalogTool>> {
        self.find(name, |catalog| catalog.by_name(name)).await
    }

    pub(crate) async fn by_id(&self, id: &str) -> Result<Arc<CatalogTool>> {
        self.find(id, |catalog| catalog.by_id(id)).await
    }

    /// For the operator's own references to a tool.
    pub(crate) async fn by_name_or_id(&self, name: &str) -> Result<Arc<CatalogTool>> {
        self.find(name, |catalog| catalog.by_name(name).or_else(|| catalog.by_id(name))).await
    }

    /// A miss may only mean that the tool's source is down or still starting, so that source gets one more chance.
    async fn find(
        &self,
        name: &str,
        look: impl Fn(&Catalog) -> Option<Result<Arc<CatalogTool>>>,
    ) -> Result<Arc<CatalogTool>> {
        if let Some(Ok(item)) = look(&self.catalog()) {
            return Ok(item);
        }
        let began = Instant::now();
        join_all(self.owners(name).chain(&self.policies).map(|source| source.try_for_call(began))).await;
        self.rebuild().await;
        // After a rename, the name no longer tells which source to wait for.
        if look(&self.catalog()).is_none() && self.trouble_of(name).is_none() {
            let starting = self.sources.iter().filter(|source| !source.current().tried);
            join_all(starting.map(|source| source.try_for_call(began))).await;
            self.rebuild().await;
        }
        look(&self.catalog())
            .unwrap_or_else(|| Err(self.trouble_of(name).map_or_else(|| no_such_tool(name), |(_, trouble)| trouble)))
    }

    /// The sources whose tools have names like this one.
    fn owners(&self, name: &str) -> impl Iterator<Item = &Arc<Source>> {
        self.sources.iter().filter(move |source| {
            let by_id = name.strip_prefix(&source.name).is_some_and(|rest| rest.starts_with("__"));
            !matches!(source.kind, Kind::Policy(..)) && (by_id || name.starts_with(&source.prefix))
        })
    }

    /// A source that may have this tool and cannot be used, and why not.
    pub(crate) fn trouble_of(&self, name: &str) -> Option<(&Arc<Source>, Failure)> {
        self.owners(name).find_map(|source| Some((source, source.trouble()?)))
    }
}

/// The same sentence for a tool that is missing, hidden or unpublished.
pub(crate) fn no_such_tool(name: &str) -> Failure {
    FailureKind::NotFound.because(format!("there is no tool named {:?}", abridge(name, 100)))
}

async fn keep_current(generation: Weak<Generation>) {
    let (mut states, mut faulty) = (Vec::new(), false);
    if let Some(generation) = generation.upgrade() {
        states.extend(generation.sources.iter().map(|source| source.state.subscribe()));
    }
    while let Some(generation) = generation.upgrade() {
        states.iter_mut().for_each(watch::Receiver::mark_unchanged);
        generation.rebuild_if(faulty).await;
        faulty = !generation.catalog().faults.is_empty();
        drop(generation);
        if states.is_empty() {
            return;
        }
        let change = select_all(states.iter_mut().map(|state| Box::pin(state.changed())));
        // A policy that failed to map the tools may have been short of time.
        let retry = if faulty { Duration::from_secs(30) } else { Duration::MAX };
        drop(tokio::time::timeout(retry, change).await);
    }
}
