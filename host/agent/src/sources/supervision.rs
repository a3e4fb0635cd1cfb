//! Keeping what is known of a source true: trying it until it works, then probing it and listing its tools again.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind};
use tokio::{sync::Notify, time::Instant};

use super::{Kind, Source};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// An upstream that has been down for less than [`RESTARTING`] is tried at least this often.
const EARLY_RETRY: Duration = Duration::from_secs(4);
const RESTARTING: Duration = Duration::from_secs(120);

/// Bounds the rate of tries for a server that keeps exiting, failing or changing its tools.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// How the supervisor is called on.
#[derive(Default)]
pub(super) struct Signals {
    pub(super) wake: Notify,
    stale: AtomicBool,
}

impl Signals {
    pub(super) fn list_again(&self) {
        self.stale.store(true, Ordering::Relaxed);
        self.wake.notify_one();
    }
}

/// What probes and calls have shown. It is no part of the state, since the catalog does not depend on it.
#[derive(Default)]
pub(super) struct Health(Mutex<Signs>);

#[derive(Default)]
struct Signs {
    down: Option<Failure>,
    /// A call has failed since the last probe.
    doubted: bool,
    /// A call has worked since the last probe.
    answered: bool,
    calls: usize,
}

impl Health {
    pub(super) fn down(&self) -> Option<Failure> {
        self.0.lock().down.clone()
    }

    /// Calls that work stand in for a probe.
    fn needs_probe(&self) -> bool {
        let mut signs = self.0.lock();
        !std::mem::take(&mut signs.answered) || signs.doubted || signs.down.is_some()
    }
}

/// A call to an upstream, in flight.
pub(crate) struct Calling<'a>(&'a Source);

impl Calling<'_> {
    /// A call that goes against what is known has the upstream probed at once.
    pub(crate) fn ended(self, failure: Option<&Failure>) {
        let mut signs = self.0.health.0.lock();
        let is_refusal = |failure: &Failure| failure.detail("status").is_some_and(|status| status.as_u64() < Some(500));
        let is_outage = failure.is_some_and(|failure| crate::pipeline::is_outage(failure) && !is_refusal(failure));
        signs.doubted |= is_outage;
        signs.answered |= failure.is_none();
        if is_outage || (failure.is_none() && (signs.down.is_some() || self.0.current().error.is_some())) {
            self.0.signals.wake.notify_one();
        }
    }
}

impl Drop for Calling<'_> {
    fn drop(&mut self) {
        self.0.health.0.lock().calls -= 1;
    }
}

impl Source {
    pub(crate) fn calling(&self) -> Calling<'_> {
        self.health.0.lock().calls += 1;
        Calling(self)
    }

    /// Finds out now whether an upstream that has listed its tools answers.
    pub async fn probe(&self) {
        let (Kind::Upstream(upstream), None) = (&self.kind, self.trouble()) else { return };
        let in_doubt = {
            let mut signs = self.health.0.lock();
            std::mem::take(&mut signs.doubted) || signs.down.is_some()
        };
        let down = upstream.probe(in_doubt).await.err().map(|failure| failure.about(self));
        let mut signs = self.health.0.lock();
        match (&down, &signs.down) {
            // Many a server does one thing at a time.
            (Some(failure), None) if failure.kind == FailureKind::Timeout && signs.calls > 0 && !in_doubt => return,
            (Some(failure), None) => tracing::warn!("{failure}"),
            (None, Some(_)) => {
                tracing::info!("{self} is back");
                self.signals.list_again();
            }
            _ => {}
        }
        signs.down = down;
    }
}

pub(super) async fn supervise(source: Weak<Source>, signals: Arc<Signals>) {
    let (mut listed, mut last_up, mut delay) = (Instant::now(), Instant::now(), FIRST_RETRY);
    while let Some(source) = source.upgrade() {
        let (began, timing) = (Instant::now(), source.as_upstream().map(|upstream| upstream.timing));
        let is_due = timing.is_some_and(|timing| listed.elapsed() >= timing.list_interval);
        let is_accepted = match source.definitions() {
            Some(definitions) => definitions.are_outdated().await,
            None => false,
        };
        if signals.stale.swap(false, Ordering::Relaxed) || is_accepted || is_due || source.trouble().is_some() {
            source.refresh().await;
            listed = Instant::now();
            if source.current().error.is_some() && !source.lacks_lister() {
                source
                    .as_upstream()
                    .and_then(|upstream| upstream.personal_tokens.as_ref())
                    .inspect(|tokens| tokens.listing_failed());
            }
        }
        if source.health.needs_probe() {
            source.probe().await;
        }
        let pause = if source.status().ready {
            (last_up, delay) = (Instant::now(), FIRST_RETRY);
            timing.map_or(Duration::MAX, |timing| timing.probe_interval.min(timing.list_interval))
        } else {
            let longest = if timing.is_some() && last_up.elapsed() < RESTARTING { EARLY_RETRY } else { LONGEST_RETRY };
            let next = longest.min(delay * 2);
            std::mem::replace(&mut delay, next)
        };
        drop(source);
        drop(tokio::time::timeout(pause, signals.wake.notified()).await);
        tokio::time::sleep_until(began + SHORTEST_PAUSE).await;
    }
}
