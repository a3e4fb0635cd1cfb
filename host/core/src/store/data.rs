//! What is stored beside tasks.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{
    Compaction, ConversationId, History, LabelSet, Lease, Link, LinkId, ReplicaStore, Result, Step, Summary, Turn,
};

/// Conversations, plugins' data, and what callers have spent.
#[async_trait]
pub trait DataStore: Send + Sync {
    /// Makes a write. With a lease, it commits with those steps, the last of which stands for the write itself, so
    /// making it a second time changes nothing.
    async fn write(&self, write: Write<'_>, journal: Option<(&Lease, &[Arc<Step>])>) -> Result<Written>;

    /// A conversation's history, without what is older than `since`. It has the newest turns if they are very many.
    async fn history(&self, conversation: &ConversationId, since: Option<DateTime<Utc>>) -> Result<History>;

    /// The whole text of a result, by the id of its call, if the history has only its start.
    async fn whole_result(&self, conversation: &ConversationId, call: &str) -> Result<Option<String>>;

    /// Where a conversation stands with an upstream agent.
    async fn link(&self, id: LinkId<'_>) -> Result<Link>;

    /// Deletes all that is stored of a conversation.
    async fn forget(&self, conversation: &ConversationId) -> Result<()>;

    /// Counts these conversations as active now, so that retention spares their links.
    async fn keep_active(&self, conversations: &[ConversationId]) -> Result<()>;

    /// One value of an owner's data, with the labels that it was written with.
    async fn value(&self, owner: &str, key: &str) -> Result<(Option<Vec<u8>>, LabelSet)>;

    /// One page of an owner's keys, in order, with the labels that any of them was written with.
    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32)
    -> Result<(Vec<String>, LabelSet)>;

    /// Counts tokens to a caller, for the current UTC day.
    async fn spend(&self, caller: &str, tokens: u64) -> Result<()>;

    /// The tokens counted to a caller today.
    async fn spent(&self, caller: &str) -> Result<u64>;

    /// Empties the store's own log, which may still have what was just deleted.
    async fn empty_log(&self) -> Result<()> {
        Ok(())
    }

    /// What its replicas share, if it is a store that can have any.
    fn replicas(&self) -> Option<Arc<dyn ReplicaStore>> {
        None
    }
}

/// A write that may have to happen exactly once.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are what their names say")]
pub enum Write<'a> {
    /// Sets or removes a value of an owner, whose data may grow to `quota` bytes. With `expected`, only if that is
    /// what the key holds. With `caller`, the value is deleted when that caller is forgotten.
    Value {
        owner: &'a str,
        caller: Option<&'a str>,
        key: &'a str,
        value: Option<&'a [u8]>,
        expected: Option<Option<&'a [u8]>>,
        quota: usize,
        labels: LabelSet,
    },
    /// Adds a task's turn to a conversation. `whole` is the text of a result that the turn has only the start of.
    Turn { conversation: &'a ConversationId, task: Option<&'a str>, turn: &'a Turn, whole: Option<&'a str> },
    /// Begins a conversation with turns that no task of ours has made.
    Opening(&'a ConversationId, &'a [Turn]),
    /// Records what has left a conversation's prompt.
    Compaction(&'a ConversationId, &'a Compaction, Option<&'a Summary>),
    /// Records where a conversation stands with an upstream agent.
    Link(LinkId<'a>, &'a Link),
}

/// What became of a [`Write`]. Unless it is done, nothing was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    /// It is stored.
    Done,
    /// The key held something else.
    Unexpected,
    /// The lease was lost.
    Fenced,
}
