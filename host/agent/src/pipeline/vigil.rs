//! The watcher that keeps an upstream call's time: progress extends it, and a hold at the upstream suspends it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{Asked, Failure, FailureKind, Outcome, Update, Watcher};
use tokio::time::Instant;

use super::relay::Relay;
use crate::Timing;

pub(super) struct Vigil {
    relay: Arc<Relay>,
    timing: Timing,
    signs: Mutex<Signs>,
}

#[derive(Default)]
struct Signs {
    last_progress: Option<Instant>,
    is_held: bool,
    is_over: bool,
}

impl Vigil {
    pub(super) fn new(relay: Arc<Relay>, timing: Timing) -> Arc<Self> {
        Arc::new(Self { relay, timing, signs: Mutex::default() })
    }

    /// How much longer a call may take that has used up its time, `spent` in all.
    pub(super) fn extension(&self, spent: Duration) -> Duration {
        self.earned().min(self.timing.longest_call.saturating_sub(spent))
    }

    fn earned(&self) -> Duration {
        self.signs.lock().last_progress.map_or(Duration::ZERO, |at| self.timing.call.saturating_sub(at.elapsed()))
    }

    pub(super) fn out_of_time(&self) -> Failure {
        let Timing { call, longest_call, .. } = self.timing;
        let is_held = self.signs.lock().is_held;
        FailureKind::Timeout.because(match (is_held, self.earned().is_zero()) {
            (true, _) => "it held the call for an approver for longer than `approvals.timeout`".into(),
            (_, true) => format!("it did not answer within {call:?} (its `timeout`)"),
            (_, false) => {
                format!("it made progress, but did not end within {:?} (its `max_timeout`)", longest_call.max(call))
            }
        })
    }

    /// When the guard goes, the clocks of the skills above the call run again, whatever the upstream says later.
    pub(super) fn guard(&self) -> impl Drop {
        struct Over<'a>(&'a Vigil);
        impl Drop for Over<'_> {
            fn drop(&mut self) {
                self.0.signs.lock().is_over = true;
                self.0.update(Update::Released);
            }
        }
        Over(self)
    }
}

#[async_trait]
impl Watcher for Vigil {
    fn update(&self, update: Update) {
        let mut signs = self.signs.lock();
        match update {
            // An adapter may say either again and again. The relays count them, so they must come in pairs.
            Update::Held if signs.is_held || signs.is_over => return,
            Update::Released if !signs.is_held => return,
            Update::Held | Update::Released => {
                signs.is_held = update == Update::Held;
                signs.last_progress = Some(Instant::now());
                return self.relay.update(update);
            }
            Update::Progress(_) | Update::Output(_) | Update::Relayed { note: Some(_), .. } => {
                signs.last_progress = Some(Instant::now());
            }
            _ => {}
        }
        drop(signs);
        self.relay.update(update);
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        self.relay.wait_for(asked).await
    }
}
