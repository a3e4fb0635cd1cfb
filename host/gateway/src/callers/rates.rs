//! Requests per minute, for each caller, at all replicas together.

use std::{collections::HashMap, num::NonZeroU32, time::Duration};

use governor::{Quota, RateLimiter, clock::Clock, clock::DefaultClock, state::keyed::HashMapStateStore};
use parking_lot::Mutex;
use sandgate_core::{Caller, Failure, FailureKind, ReplicaStore, Result};

/// Callers that have been quiet are forgotten once there are this many.
const TIDY_AT: usize = 10_000;

/// A request waits no longer for the other replicas' count, and is then refused.
const PATIENCE: Duration = Duration::from_secs(2);

/// The polls that a caller with a lower `requests_per_minute` may still make in a minute.
const POLLS: u32 = 600;

type Limiter = RateLimiter<String, HashMapStateStore<String>, DefaultClock>;

/// One limiter for each rate. They outlive a reload.
#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<NonZeroU32, Limiter>>);

impl Rates {
    /// Counts a request, unless the caller has made too many. A flood is refused here, and never reaches the store.
    /// Polls are counted apart, so that watching a task cannot use up the request that would answer it.
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        is_poll: bool,
        replicas: Option<&dyn ReplicaStore>,
    ) -> Result<()> {
        let rate = caller.quotas.requests_per_minute.map(|rate| if is_poll { rate.max(POLLS) } else { rate });
        let Some(rate) = rate.and_then(NonZeroU32::new) else { return Ok(()) };
        let counted = if is_poll { "polls" } else { "requests" };
        let count = format!("{counted} of {}", caller.id());
        let refusal = |wait: Duration| {
            let reason = format!("caller {} may make {rate} {counted} a minute (requests_per_minute)", caller.id());
            FailureKind::OverLimit.because(reason).with(Failure::RETRY_AFTER, wait.as_secs() + 1)
        };
        self.count_here(&count, rate).map_err(refusal)?;
        let Some(replicas) = replicas else { return Ok(()) };
        match tokio::time::timeout(PATIENCE, replicas.count_request(&count, rate)).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Ok(false)) => Err(refusal(Quota::per_minute(rate).replenish_interval())),
            Ok(Err(_)) | Err(_) => Err(FailureKind::Unavailable
                .because("the store did not count this request (requests_per_minute); try again")
                .with(Failure::RETRY_AFTER, PATIENCE.as_secs())),
        }
    }

    /// Fails with the time until the next request would count.
    fn count_here(&self, count: &str, rate: NonZeroU32) -> Result<(), Duration> {
        let mut limiters = self.0.lock();
        let limiter = limiters.entry(rate).or_insert_with(|| RateLimiter::hashmap(Quota::per_minute(rate)));
        if limiter.len() > TIDY_AT {
            limiter.retain_recent();
        }
        limiter.check_key(&count.to_owned()).map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}
