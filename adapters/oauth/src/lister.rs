//! Whose token lists the tools of a service at which each person has their own.

use std::sync::atomic::{AtomicUsize, Ordering};

use sandgate_core::{Cause, Failure, FailureKind};

/// The gateway first asks with no token. Each refusal moves it on to the next person who has one.
#[derive(Default)]
pub(crate) struct Lister {
    refusals: AtomicUsize,
}

impl Lister {
    pub(crate) fn needs_token(&self) -> bool {
        self.refusals.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn was_refused(&self) {
        self.refusals.fetch_add(1, Ordering::Relaxed);
    }

    /// Any other failure may be of that one person's account.
    pub(crate) fn pass_on(&self) {
        if self.needs_token() {
            self.was_refused();
        }
    }

    /// The candidates, with the one whose turn it is first.
    pub(crate) fn in_turn(&self, mut candidates: Vec<String>) -> Vec<String> {
        let turn = self.refusals.load(Ordering::Relaxed).checked_rem(candidates.len());
        candidates.rotate_left(turn.unwrap_or_default());
        candidates
    }

    /// The failure of a list for which nobody's token has worked.
    pub(crate) fn nobody(&self, advice: &str) -> Failure {
        self.was_refused();
        let reason = format!("it lists its tools only for a person, and nobody has a token that it takes; {advice}");
        FailureKind::Unavailable.because(reason).caused_by(Cause::NoLister)
    }
}
