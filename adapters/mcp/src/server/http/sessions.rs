//! `rmcp`'s sessions, with a bound on the results that each keeps.
//!
//! `rmcp` keeps every result for a minute, for a client that resumes its stream, and looks through them all for each
//! message. A busy session would get slower and larger with each call. So of the results that were sent, only the last
//! few are kept. One that found its stream closed has the whole minute.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::{
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage},
    transport::streamable_http_server::session::{
        ServerSseMessage, SessionId, SessionManager,
        local::{LocalSessionManager, LocalSessionManagerError},
    },
};
use sandgate_core::Share;

const KEPT_RESULTS: usize = 16;

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

/// The streams of one session whose results were sent, the oldest first.
type Sent = Arc<Mutex<VecDeque<u64>>>;

#[derive(Default)]
pub(super) struct Sessions {
    local: LocalSessionManager,
    sent: Mutex<HashMap<SessionId, (Sent, Option<Share>)>>,
}

impl Sessions {
    /// Has a session keep its caller's share until it ends, unless it has.
    pub(super) fn charge(&self, id: &str, share: Share) {
        if let Some((_, own)) = self.sent.lock().get_mut(id) {
            *own = Some(share);
        }
    }
}

impl SessionManager for Sessions {
    type Error = LocalSessionManagerError;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        let (id, transport) = self.local.create_session().await?;
        self.sent.lock().insert(id.clone(), Default::default());
        Ok((id, transport))
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        self.sent.lock().remove(id);
        self.local.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        request: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let session = self.local.sessions.read().await.get(id).cloned();
        let (session, sent) = (session.zip(self.sent.lock().get(id).map(|(sent, _)| sent.clone())))
            .ok_or_else(|| LocalSessionManagerError::SessionNotFound(id.clone()))?;
        while let Some(oldest) = surplus(&sent) {
            session.close_request_wise_channel(oldest).await?;
        }
        let mut channel = session.establish_request_wise_channel().await?;
        let own = channel.http_request_id;
        session.push_message(request, own).await?;
        Ok(stream::poll_fn(move |context| channel.inner.poll_recv(context)).inspect(move |event| {
            if matches!(event.message.as_deref(), Some(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))) {
                sent.lock().extend(own);
            }
        }))
    }

    async fn initialize_session(&self, id: &SessionId, request: ClientJsonRpcMessage) -> Result<ServerJsonRpcMessage> {
        self.local.initialize_session(id, request).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        self.local.has_session(id).await
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.local.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.local.resume(id, last_event_id).await
    }
}

fn surplus(sent: &Sent) -> Option<u64> {
    let mut sent = sent.lock();
    if sent.len() >= KEPT_RESULTS { sent.pop_front() } else { None }
}
