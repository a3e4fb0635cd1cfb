//! Keeping a conversation's labels. Each is stored before the text that brings it can be seen.
//!
//! A job's `tracker` has the labels of all that the job has read, and knows where the store keeps them. Each `call`
//! brings its tool's. What to do about them is for the policies, which read them by `host/conversation.rs`.

mod call;
mod tracker;

use sandgate_core::{Content, FailureKind, LabelSet, LabelSource, Labels, Part, Result, ToolId, Trail};

pub(crate) use self::{
    call::{Errand, LabelledCall, found_text, reach},
    tracker::{StoredLately, Tracker},
};
use super::Scope;
use crate::{journal::persistently, sources::Raw};

/// The most of one message that is kept as its caller's words.
const MAX_WORDS: usize = 32 << 10;

/// How long a plain call waits for labels that no policy reads to be stored.
const UNWATCHED_WAIT: std::time::Duration = std::time::Duration::from_millis(100);

impl Scope {
    fn tracker(&self) -> &Tracker {
        &self.principal.tracker
    }

    /// Those of all that the job has read, and those that it has last seen in the store.
    pub(crate) fn labels(&self) -> Labels {
        self.tracker().labels()
    }

    /// Takes on the labels that other jobs have given its conversation, and gives back its own if those were cleared.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let (cursor, holders) = (&self.cursor, self.tracker().holders());
        if !holders.is_empty() && !cursor.is_dry_run() {
            let stored = self.with_store(|| self.services().store.labels(holders)).await?;
            let (known, labels) = (stored.set(), self.tracker().raise(stored, cursor.journal.as_deref()));
            if !known.covers(labels.set()) && !self.tracker().is_aside() {
                self.with_store(|| self.services().store.raise_labels(holders, &labels, None)).await?;
            }
        }
        Ok(())
    }

    /// Raises these labels, and stores all that the job has, with an addition to the trail.
    pub(crate) async fn raise(&self, more: Labels, trail: Option<Trail<'_>>) -> Result<()> {
        let (tracker, services) = (self.tracker(), self.services());
        let (labels, holders) = (tracker.raise(more, self.cursor.journal.as_deref()), tracker.holders());
        if holders.is_empty() {
            trail.into_iter().for_each(|trail| tracker.keep(trail));
            return Ok(());
        }
        if self.cursor.is_dry_run() || tracker.is_aside() || (trail.is_none() && tracker.has_stored(labels.set())) {
            return Ok(());
        }
        if self.generation().is_watched() || self.cursor.task_id().is_some() {
            self.with_store(|| services.store.raise_labels(holders, &labels, trail)).await?;
            tracker.stored(labels.set());
        } else if services.stored_lately.add(holders, labels.set()) {
            // No policy reads them yet, so a plain call should not cost a write each time, nor depend on the store.
            let (store, holders) = (services.store.clone(), holders.to_vec());
            let storing = tokio::spawn(async move {
                let stored = store.raise_labels(&holders, &labels, None).await;
                stored.unwrap_or_else(|failure| tracing::warn!("a call's labels were not stored: {failure}"));
            });
            drop(tokio::time::timeout(UNWATCHED_WAIT, storing).await);
        }
        Ok(())
    }

    /// Gives each of the job's holders the labels that any of them has.
    pub(crate) async fn level_labels(&self) -> Result<()> {
        self.catch_up().await?;
        self.raise(Labels::default(), None).await
    }

    /// The labels for what the job stores. To everyone else, an anonymous caller is a stranger too.
    pub(super) async fn labels_to_store(&self) -> Result<Labels> {
        self.catch_up().await?;
        let mut labels = self.labels().without_arguments();
        if self.caller().person().is_none() {
            labels.raise(Labels::of(LabelSet::UNTRUSTED, LabelSource::other("an anonymous caller")));
        }
        Ok(labels)
    }

    /// The same for text that no call has brought.
    pub(crate) async fn label(&self, set: LabelSet, description: &str) -> Result<()> {
        self.raise(Labels::of(set, LabelSource::other(description)), None).await
    }

    /// A model or a skill is about to read the job's message.
    pub(crate) async fn label_attachments(&self) -> Result<()> {
        let Some(origin) = &self.principal.origin else { return Ok(()) };
        self.label_files(&origin.content).await
    }

    /// Anyone may have written a file that the caller sends.
    pub(super) async fn label_files(&self, content: &Content) -> Result<()> {
        if content.parts.iter().any(|part| matches!(part, Part::File(_) | Part::Other(_))) {
            self.label(LabelSet::BOTH, "an attachment").await?;
        }
        Ok(())
    }

    /// What was found under this name. If an upstream's error stands in for it, that may quote the upstream.
    pub(crate) async fn unless_down<T>(&self, name: &str, found: Result<T>) -> Result<T> {
        if found.as_ref().is_err_and(|failure| failure.kind == FailureKind::Unavailable)
            && let Some((source, _)) = self.generation().trouble_of(name)
            && source.is_upstream()
            && source.current().tried
        {
            Box::pin(self.label_as(&name.to_owned().into(), &format!("an error of {source}"))).await?;
        }
        found
    }

    /// An agent's card is its own text, as its replies are.
    pub(crate) async fn label_card(&self, upstream: &str) -> Result<()> {
        self.label_as(&Raw::Message.id(upstream), &format!("the card of {upstream}")).await
    }

    async fn label_as(&self, tool: &ToolId, description: &str) -> Result<()> {
        self.label(self.generation().hints_of(tool).labels_or(LabelSet::BOTH), description).await
    }

    /// Keeps the text of the job's message, if a person has written it and a policy may ask for it.
    pub(crate) async fn keep_words(&self, message: &Content) -> Result<()> {
        let Some(origin) = self.principal.origin.as_ref().filter(|_| self.principal.is_own_words()) else {
            return Ok(());
        };
        if !self.generation().is_watched() {
            return Ok(());
        }
        let texts =
            message.parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
        let text = texts.collect::<Vec<_>>().join("\n");
        // Half an address would be another address.
        let start = &text[..text.floor_char_boundary(MAX_WORDS)];
        let text = if start.len() < text.len() {
            start.trim_end_matches(|letter: char| !letter.is_whitespace())
        } else {
            start
        };
        if text.trim().is_empty() {
            return Ok(());
        }
        self.raise(Labels::default(), Some(Trail::Words { id: &origin.task_id, text })).await
    }

    /// A task waits for a store that is down.
    pub(super) async fn with_store<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        if self.cursor.task_id().is_some() { persistently(attempt).await } else { attempt().await }
    }
}
