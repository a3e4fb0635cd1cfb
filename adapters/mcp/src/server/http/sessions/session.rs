//! One session, as one replica has it.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleServer,
    model::{CancelledNotificationParam, ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage},
};
use sandgate_core::{Caller, FailureKind, Result, Share, insert_weak};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Endpoint, Exchange,
    exchange::{Questions, framed},
    ids::Ids,
    outbox::Outbox,
    sharing::Shared,
};
use crate::server::Session;

/// How long a result is kept for a client that resumes its stream, and how many of those that were sent.
const RESUMABLE_FOR: Duration = Duration::from_secs(60);
const KEPT_RESULTS: usize = 16;

/// What any replica can make the session from. This form is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    /// Ties it to its caller, its endpoint, and the secret that only its client has.
    pub(super) seal: String,
    /// Its `initialize`, as text.
    pub(super) hello: String,
}

pub(crate) struct HttpSession {
    /// The start of the id that its client has. It names its conversation, and so is no secret.
    pub(crate) id: String,
    pub(super) opening: Opening,
    pub(super) handler: Session,
    /// What `rmcp` has made of the handshake. Nothing is sent through it.
    pub(super) peer: Peer<RoleServer>,
    /// The stream for what belongs to no request, with its id.
    pub(super) news: (String, Arc<Outbox>),
    pub(super) questions: Arc<Questions>,
    pub(super) shared: Shared,
    pub(super) ended: CancellationToken,
    state: Mutex<State>,
    _place: Share,
}

struct State {
    exchanges: HashMap<RequestId, Weak<Exchange>>,
    /// The streams of requests, by id.
    streams: HashMap<String, Arc<Outbox>>,
    /// The ids of those that were read to their end, the oldest first.
    sent: VecDeque<String>,
    used: Instant,
}

impl HttpSession {
    /// Also gives the reply to the handshake.
    pub(super) async fn new(
        endpoint: &Endpoint,
        caller: Caller,
        id: String,
        opening: Opening,
        ids: &Ids,
    ) -> Result<(Arc<Self>, Option<ServerJsonRpcMessage>)> {
        let place = endpoint.places.try_take(caller.id(), 1)?;
        let refused =
            |error: &dyn std::fmt::Display| FailureKind::Invalid.because(format!("The handshake failed: {error}."));
        let hello: ClientJsonRpcMessage = serde_json::from_str(&opening.hello).map_err(|error| refused(&error))?;
        let ((mut inbox, incoming), (outgoing, mut replies)) = (mpsc::channel(1), mpsc::channel(1));
        inbox.try_send(hello).map_err(|error| refused(&error))?;
        let service = rmcp::serve_server(Session::new(endpoint.front.clone(), None), (outgoing, incoming));
        let peer = service.await.map_err(|error| refused(&error))?.peer().clone();

        let handler = Session::new(endpoint.front.clone(), Some((caller, id.clone())));
        let outbox = Arc::new(Outbox::default());
        let (mut news, own_outbox) = (handler.news(), outbox.clone());
        tokio::spawn(async move {
            while let Some(notification) = news.next().await {
                own_outbox.offer_news(framed(notification).to_string());
            }
        });
        let session = Self {
            id,
            opening,
            handler,
            peer,
            news: (ids.news_stream(), outbox),
            questions: Arc::default(),
            shared: Shared::default(),
            ended: CancellationToken::new(),
            state: Mutex::new(State {
                exchanges: HashMap::new(),
                streams: HashMap::new(),
                sent: VecDeque::new(),
                used: Instant::now(),
            }),
            _place: place,
        };
        Ok((Arc::new(session), replies.next().await))
    }

    pub(super) fn touch(&self) {
        self.state.lock().used = Instant::now();
    }

    /// How long it has had no request and no open stream. It also lets go of the results that are too old.
    pub(super) fn idle_time(&self) -> Duration {
        let state = &mut *self.state.lock();
        state.streams.retain(|_, outbox| outbox.closed_for().is_none_or(|time| time < RESUMABLE_FOR));
        if state.streams.values().chain([&self.news.1]).any(|outbox| outbox.is_read()) {
            state.used = Instant::now();
        }
        state.used.elapsed()
    }

    pub(super) fn begin(&self, id: RequestId, exchange: &Arc<Exchange>) {
        insert_weak(&mut self.state.lock().exchanges, id, exchange);
    }

    /// Ends a request with no reply. Says whether it was running here.
    pub(super) fn cancel(&self, notice: &CancelledNotificationParam) -> bool {
        let exchange = notice.request_id.as_ref().and_then(|id| self.state.lock().exchanges.remove(id)?.upgrade());
        let Some(exchange) = exchange else { return false };
        self.handler.withdraw(notice);
        exchange.outbox.close();
        exchange.canceled.cancel();
        true
    }

    /// Keeps a request's stream, so that it can be resumed.
    pub(super) fn keep_stream(&self, id: String, outbox: Arc<Outbox>) {
        self.state.lock().streams.insert(id, outbox);
    }

    /// Notes that one was read to its end. Of those, only the last few are kept.
    pub(super) fn stream_sent(&self, id: String) {
        let State { streams, sent, .. } = &mut *self.state.lock();
        sent.push_back(id);
        if sent.len() > KEPT_RESULTS {
            sent.pop_front().map(|oldest| streams.remove(&oldest));
        }
    }

    pub(super) fn stream(&self, id: &str) -> Option<Arc<Outbox>> {
        self.state.lock().streams.get(id).cloned()
    }

    /// Cancels its requests, and ends its streams.
    pub(super) fn end(&self) {
        self.state.lock().streams.values().chain([&self.news.1]).for_each(|outbox| outbox.close());
        self.ended.cancel();
    }
}
