//! Keeping a session the same here and in the store.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use sandgate_core::{Caller, FailureKind, ReplicaStore, Result};

use super::{Endpoint, HttpSession, IDLE, Sessions, UPKEEP, mail::Notice, session::Opening};

/// A request waits no longer for the store.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the store had of a session when this replica last looked.
#[derive(Default)]
pub(super) struct Shared {
    /// None until the session is stored. It is locked while the two are brought together.
    interests: tokio::sync::Mutex<Option<BTreeSet<String>>>,
    /// Zero while the store may be behind.
    version: AtomicI64,
}

impl Sessions {
    /// Makes a session that another replica has opened, if its opening fits the request.
    pub(super) async fn restore(
        &self,
        endpoint: &Endpoint,
        caller: &Caller,
        id: &str,
        fits: impl Fn(&Opening) -> bool,
    ) -> Result<Option<Arc<HttpSession>>> {
        let Some(store) = &self.store else { return Ok(None) };
        let Some(stored) = promptly(store.session(id)).await? else { return Ok(None) };
        let Some(opening) = serde_json::from_str(&stored.body).ok().filter(fits) else { return Ok(None) };
        let (session, _) = HttpSession::new(endpoint, caller.clone(), id.into(), opening, &self.ids).await?;
        session.handler.interests.adopt(&BTreeSet::new(), &stored.interests).await;
        *session.shared.interests.lock().await = Some(stored.interests);
        session.shared.version.store(stored.version, Ordering::Relaxed);
        // Another request may have been quicker.
        Ok(Some(self.open.lock().entry(id.into()).or_insert(session).clone()))
    }

    /// Stores what has changed here, and takes on what has changed elsewhere. While the store is down, the session
    /// goes on at this replica.
    pub(super) async fn share(&self, session: &HttpSession) {
        let Some(store) = &self.store else { return };
        if let Err(failure) = promptly(self.merge(&**store, session)).await {
            session.shared.version.store(0, Ordering::Relaxed);
            tracing::debug!("an MCP session is not yet shared: {failure}");
        }
    }

    async fn merge(&self, store: &dyn ReplicaStore, session: &HttpSession) -> Result<()> {
        let (id, mut known) = (&session.id, session.shared.interests.lock().await);
        session.shared.version.store(0, Ordering::Relaxed);
        if known.is_none() {
            store.add_session(id, &serde_json::json!(session.opening).to_string()).await?;
        }
        let (known, own) = (known.get_or_insert_default(), session.handler.interests.all().await);
        if own != *known {
            let added: Vec<_> = own.difference(known).map(String::as_str).collect();
            let removed: Vec<_> = known.difference(&own).map(String::as_str).collect();
            store.change_interests(id, &added, &removed).await?;
            known.clone_from(&own);
            self.tell(&Notice::Changed { session: id.clone() }).await?;
        }
        let Some(stored) = store.session(id).await? else {
            self.forget(session);
            return Ok(());
        };
        session.handler.interests.adopt(&own, &stored.interests).await;
        *known = stored.interests;
        session.shared.version.store(stored.version, Ordering::Relaxed);
        Ok(())
    }

    /// The same in the background, for a change at another replica. The one that streams the news follows each resource.
    pub(super) fn catch_up(self: &Arc<Self>, session: Arc<HttpSession>) {
        let sessions = self.clone();
        tokio::spawn(async move {
            sessions.share(&session).await;
            if session.news.1.is_read() {
                session.handler.subscribe_to_all(None).await;
            }
        });
    }

    pub(super) async fn unshare(&self, session: &HttpSession) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        promptly(store.remove_session(&session.id)).await?;
        promptly(self.tell(&Notice::Changed { session: session.id.clone() })).await
    }

    /// Keeps the sessions that are in use from expiring, and finds the changes that no notice has told of.
    pub(super) async fn reconcile(self: &Arc<Self>, sessions: &[Arc<HttpSession>]) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        if !sessions.is_empty() {
            let lately = sessions.iter().filter(|session| session.idle_time() < 2 * UPKEEP);
            store.keep_sessions(&lately.map(|session| &*session.id).collect::<Vec<_>>()).await?;
            let ids: Vec<_> = sessions.iter().map(|session| &*session.id).collect();
            let versions: HashMap<_, _> = store.session_versions(&ids).await?.into_iter().collect();
            let is_behind = |session: &&Arc<HttpSession>| {
                versions.get(&session.id) != Some(&session.shared.version.load(Ordering::Relaxed))
            };
            sessions.iter().filter(is_behind).for_each(|session| self.catch_up(session.clone()));
        }
        store.expire(IDLE + 2 * UPKEEP).await
    }
}

pub(super) async fn promptly<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| FailureKind::Unavailable.because(format!("the store did not answer within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}
