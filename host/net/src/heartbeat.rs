//! The streams of events that the gateway serves.

use std::time::Duration;

use axum::response::{
    IntoResponse, Response,
    sse::{Event, KeepAlive, Sse},
};
use futures::{Stream, StreamExt};

/// The longest that a stream to a peer stays silent. Python's `httpx` gives up after five seconds.
pub const HEARTBEAT: Duration = Duration::from_secs(4);

/// A response of server-sent events, with comments to keep a quiet one open. It asks proxies not to buffer it.
pub fn serve_events(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response()
}

/// The same, with each item as the JSON of one event.
pub fn serve_json_events(items: impl Stream<Item: serde::Serialize> + Send + 'static) -> Response {
    serve_events(items.map(|item| Event::default().json_data(item)))
}
