//! A call that has begun an effect may fail in any way, but not as if nothing was done.

use sandgate_core::{Effect, Failure, FailureKind, Step, StepKind};

use super::Journal;

impl Journal {
    /// Notes that the step above has this one's outcome, and so knows of all that was done below it.
    pub(super) fn settle(&self, path: &str) {
        if self.recorded.contains_key(path) {
            self.state.lock().settled.insert(path.into());
        }
    }

    /// The failure of the step at `path`, given the effects that an earlier run began below it.
    pub(crate) fn doubting(&self, path: &str, failure: Failure) -> Failure {
        let state = self.state.lock();
        let is_untold = |effect: &Step| {
            let is_child = self.above(&effect.path).next().is_some_and(|above| above.path == path);
            let mut lineage = std::iter::once(effect).chain(self.above(&effect.path));
            (is_child && effect.ended.is_none()) || !lineage.any(|step| state.settled.contains(&step.path))
        };
        let is_harmless = failure.kind.effect() == Effect::No;
        if is_harmless && self.starting_with(format!("{path}/")).any(|step| is_effect(step) && is_untold(step)) {
            return interrupted(&failure);
        }
        failure
    }

    /// The failure of a call that is given up before it became a task.
    pub(crate) fn abandoning(&self, failure: Failure) -> Failure {
        if self.unsaved().iter().any(|step| is_effect(step)) { interrupted(&failure) } else { failure }
    }
}

pub(super) fn is_effect(step: &Step) -> bool {
    step.kind == StepKind::Upstream || (step.kind == StepKind::Host && step.name == "http.send")
}

fn interrupted(failure: &Failure) -> Failure {
    FailureKind::OutcomeUnknown.because(format!("the call was interrupted, may have taken effect, and now: {failure}"))
}
