//! The labels that one call brings, and what it can do.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use sandgate_core::{
    Audience, Content, EarlierCall, Effect, Grants, Holder, LabelSet, Labels, Outcome, Reach, Reading, Result, Trail,
    new_id,
};
use serde_json::Value;

use crate::{
    Hints,
    catalog::CatalogTool,
    journal::fingerprint,
    pipeline::Scope,
    sources::{Kind, Raw},
};

/// The most of a result in which a policy can look for an argument.
const MAX_RESULT: usize = 64 << 10;

/// A call that the host itself makes around a message. No model chooses it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Errand {
    Recall,
    Remember,
    Search,
}

/// A call that is under way.
pub(crate) struct LabelledCall {
    /// Its id in the trail, if there is one.
    id: Option<String>,
    call: EarlierCall,
    /// The operator's word on its tool.
    hints: Arc<Hints>,
    errand: Option<Errand>,
    is_to_memory: bool,
    /// Where that memory's labels are, unless its values have their own.
    memory: Option<Holder>,
    is_untrusted: AtomicBool,
    is_hidden: bool,
    /// The call that it is part of.
    outer: Option<Arc<Self>>,
}

/// What a call to this tool can do.
pub(crate) fn reach(scope: &Scope, item: &CatalogTool) -> Reach {
    let (tool, grants, is_request) = (&item.entry.tool, grants_of(item), item.source_tool.raw == Some(Raw::Http));
    // Each of a program's calls and requests is judged by itself.
    let is_program = !is_request && grants.is_some_and(|own| own.within_caller);
    let only_makes_calls = is_program && grants.is_some_and(|own| !own.kv && !own.writes_files);
    let sends_out = [tool, &item.source_tool.shown().tool].iter().any(|tool| tool.has_hint("openWorldHint"))
        || (!is_program && grants.is_some_and(|own| own.web.is_some()));
    // A memory keeps the labels of what it is given. The other errands send only the message.
    let is_free = scope.frame.errand.is_some_and(|errand| errand == Errand::Remember || scope.principal.is_own_words());
    Reach {
        has_effect: !(tool.has_hint("readOnlyHint") || only_makes_calls || scope.frame.errand.is_some()),
        outward: !is_free && item.hints.outward.unwrap_or(sends_out),
        destinations: item.hints.destinations.clone().unwrap_or_default(),
    }
}

/// The text of a memory's or a search's result, unless it has nothing to say.
pub(crate) fn found_text(content: &Content) -> Option<String> {
    let text = if content.only_text().is_empty() { content.to_text() } else { content.only_text() };
    Some(text).filter(|text| !matches!(text.trim(), "" | "none"))
}

fn grants_of(item: &CatalogTool) -> Option<&Grants> {
    if let Kind::Skill(mount) = &item.source.kind { Some(&mount.grants) } else { None }
}

impl LabelledCall {
    /// Whether the call could bring a label, or a policy could ask about it.
    pub(crate) fn is_needed(scope: &Scope, item: &CatalogTool) -> bool {
        grants_of(item).is_none_or(|own| own.web.is_some() || own.kv || own.reads_files)
            || !item.hints.labels_or(LabelSet::NONE).is_empty()
            || scope.generation().is_watched()
    }

    /// Stores the call and its tool's labels before it is made, since its progress, its questions and its error are
    /// text too.
    pub(crate) async fn begin(scope: &Scope, item: &CatalogTool, arguments: &Value) -> Result<Arc<Self>> {
        let (source, is_watched) = (&item.source, scope.generation().is_watched());
        let is_to_memory = scope.generation().agents().any(|agent| agent.memory.as_ref() == Some(&source.name));
        let keeps_outside = grants_of(item).is_none_or(|own| own.web.is_some() || own.reads_files);
        let memory = (is_to_memory && keeps_outside).then(|| {
            let server = source.as_upstream().and_then(|upstream| upstream.mcp.as_ref());
            let audience = server.map_or_else(Audience::default, |server| server.audience(scope.caller()));
            Holder::Memory { source: source.name.clone(), audience: audience.key() }
        });
        let this = Self {
            id: is_watched.then(|| Self::id_at(scope, scope.cursor.path())),
            call: EarlierCall::new(item.entry.id.clone(), Some(arguments).filter(|_| is_watched)),
            hints: item.hints.clone(),
            errand: scope.frame.errand,
            is_to_memory,
            memory,
            is_untrusted: AtomicBool::new(false),
            is_hidden: scope.frame.is_hidden,
            outer: scope.frame.call.clone(),
        };
        let writes = this.errand.map_or(!item.entry.tool.has_hint("readOnlyHint"), |errand| errand == Errand::Remember);
        if let Some(memory) = this.memory.clone().filter(|_| writes && !scope.cursor.is_dry_run()) {
            let (memory, labels) = ([memory], scope.labels_to_store().await?);
            if !labels.set().is_empty() {
                scope.with_store(|| scope.services().store.raise_labels(&memory, &labels, None)).await?;
            }
        }
        let reads_outside = grants_of(item).is_none_or(|own| own.reads_files);
        let own = this.of_outside(if reads_outside { LabelSet::BOTH } else { LabelSet::NONE });
        scope.raise(this.bringing(own), this.id.as_deref().map(|id| Trail::Call { id, call: &this.call })).await?;
        Ok(Arc::new(this))
    }

    /// The id in the trail of the job's call at this path. A replay gives the same.
    pub(crate) fn id_at(scope: &Scope, path: &str) -> String {
        scope.cursor.journal.as_ref().map_or_else(new_id, |journal| fingerprint(&(journal.eventual_task_id(), path)))
    }

    /// Its plugin is about to send a request.
    pub(crate) async fn read_network(&self, scope: &Scope, grants: &Grants) -> Result<()> {
        scope
            .raise(self.bringing(self.of_outside(LabelSet { untrusted: true, private: grants.has_secrets })), None)
            .await
    }

    /// Its plugin has read what was stored with these labels.
    pub(crate) async fn read_stored(&self, scope: &Scope, stored: LabelSet) -> Result<()> {
        let set = if self.is_to_memory { stored } else { self.hints.labels_or(stored) };
        scope.raise(self.bringing(set), None).await
    }

    /// Brings back the labels of the memory that has given this outcome, if one has.
    pub(crate) async fn recall(&self, scope: &Scope, outcome: Outcome) -> Outcome {
        let is_read = match self.errand {
            Some(Errand::Remember) => false,
            Some(_) => outcome.as_ref().is_ok_and(|content| found_text(content).is_some()),
            None => true,
        };
        if let Some(memory) = self.memory.as_ref().filter(|_| is_read) {
            // Only now, since the result may have what was remembered while the call ran.
            let recalling = async {
                let stored = scope.with_store(|| scope.services().store.labels(std::slice::from_ref(memory))).await?;
                self.read_stored(scope, stored.set()).await
            };
            recalling.await.map_err(|failure| failure.about("the result is withheld").with_effect(Effect::Perhaps))?;
        }
        outcome
    }

    /// Keeps the start of an untrusted outcome. A caller can learn what is in it from the reasons for a hold, so it
    /// is one that the policies have reviewed, and that is not hidden.
    pub(crate) async fn keep(&self, scope: &Scope, outcome: &Outcome) {
        if let Some(id) = self.id.as_deref().filter(|_| !self.is_hidden && self.is_untrusted.load(Ordering::Relaxed)) {
            let text = Reading::of_outcome(outcome).text;
            let trail = Trail::Result { id, text: &text[..text.floor_char_boundary(MAX_RESULT)] };
            if let Err(failure) = scope.raise(Labels::default(), Some(trail)).await {
                tracing::warn!("approvers will not be told what this result said: {failure}");
            }
        }
    }

    /// The labels of what its source reads outside the gateway. A memory has only what it was given.
    fn of_outside(&self, usual: LabelSet) -> LabelSet {
        match self.errand {
            Some(Errand::Remember) => LabelSet::NONE,
            Some(Errand::Recall) => self.hints.labels_or(LabelSet::NONE),
            Some(Errand::Search) | None => self.hints.labels_or(usual),
        }
    }

    fn bringing(&self, set: LabelSet) -> Labels {
        // A hidden result can be seen only in that of the call above it.
        for call in std::iter::successors(Some(self), |call| call.outer.as_deref().filter(|_| call.is_hidden)) {
            call.is_untrusted.fetch_or(set.untrusted, Ordering::Relaxed);
        }
        let arguments = self.call.arguments.clone().filter(|_| !self.is_hidden);
        Labels::of(set, EarlierCall { tool: self.call.tool.clone(), arguments }.into())
    }
}
