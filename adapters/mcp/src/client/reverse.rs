//! A server that dials in by WebSocket. Once it has, we are its client like any other's.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::ws::{Message, WebSocket, WebSocketUpgrade},
    http::{HeaderMap, header},
    response::Response,
};
use sandgate_core::{FailureKind, Result};
use sandgate_net::MAX_REPLY;
use subtle::ConstantTimeEq;
use tokio::time::{Instant, interval_at, timeout};

use super::{
    Address, Connection, McpClient,
    dial::framed,
    frames::{Frames, Pump},
};

const PING: Duration = Duration::from_secs(30);

/// Who a tool server that dials in says that it is.
pub struct Dialer<'a> {
    /// Its upstream's name.
    pub name: &'a str,
    /// Its token, or nothing.
    pub token: &'a str,
}

impl<'a> Dialer<'a> {
    /// Reads its request.
    pub fn of(headers: &'a HeaderMap, query: &'a HashMap<String, String>) -> Result<Self> {
        let given = |header: &str, key: &str| {
            headers.get(header).and_then(|value| value.to_str().ok()).or(query.get(key).map(String::as_str))
        };
        let unnamed = || FailureKind::Invalid.because("name the server with X-MCP-Server-Name or ?server_name=");
        let token = given(header::AUTHORIZATION.as_str(), "token").unwrap_or_default();
        Ok(Self {
            name: given("x-mcp-server-name", "server_name").ok_or_else(unnamed)?,
            token: token.strip_prefix("Bearer ").unwrap_or(token),
        })
    }

    /// The upstream, if it is one that dials in and this is its token.
    pub fn admit(&self, upstream: Arc<McpClient>) -> Option<Arc<McpClient>> {
        let Address::Reverse(wanted) = &upstream.address else { return None };
        wanted.as_ref().is_none_or(|wanted| wanted.as_bytes().ct_eq(self.token.as_bytes()).into()).then_some(upstream)
    }
}

/// Takes the connection of a tool server that was [admitted](Dialer::admit).
pub fn dial_in(client: Arc<McpClient>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.max_message_size(MAX_REPLY).on_upgrade(move |socket| async move {
        let frames = Frames::pumped_by(&client.name, client.redactor.clone(), |pump| exchange(pump, socket));
        let ((far_end, frames), handshake) =
            (framed(frames), client.handshake(client.options.headers.lister(), client.notices.clone()));
        let adopting = async { client.pool.adopt(Connection::start(far_end, frames, handshake).await?).await };
        match timeout(PING, adopting).await {
            Ok(Ok(())) => tracing::info!("upstream {} has dialed in", client.name),
            Ok(Err(failure)) => tracing::warn!("upstream {}: {failure}", client.name),
            Err(_) => tracing::warn!("upstream {} dialed in, but did not answer `initialize`", client.name),
        }
        client.notices.tools_changed();
    })
}

async fn exchange(Pump { mut outgoing, incoming }: Pump, mut socket: WebSocket) -> String {
    let (mut pings, mut heard) = (interval_at(Instant::now() + PING, PING), Instant::now());
    loop {
        let message = tokio::select! {
            frame = outgoing.recv() => frame.map_or(Message::Close(None), Message::text),
            _ = pings.tick() => match heard.elapsed() > 3 * PING {
                true => return "it stopped answering pings".into(),
                false => Message::Ping(Default::default()),
            },
            received = socket.recv() => {
                heard = Instant::now();
                match received {
                    Some(Ok(frame @ (Message::Text(_) | Message::Binary(_)))) => {
                        drop(incoming.send(String::from_utf8_lossy(&frame.into_data()).into()).await);
                    }
                    Some(Ok(_)) => {}
                    Some(Err(error)) => return format!("its WebSocket broke: {error}"),
                    None => return "it closed its WebSocket".into(),
                }
                continue;
            }
        };
        let closing = matches!(message, Message::Close(_));
        if socket.send(message).await.is_err() || closing {
            return "its WebSocket was closed".into();
        }
    }
}
