//! The budget of bytes in flight. A large request is read only once its caller has room for it.

use std::{sync::Arc, time::Duration};

use axum::body::{Body, HttpBody};
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sandgate_core::{Pool, Share};

use super::MAX_BODY;

/// A smaller body counts to no budget, since `connections.max` bounds those.
const LARGE: usize = 64 << 10;

/// A large message takes a while, so the queue for them moves slowly.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn new() -> Arc<Pool> {
    Pool::new(96 << 20, "96 MiB that large requests may have at once")
}

/// One request's part of the budget, once it has turned out to be large.
#[derive(Clone, Default)]
pub(super) struct Charge(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    #[default]
    Small,
    Queued,
    Paid(Share),
}

impl Charge {
    /// The body, which pauses after its start until there is room for the rest. It fails with the pool's refusal.
    pub(super) fn for_request(pool: &Arc<Pool>, caller: &str, body: Body) -> (Option<Self>, Body) {
        let size = body.size_hint().upper().map_or(MAX_BODY, |size| size.min(MAX_BODY as u64) as usize);
        if size <= LARGE {
            return (None, body);
        }
        let (charge, payer) = (Self::default(), Arc::new((pool.clone(), caller.to_owned())));
        let own = charge.clone();
        let chunks = stream::try_unfold((body.into_data_stream(), 0), move |(mut chunks, read)| {
            let (Self(state), payer) = (own.clone(), payer.clone());
            async move {
                let Some(chunk) = chunks.next().await.transpose()? else {
                    // One that gave no length has paid for the largest.
                    if let State::Paid(share) = &mut *state.lock() {
                        share.shrink_to(read);
                    }
                    return Ok(None);
                };
                let read = read + chunk.len();
                if read > LARGE && matches!(*state.lock(), State::Small) {
                    *state.lock() = State::Queued;
                    let share = payer.0.take(&payer.1, size, PATIENCE).await?;
                    *state.lock() = State::Paid(share);
                }
                Ok::<_, axum::BoxError>(Some((chunk, (chunks, read))))
            }
        });
        (Some(charge), Body::from_stream(chunks))
    }

    /// Whether it is the gateway that keeps the body waiting.
    pub(super) fn is_queued(&self) -> bool {
        matches!(*self.0.lock(), State::Queued)
    }

    /// The response's body. A stream keeps the charge until it ends, since the work is not done before.
    pub(super) fn until_end_of(self, body: Body) -> Body {
        if !matches!(*self.0.lock(), State::Paid(_)) || body.size_hint().exact().is_some() {
            return body;
        }
        Body::new(body.map_frame(move |frame| {
            let _lives_as_long_as_the_body = &self;
            frame
        }))
    }
}
