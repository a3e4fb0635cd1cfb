//! What replicas share beside tasks: their clients' sessions, letters to one another, and callers' rates.

use std::{collections::BTreeSet, num::NonZeroU32, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::Result;

/// The short-lived state that lets any replica serve any request.
#[async_trait]
pub trait ReplicaStore: Send + Sync {
    /// Stores a session with no interests, unless it is there.
    async fn add_session(&self, id: &str, body: &str) -> Result<()>;

    /// A session, unless it has ended.
    async fn session(&self, id: &str) -> Result<Option<StoredSession>>;

    /// Changes a session's interests, and leaves those that other replicas have changed.
    async fn change_interests(&self, id: &str, added: &[&str], removed: &[&str]) -> Result<()>;

    /// Ends a session.
    async fn remove_session(&self, id: &str) -> Result<()>;

    /// Counts these sessions as in use now.
    async fn keep_sessions(&self, ids: &[&str]) -> Result<()>;

    /// The [`StoredSession::version`] of each of these sessions that has not ended.
    async fn session_versions(&self, ids: &[&str]) -> Result<Vec<(String, i64)>>;

    /// Ends the sessions that have not been in use for `idle`, and deletes old letters and counts.
    async fn expire(&self, idle: Duration) -> Result<()>;

    /// Leaves a letter for one replica. It is kept for a minute.
    async fn post(&self, to: &str, letter: String) -> Result<()>;

    /// Takes a replica's letters, the oldest first.
    async fn collect(&self, to: &str) -> Result<Vec<String>>;

    /// Tells every replica something short, at best effort.
    async fn broadcast(&self, notice: String) -> Result<()>;

    /// What any replica broadcasts from now on. Some of it may be lost.
    fn broadcasts(&self) -> BoxStream<'static, String>;

    /// Counts a caller's request, unless it has made too many at all replicas together. Says whether it counted.
    async fn count_request(&self, caller: &str, per_minute: NonZeroU32) -> Result<bool>;
}

/// A client's session, as replicas share it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredSession {
    /// What it was opened with.
    pub body: String,
    /// What its client has asked to hear of.
    pub interests: BTreeSet<String>,
    /// Rises with each change of those.
    pub version: i64,
}
