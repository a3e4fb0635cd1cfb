//! A transport over any channel of text frames: lines of stdio, server-sent events, WebSocket messages.

use std::{io, sync::Arc};

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use sandgate_core::abridge;
use tokio::sync::{SetOnce, mpsc};

/// Why a channel ended, once it has.
pub(super) type Ending = Arc<SetOnce<String>>;

/// `rmcp`'s end of a channel.
pub(super) struct Frames {
    upstream: String,
    outgoing: Option<mpsc::Sender<String>>,
    incoming: mpsc::Receiver<String>,
    pub(super) ending: Ending,
}

/// The other end, for the task that moves the frames. When `outgoing` ends, the connection was closed.
pub(super) struct Pump {
    pub(super) outgoing: mpsc::Receiver<String>,
    pub(super) incoming: mpsc::Sender<String>,
}

impl Frames {
    /// Spawns the pump, which returns why the channel ended.
    pub(super) fn pumped_by<F>(upstream: &str, pump: impl FnOnce(Pump) -> F) -> Self
    where
        F: Future<Output = String> + Send + 'static,
    {
        let ((to_server, outgoing), (incoming, from_server)) = (mpsc::channel(64), mpsc::channel(64));
        let ending = Ending::default();
        let (still_open, reason, pumping) = (incoming.clone(), ending.clone(), pump(Pump { outgoing, incoming }));
        tokio::spawn(async move {
            drop(reason.set(pumping.await));
            // Only now may `rmcp` see the end, so that the calls which it fails can say why.
            drop(still_open);
        });
        Self { upstream: upstream.into(), outgoing: Some(to_server), incoming: from_server, ending }
    }
}

impl Transport<RoleClient> for Frames {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let closed = || io::Error::from(io::ErrorKind::BrokenPipe);
            outgoing.ok_or_else(closed)?.send(serde_json::to_string(&message)?).await.map_err(|_| closed())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let frame = self.incoming.recv().await?;
            match serde_json::from_str(frame.trim_start_matches('\u{feff}')) {
                Ok(message) => return Some(message),
                Err(_) if frame.trim().is_empty() => {}
                Err(_) => {
                    tracing::warn!(upstream = self.upstream, "it sent text that is not MCP: {}", abridge(&frame, 300))
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outgoing = None;
        self.incoming.close();
        Ok(())
    }
}
