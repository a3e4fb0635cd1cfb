//! One connection to a server, from its handshake to its end.

mod direct;
mod failures;
mod probe;
mod request;
mod subscriptions;

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use rmcp::{
    Peer, RoleClient,
    model::ProtocolVersion,
    service::{ClientLifecycleMode, serve_client_with_lifecycle},
    transport::Transport,
};
use sandgate_core::Result;
use sandgate_net::Redactor;
use serde_json::{Value, json};
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

pub(super) use self::{
    direct::{Direct, LINGER},
    failures::{CHALLENGE, EXPIRED, FarEnd, REFUSED, TURNED_AWAY, challenge_of, not_mcp, refusal, rpc_failure},
};
use super::{
    Offers,
    flights::{Flights, Tap, Tapped},
    listener::{Listener, Notices},
};

/// How long a server has for a request that only sets the connection up.
const SETUP: Duration = Duration::from_secs(3);

/// Dropping it closes it.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    far_end: FarEnd,
    tap: Tap,
    direct: Option<Direct>,
    capabilities: Value,
    is_stateless: bool,
    /// Whether the server says that it is a Sandgate.
    pub(super) is_gateway: bool,
    /// It takes no new calls.
    retired: AtomicBool,
    /// When the first probe began that it has not answered.
    silent_since: Mutex<Option<Instant>>,
    logging: OnceCell<()>,
    /// A stateless server's open `subscriptions/listen` requests: by URI, and the empty one for its lists.
    listens: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    closing: DropGuard,
    closed: CancellationToken,
}

/// What a connection starts with.
#[derive(Clone)]
pub(super) struct Handshake {
    pub(super) version: ProtocolVersion,
    pub(super) notices: Notices,
    pub(super) offers: Offers,
    pub(super) redactor: Redactor,
}

impl Connection {
    pub(super) async fn start(
        far_end: FarEnd,
        transport: impl Transport<RoleClient> + 'static,
        handshake: Handshake,
    ) -> Result<Self> {
        let Handshake { version, notices, offers, redactor } = handshake;
        let (flights, is_stateless) = (Flights::default(), version > ProtocolVersion::LATEST_WITH_INITIALIZE);
        let mode = match is_stateless {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] },
            false => ClientLifecycleMode::Initialize,
        };
        let tap = Tap { flights: flights.clone(), notices: notices.clone(), redactor };
        let (transport, listener) = (Tapped { transport, tap: tap.clone() }, Listener { flights, offers, version });
        let service = match serve_client_with_lifecycle(listener, transport, mode).await {
            Ok(service) => service,
            Err(error) => return Err(far_end.handshake_failure(error).await),
        };
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let connection = Self {
            capabilities: json!(service.peer().peer_info().map(|server| server.capabilities.clone())),
            is_gateway: json!(service.peer().peer_info())["serverInfo"]["name"] == crate::NAME,
            peer: service.peer().clone(),
            far_end,
            tap,
            direct: None,
            is_stateless,
            retired: AtomicBool::new(false),
            silent_since: Mutex::default(),
            logging: OnceCell::new(),
            listens: Mutex::default(),
            closing: closing.clone().drop_guard(),
            closed: closed.clone(),
        };
        let lists = notices.clone();
        tokio::spawn(async move {
            let stop = service.cancellation_token();
            let mut running = std::pin::pin!(service.waiting());
            let lost = closing.run_until_cancelled(&mut running).await.is_some();
            if !lost {
                stop.cancel();
                drop(running.await);
            }
            closed.cancel();
            if lost {
                notices.tools_changed();
            }
        });
        connection.watch_lists(lists).await;
        Ok(connection)
    }

    /// Lets a stateless server's calls take the short way.
    pub(super) fn with(self, direct: Direct) -> Self {
        Self { direct: self.is_stateless.then_some(direct), ..self }
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.is_stateless
    }

    pub(super) fn lacks(&self, capability: &str) -> bool {
        self.capabilities[capability].is_null()
    }

    pub(super) fn is_open(&self) -> bool {
        let ended = matches!(&self.far_end, FarEnd::Frames(ending) if ending.initialized());
        !ended
            && !self.retired.load(Ordering::Relaxed)
            && !self.closed.is_cancelled()
            && !self.peer.is_transport_closed()
    }

    /// Closes it, and waits a little for its process to go.
    pub(super) async fn close(&self) {
        self.closing.token().cancel();
        let gone = async {
            self.closed.cancelled().await;
            self.far_end.ending().await;
        };
        drop(tokio::time::timeout(Duration::from_secs(3), gone).await);
    }

    /// Has a server with sessions send its whole log. Each client's own level is applied on the way out.
    pub(super) async fn ask_for_logs(&self) {
        let asking = async || {
            let request = self.plain_request("logging/setLevel", json!({"level": "debug"}));
            if !self.lacks("logging") && !matches!(tokio::time::timeout(SETUP, request).await, Ok(Ok(_))) {
                tracing::debug!("a server did not take a log level");
            }
        };
        self.logging.get_or_init(asking).await;
    }
}
