//! The streams of events that the gateway serves.

use std::time::Duration;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, stream};

use crate::Blocks;

/// The longest that a stream to a peer stays silent. Python's `httpx` gives up after five seconds.
pub const HEARTBEAT: Duration = Duration::from_secs(4);

/// One server-sent event. Neither its data nor a field may have a line break.
pub struct Event(Blocks);

impl Event {
    /// One with this data.
    pub fn new(data: impl Into<Blocks>) -> Self {
        Self(data.into().between("data: ", "\n\n"))
    }

    /// One whose data is a value's JSON.
    pub fn json(value: &impl serde::Serialize) -> Self {
        Self::new(Blocks::json(value))
    }

    /// The event with a further field, such as its `id`.
    #[must_use]
    pub fn with(self, field: &str, value: impl std::fmt::Display) -> Self {
        Self(self.0.between(&format!("{field}: {value}\n"), ""))
    }
}

/// A response of server-sent events, with comments to keep a quiet one open. It asks proxies not to buffer it.
pub fn serve_events(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let texts = stream::unfold(Box::pin(events), async |mut events| {
        let next = tokio::time::timeout(HEARTBEAT, events.next()).await;
        let Event(text) = next.unwrap_or_else(|_| Some(Event(String::from(":\n\n").into())))?;
        Some((stream::iter(text.into_chunks()), events))
    });
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(texts.flatten())).into_response()
}

/// The same, with each item as the JSON of one event.
pub fn serve_json_events(items: impl Stream<Item: serde::Serialize> + Send + 'static) -> Response {
    serve_events(items.map(|item| Event::json(&item)))
}
