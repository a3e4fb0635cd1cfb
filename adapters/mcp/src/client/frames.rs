//! A transport over any channel of text frames: lines of stdio, server-sent events, WebSocket messages.

use std::{io, sync::Arc};

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use sandgate_core::{abridge, lenient};
use sandgate_net::Redactor;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{SetOnce, mpsc};

/// Why a channel ended, once it has.
pub(super) type Ending = Arc<SetOnce<String>>;

/// `rmcp`'s end of a channel.
pub(super) struct Frames {
    upstream: String,
    redactor: Redactor,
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
    pub(super) fn pumped_by<F>(upstream: &str, redactor: Redactor, pump: impl FnOnce(Pump) -> F) -> Self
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
        Self { upstream: upstream.into(), redactor, outgoing: Some(to_server), incoming: from_server, ending }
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
            let frame = frame.trim_start_matches('\u{feff}');
            if let Some(message) = read(frame) {
                return Some(message);
            }
            if !frame.trim().is_empty() {
                tracing::warn!(
                    upstream = self.upstream,
                    "it sent text that is not MCP: {}",
                    abridge(&self.redactor.text(frame), 300)
                );
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outgoing = None;
        self.incoming.close();
        Ok(())
    }
}

/// A reply that cannot be read becomes an error for its request, which would otherwise wait until its time was up.
pub(super) fn read(frame: &str) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Head {
        id: Value,
        method: Option<String>,
        #[expect(dead_code, reason = "only JSON-RPC has it, and a log line in JSON does not")]
        jsonrpc: String,
    }
    let error = match lenient::parse(frame) {
        Ok(message) => return Some(message),
        Err(error) => error,
    };
    let head = lenient::parse::<Head>(frame).ok().filter(|head| head.method.is_none())?;
    let error = json!({"code": -32700, "message": format!("it answered, but its reply is not valid MCP: {error}")});
    serde_json::from_value(json!({"jsonrpc": "2.0", "id": head.id, "error": error})).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_not_mcp_fails_its_request_and_a_log_line_does_not() {
        let message = read(r#"{"jsonrpc": "2.0", "id": 7, "error": "no"}"#).unwrap();
        assert_eq!((&json!(message)["id"], &json!(message)["error"]["code"]), (&json!(7), &json!(-32700)));
        assert!(read(r#"{"id": 7, "level": "info"}"#).is_none());
    }
}
