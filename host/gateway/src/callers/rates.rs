//! Requests per minute, for each caller, in this process.

use std::{collections::HashMap, num::NonZeroU32};

use governor::{Quota, RateLimiter, clock::Clock, clock::DefaultClock, state::keyed::HashMapStateStore};
use parking_lot::Mutex;
use sandgate_core::{Caller, Failure, FailureKind, Result};

/// Callers that have been quiet are forgotten once there are this many.
const TIDY_AT: usize = 10_000;

type Limiter = RateLimiter<String, HashMapStateStore<String>, DefaultClock>;

/// One limiter for each rate. They outlive a reload.
#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<NonZeroU32, Limiter>>);

impl Rates {
    /// Counts a request, unless the caller has made too many.
    pub(crate) fn admit(&self, caller: &Caller) -> Result<()> {
        let Some(rate) = caller.quotas.requests_per_minute.and_then(NonZeroU32::new) else { return Ok(()) };
        let mut limiters = self.0.lock();
        let limiter = limiters.entry(rate).or_insert_with(|| RateLimiter::hashmap(Quota::per_minute(rate)));
        if limiter.len() > TIDY_AT {
            limiter.retain_recent();
        }
        limiter.check_key(&caller.id().to_owned()).map_err(|refusal| {
            let reason = format!("caller {} may make {rate} requests a minute (requests_per_minute)", caller.id());
            let seconds = refusal.wait_time_from(limiter.clock().now()).as_secs() + 1;
            FailureKind::OverLimit.because(reason).with(Failure::RETRY_AFTER, seconds)
        })
    }
}
