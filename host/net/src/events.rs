//! Server-sent events, each within a limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use futures::{StreamExt, stream::BoxStream};
use reqwest::{Response, header};
use sandgate_core::{FailureKind, Result};

use crate::{MAX_REPLY, response::too_large, unreachable};

/// One server-sent event that has data.
pub struct ServerEvent {
    /// Its `event` field.
    pub name: Option<String>,
    /// Its data.
    pub data: String,
}

/// Whether the response is a stream of server-sent events.
pub fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(header::CONTENT_TYPE);
    media_type.is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}

/// The response's events. Comments and events with no data are left out.
pub fn events(response: Response) -> BoxStream<'static, Result<ServerEvent>> {
    let url = response.url().clone();
    let pending = Arc::new(AtomicUsize::new(0));
    let counted = pending.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| unreachable(&url, &error))?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_REPLY {
            Err(too_large(MAX_REPLY))
        } else {
            Ok(chunk)
        }
    });
    // Some servers end the stream without the blank line that closes the last event.
    let closed = chunks.chain(futures::stream::iter([Ok(bytes::Bytes::from_static(b"\n\n"))]));
    let events = sse_stream::SseStream::from_bytes_stream(closed).filter_map(move |event| {
        pending.store(0, Ordering::Relaxed);
        std::future::ready(match event {
            Ok(event) => event
                .data
                .filter(|data| !data.trim().is_empty())
                .map(|data| Ok(ServerEvent { name: event.event, data })),
            Err(sse_stream::Error::Body(error)) => {
                Some(Err(error.downcast().map_or_else(|other| FailureKind::Failed.because(other), |own| *own)))
            }
            Err(error) => Some(Err(FailureKind::Failed.because(format!("its event stream is malformed: {error}")))),
        })
    });
    events.boxed()
}
