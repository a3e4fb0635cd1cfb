//! HTTP+SSE, the transport of the 2024-11-05 revision.

use std::{collections::HashMap, sync::Arc};

use axum::{
    body::Bytes,
    extract::Request,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use futures::{SinkExt, StreamExt, channel::mpsc, stream};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use sandgate_core::{Caller, new_id, trace};
use sandgate_net::{Event, serve_events};

use super::{HttpServer, SESSION, Trace, no_such_session, refusal, require_allowance};
use crate::server::Session;

/// Each HTTP+SSE session's owner and inbox, by its id.
pub(super) type Inboxes = Mutex<HashMap<String, (Option<String>, mpsc::Sender<ClientJsonRpcMessage>)>>;

impl HttpServer {
    /// Whether a request opens a session by HTTP+SSE.
    pub fn opens_events(request: &Request<Bytes>) -> bool {
        request.method() == Method::GET && !request.headers().contains_key(SESSION)
    }

    /// Opens a session by HTTP+SSE. Its client is told to post to `endpoint`.
    pub fn events(&self, caller: Caller, endpoint: &str) -> Response {
        struct Registered(Arc<Inboxes>, String);
        impl Drop for Registered {
            fn drop(&mut self) {
                self.0.lock().remove(&self.1);
            }
        }
        let ((inbox, incoming), (outgoing, outbox)) = (mpsc::channel(64), mpsc::channel::<ServerJsonRpcMessage>(64));
        let place = match self.endpoint.places.try_take(caller.id(), 1) {
            Ok(place) => place,
            Err(failure) => return refusal(failure),
        };
        let registered = Registered(self.inboxes.clone(), new_id());
        self.inboxes.lock().insert(registered.1.clone(), (caller.name.clone(), inbox));
        let session = Session::new(self.endpoint.front.clone(), Some((caller, registered.1.clone())));
        tokio::spawn(async move { rmcp::serve_server(session, (outgoing, incoming)).await.ok()?.waiting().await.ok() });
        let opening = Event::new(format!("{endpoint}?sessionId={}", registered.1)).with("event", "endpoint");
        let messages = outbox.map(move |message| {
            let _live_as_long_as_the_stream = (&registered, &place);
            Event::json(&message).with("event", "message")
        });
        let events =
            stream::iter([opening]).chain(messages).take_until(self.sessions.shutdown.clone().cancelled_owned());
        serve_events(events)
    }

    /// Takes a message that is posted to such a session.
    pub async fn message(&self, caller: Caller, session: &str, request: Request<Bytes>) -> Response {
        let inbox =
            self.inboxes.lock().get(session).filter(|(owner, _)| *owner == caller.name).map(|(_, inbox)| inbox.clone());
        let (Some(mut inbox), (mut head, body)) = (inbox, request.into_parts()) else {
            return refusal(no_such_session());
        };
        let mut message: ClientJsonRpcMessage = match serde_json::from_slice(&body) {
            Ok(message) => message,
            Err(error) => {
                return (StatusCode::BAD_REQUEST, format!("The body is no MCP message: {error}.")).into_response();
            }
        };
        if let Err(failure) = require_allowance(&head.extensions, Some(&message)) {
            return refusal(failure);
        }
        head.extensions.insert(caller);
        trace::current().map(|parent| head.extensions.insert(Trace(parent)));
        message.insert_extension(head);
        inbox.send(message).await.map_or_else(|_| refusal(no_such_session()), |()| StatusCode::ACCEPTED.into_response())
    }
}
