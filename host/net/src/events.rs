//! Server-sent events, each within a limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bytes::Bytes;
use encoding_rs::UTF_8;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{Response, header};
use sandgate_core::{FailureKind, Result};
use sse_stream::{Sse, SseStream};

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
    let with_data = |event: Sse| {
        let data = event.data.filter(|data| !data.trim().is_empty());
        std::future::ready(Ok(data.map(|data| ServerEvent { name: event.event, data })))
    };
    all_events(response).try_filter_map(with_data).boxed()
}

/// All of its events, with their ids. A byte that is not UTF-8 is replaced, as the standard for them says.
pub fn all_events(response: Response) -> BoxStream<'static, Result<Sse>> {
    let (url, mut decoder) = (response.url().clone(), UTF_8.new_decoder_with_bom_removal());
    let pending = Arc::new(AtomicUsize::new(0));
    let counted = pending.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| unreachable(&url, &error))?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_REPLY {
            return Err(too_large(MAX_REPLY));
        }
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
        let (..) = decoder.decode_to_string(&chunk, &mut text, false);
        Ok(Bytes::from(text))
    });
    // Some servers end the stream without the blank line that closes the last event.
    let closed = chunks.chain(futures::stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseStream::from_bytes_stream(closed).map(move |event| {
        pending.store(0, Ordering::Relaxed);
        event.map_err(|error| match error {
            sse_stream::Error::Body(error) => {
                error.downcast().map_or_else(|other| FailureKind::Failed.because(other), |own| *own)
            }
            error => FailureKind::Failed.because(format!("its event stream is malformed: {error}")),
        })
    });
    events.boxed()
}
