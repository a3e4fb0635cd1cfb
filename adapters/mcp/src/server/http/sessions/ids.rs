//! The ids of streams, events and questions. Each starts with the replica that made it, so any other knows whom to ask.

use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::model::RequestId;
use sandgate_core::MAX_ID;
use serde::{Deserialize, Serialize};

const NEWS: &str = "news";

pub(super) struct Ids {
    pub(super) replica: String,
    count: AtomicU64,
}

/// A place in a stream.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct EventId {
    pub(super) stream: String,
    pub(super) number: u64,
}

impl Ids {
    pub(super) fn new() -> Self {
        Self { replica: sandgate_core::new_id().replace('-', "")[..16].into(), count: AtomicU64::new(0) }
    }

    pub(super) fn question(&self) -> String {
        self.next("question")
    }

    /// It ends with the request's own id, so that a replica that knows nothing else of the request can say so.
    pub(super) fn request_stream(&self, request: &RequestId) -> String {
        let request = serde_json::to_vec(request).ok().filter(|id| id.len() <= MAX_ID).unwrap_or_default();
        format!("{}.{}", self.next("request"), hex::encode(request))
    }

    pub(super) fn news_stream(&self) -> String {
        self.next(NEWS)
    }

    fn next(&self, kind: &str) -> String {
        format!("{}.{kind}.{}", self.replica, self.count.fetch_add(1, Ordering::Relaxed))
    }

    /// The replica that made an id, if that is another one.
    pub(super) fn other_maker<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.split_once('.')
            .map(|(replica, _)| replica)
            .filter(|own| *own != self.replica && own.len() == self.replica.len())
    }
}

impl EventId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (stream, number) = text.split_once('/')?;
        Some(Self { stream: stream.into(), number: number.parse().ok()? })
    }

    pub(super) fn is_of_news(&self) -> bool {
        self.stream.split('.').nth(1) == Some(NEWS)
    }

    /// The request whose stream it is in.
    pub(super) fn request(&self) -> Option<RequestId> {
        serde_json::from_slice(&hex::decode(self.stream.split('.').nth(3)?).ok()?).ok()
    }

    /// The id of another event in its stream, as text.
    pub(super) fn at(&self, number: u64) -> String {
        format!("{}/{number}", self.stream)
    }
}
