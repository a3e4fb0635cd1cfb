//! The time that a run has lost to a slow or absent store, which counts against no call's limit.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A quicker write is part of a call's ordinary work.
const SLOW: Duration = Duration::from_millis(250);

/// The time of the slow writes that have ended, and when the one under way began. There is one at a time.
#[derive(Default)]
pub(super) struct Stalls(Mutex<(Duration, Option<Instant>)>);

/// A write, until it is dropped.
pub(super) struct Writing<'a>(&'a Stalls);

impl Stalls {
    pub(super) fn time(&self) -> Writing<'_> {
        self.0.lock().1 = Some(Instant::now());
        Writing(self)
    }

    pub(super) fn total(&self) -> Duration {
        let (ended, since) = *self.0.lock();
        ended + since.map(|since| since.elapsed()).filter(|lasted| *lasted > SLOW).unwrap_or_default()
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        let total = self.0.total();
        *self.0.0.lock() = (total, None);
    }
}
