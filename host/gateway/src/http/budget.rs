//! The budgets for requests in flight. A large one is read, and then parsed, only once its caller has room for it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use sandgate_core::{FailureKind, Pool, Result, Share};

use super::{MAX_BODY, Problem};

/// A smaller body counts to no budget, since the number of open requests bounds those.
const LARGE: usize = 64 << 10;

/// A large message takes a while, so the queue for them moves slowly.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the values of large requests may take once they are parsed, and the most for which one request waits.
const PARSED: usize = 384 << 20;
const LARGEST_PART: usize = PARSED / 4 * 3;

/// One that would take more is refused.
const MAX_PARSED: usize = 1 << 30;

pub(super) struct Budget {
    requests: Arc<Pool>,
    bytes: Arc<Pool>,
    parsed: Arc<Pool>,
}

impl Budget {
    pub(super) fn new(connections: usize) -> Self {
        Self {
            requests: Pool::new(connections, "requests that may be open at once (connections.max)"),
            bytes: Pool::new(96 << 20, "96 MiB that large requests may have at once"),
            parsed: Pool::new(PARSED, "384 MiB that the parsed JSON of large requests may take at once"),
        }
    }

    /// A caller's right to one open request. So no caller can keep every connection busy.
    pub(super) fn open_request(&self, caller: &str) -> Result<Share> {
        self.requests.try_take(caller, 1)
    }
}

/// One request's part of the budget, once it has turned out to be large.
#[derive(Clone)]
pub(super) struct Charge(Arc<Account>);

struct Account {
    caller: String,
    state: Mutex<State>,
    parsed: OnceLock<Share>,
}

#[derive(Default)]
enum State {
    #[default]
    Small,
    Queued,
    Paid(Share),
}

impl Charge {
    /// The body, which pauses after its start until there is room for the rest. It fails with the pool's refusal.
    pub(super) fn for_request(budget: &Budget, caller: &str, body: Body) -> (Option<Self>, Body) {
        let size = body.size_hint().upper().map_or(MAX_BODY, |size| size.min(MAX_BODY as u64) as usize);
        if size <= LARGE {
            return (None, body);
        }
        let account = Arc::new(Account { caller: caller.into(), state: Mutex::default(), parsed: OnceLock::new() });
        let (charge, pool) = (Self(account.clone()), budget.bytes.clone());
        let chunks = stream::try_unfold((body.into_data_stream(), 0), move |(mut chunks, read)| {
            let (account, pool) = (account.clone(), pool.clone());
            async move {
                let Account { caller, state, .. } = &*account;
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
                    let share = pool.take(caller, size, PATIENCE).await?;
                    *state.lock() = State::Paid(share);
                }
                Ok::<_, axum::BoxError>(Some((chunk, (chunks, read))))
            }
        });
        (Some(charge), Body::from_stream(chunks))
    }

    /// Whether it is the gateway that keeps the body waiting.
    pub(super) fn is_queued(&self) -> bool {
        matches!(*self.0.state.lock(), State::Queued)
    }

    /// Waits until there is room for the body's JSON to be parsed.
    pub(super) async fn before_parsing(&self, budget: &Budget, body: &[u8]) -> Result<(), Problem> {
        let size = if body.len() > LARGE { parsed_size(body) } else { 0 };
        if size > MAX_PARSED {
            let reason =
                "the body's JSON has so many values that it would take over 1 GiB; send the data as text or a file";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, FailureKind::OverLimit.because(reason)));
        }
        if size > LARGE {
            drop(self.0.parsed.set(budget.parsed.take(&self.0.caller, size.min(LARGEST_PART), PATIENCE).await?));
        }
        Ok(())
    }
}

/// About what the values of some JSON take in memory, beside their text. A list or an object has room for several.
fn parsed_size(json: &[u8]) -> usize {
    const VALUE: usize = 80;
    let (mut rest, mut values) = (json, 0);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b',' | b':' => values += 1,
            b'[' | b'{' => values += 4,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    values * VALUE
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(place) = memchr::memchr2(b'"', b'\\', text) {
        if text[place] == b'"' {
            return &text[place + 1..];
        }
        text = text.get(place + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_text_that_looks_like_them_does_not() {
        assert_eq!(parsed_size(br#"[1, 2, 3]"#), 6 * 80);
        assert_eq!(parsed_size(br#"["[1, 2]\", {", "\\", 3]"#), 6 * 80);
        assert_eq!(parsed_size(br#""never ends, \"#), 0);
    }
}
