//! The sessions of Streamable HTTP. Any replica can serve any of them.
//!
//! Each request is served by itself, in `serving`, and needs only what its `session` was opened with. So a replica that
//! meets a session for the first time makes it from the store, by `sharing`. What does belong to one replica, such as
//! a question that waits for its answer, has one of that replica's `ids`, and is reached by `mail`.

mod exchange;
mod ids;
mod mail;
mod outbox;
mod serving;
mod session;
mod sharing;

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use rmcp::model::ClientJsonRpcMessage;
use sandgate_core::{Caller, FailureKind, Pool, ReplicaStore, Result, new_id};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

pub(crate) use self::{exchange::Exchange, session::HttpSession};
use self::{ids::Ids, mail::Relays, session::Opening};
use super::{SESSION, no_such_session};
use crate::server::Front;

/// A session with no request and no open stream for this long ends.
const IDLE: Duration = Duration::from_secs(300);

const UPKEEP: Duration = Duration::from_secs(10);

/// A session keeps its `initialize`.
const MAX_HELLO: usize = 64 << 10;

/// Those of all endpoints.
pub struct Sessions {
    open: Mutex<HashMap<String, Arc<HttpSession>>>,
    ids: Arc<Ids>,
    /// None for a gateway that has no replicas.
    store: Option<Arc<dyn ReplicaStore>>,
    relays: Relays,
    /// For the bytes of the results that are kept for resuming.
    kept: Arc<Pool>,
    pub(super) shutdown: CancellationToken,
}

/// Where a session is opened.
pub(super) struct Endpoint {
    pub(super) name: String,
    pub(super) front: Front,
    pub(super) places: Arc<Pool>,
}

impl Sessions {
    /// They are shared through the store, if there is one. This replica's part in them ends on `shutdown`.
    pub fn start(store: Option<Arc<dyn ReplicaStore>>, shutdown: CancellationToken) -> Arc<Self> {
        let (open, ids, relays) = (Mutex::default(), Arc::new(Ids::new()), Relays::default());
        let kept = Pool::new(256 << 20, "256 MiB of results that MCP sessions keep");
        let sessions = Arc::new(Self { open, ids, store, relays, kept, shutdown });
        let own = sessions.clone();
        tokio::spawn(async move {
            own.shutdown.run_until_cancelled(futures::future::join(own.keep_up(), own.read_mail())).await;
            own.open.lock().drain().for_each(|(_, session)| session.end());
        });
        sessions
    }

    /// Answers an `initialize`.
    pub(super) async fn open(
        &self,
        endpoint: &Endpoint,
        caller: Caller,
        hello: ClientJsonRpcMessage,
    ) -> Result<Response> {
        let hello = serde_json::to_string(&hello).ok().filter(|hello| hello.len() <= MAX_HELLO);
        let hello = hello.ok_or_else(|| FailureKind::Invalid.because("An `initialize` may have at most 64 KiB."))?;
        let id = new_id();
        let presented = format!("{id}.{}", new_id());
        let opening = Opening { seal: seal(endpoint, &caller, presented.as_bytes()), hello };
        let (session, reply) = HttpSession::new(endpoint, caller, id.clone(), opening, &self.ids).await?;
        self.open.lock().insert(id, session.clone());
        self.share(&session).await;
        Ok(([(SESSION, presented)], Json(reply)).into_response())
    }

    /// The session that a request names, if it is this caller's at this endpoint.
    pub(super) async fn find(
        &self,
        endpoint: &Endpoint,
        caller: &Caller,
        presented: &[u8],
    ) -> Result<Arc<HttpSession>> {
        let id = str::from_utf8(presented).ok().and_then(|whole| Some(whole.split_once('.')?.0));
        let (id, seal) = (id.ok_or_else(no_such_session)?, seal(endpoint, caller, presented));
        let fits = |opening: &Opening| opening.seal.as_bytes().ct_eq(seal.as_bytes()).into();
        let session = match self.known(id) {
            Some(session) => Some(session).filter(|session| fits(&session.opening)),
            None => Box::pin(self.restore(endpoint, caller, id, fits)).await?,
        };
        session.inspect(|session| session.touch()).ok_or_else(no_such_session)
    }

    fn known(&self, id: &str) -> Option<Arc<HttpSession>> {
        self.open.lock().get(id).cloned()
    }

    /// Ends a session at every replica.
    pub(super) async fn end(&self, session: &HttpSession) -> Result<()> {
        self.unshare(session).await?;
        self.forget(session);
        Ok(())
    }

    /// Ends this replica's part in a session.
    fn forget(&self, session: &HttpSession) {
        self.open.lock().remove(&session.id);
        session.end();
    }

    async fn keep_up(self: &Arc<Self>) {
        loop {
            tokio::time::sleep(UPKEEP).await;
            let all: Vec<_> = self.open.lock().values().cloned().collect();
            let (idle, live): (Vec<_>, Vec<_>) = all.into_iter().partition(|session| session.idle_time() >= IDLE);
            idle.into_iter().for_each(|session| self.forget(&session));
            match self.reconcile(&live).await {
                // The runner's lease reports a store that is down.
                Err(failure) if failure.kind != FailureKind::Unavailable => {
                    tracing::warn!("MCP sessions and rates are not shared with other replicas: {failure}");
                }
                _ => {}
            }
        }
    }
}

fn seal(endpoint: &Endpoint, caller: &Caller, presented: &[u8]) -> String {
    let mut hash = Sha256::new();
    for part in [endpoint.name.as_bytes(), caller.id().as_bytes(), presented] {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}
