//! Doing a step once: it is run and recorded, or recalled.

use sandgate_core::{Failure, FailureKind, Result, Step, StepKind, Store, Write, Written};
use serde::{Serialize, de::DeserializeOwned};

use super::{Cursor, Halt, Journal, hash::digest, stop::StepError};

/// How many steps may wait to be stored, so that no transaction grows too long.
const MAX_UNSAVED: usize = 500;

/// What a step does, and so what must be stored when.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// Nothing is lost if it is done again.
    Pure,
    /// It may be done again, but is stored at once so that it seldom is.
    Costly,
    /// It reaches the outside, so its intent is stored first. Unless it is repeatable, it is never begun twice.
    Effect { repeatable: bool },
    /// It streams, so its outcome is not all that it gives. It is run again over the steps below it.
    Streaming,
    /// A skill's run. The call above it has its outcome.
    Guest { streams: bool },
}

pub(super) enum Entered<'a> {
    Recalled(&'a Step),
    /// An effect that was begun, and may have happened.
    InDoubt(Step),
    Run(Step),
}

impl Cursor {
    /// The step at this place, if there is a journal. With `&()`, any request of its kind stands for it.
    pub(crate) fn begin(&self, kind: StepKind, name: &str, request: &impl Serialize) -> Option<Step> {
        self.journal.as_ref()?;
        let (hash, input) = match digest(name, request) {
            (_, input) if input == "null" => Default::default(),
            known => known,
        };
        Some(Step { hash, input, ..Step::begin(self.path(), kind, name) })
    }

    /// The step's outcome from the journal, or else from `work`. One that parks stays open, and is run again.
    pub(crate) fn record<T: Serialize + DeserializeOwned, E: StepError>(
        &self,
        step: Option<Step>,
        durability: Durability,
        work: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        self.record_with(step, durability, work, |_, _| ())
    }

    /// The same, where `note` adds to the step what its outcome shows.
    pub(crate) fn record_with<T: Serialize + DeserializeOwned, E: StepError>(
        &self,
        step: Option<Step>,
        durability: Durability,
        work: impl Future<Output = Result<T, E>>,
        note: impl FnOnce(&mut Step, &T),
    ) -> impl Future<Output = Result<T, E>> {
        // Boxed, because steps nest deeply, and each would otherwise hold all that is below it.
        let work = Box::pin(work);
        async move {
            let (Some(journal), Some(step)) = (&self.journal, step) else { return work.await };
            let (mut step, outcome) = match journal.enter(step, durability).await {
                Entered::Recalled(step) => {
                    journal.settle(&step.path);
                    return step.recalled().unwrap_or_else(|| Err(in_doubt(step))).map_err(E::from);
                }
                Entered::InDoubt(step) => (step.clone(), Err(in_doubt(&step))),
                Entered::Run(step) => {
                    journal.put(step.clone());
                    if matches!(durability, Durability::Effect { .. }) {
                        journal.flush().await;
                    }
                    match work.await {
                        Ok(value) => (step, Ok(value)),
                        Err(error) => (step, Err(error.into_failure().map_err(Into::into)?)),
                    }
                }
            };
            let outcome = outcome.map_err(|failure| journal.doubting(&step.path, failure));
            if let Ok(value) = &outcome {
                note(&mut step, value);
            }
            journal.finish(journal.with_outcome(step, durability, &outcome), durability).await;
            outcome.map_err(E::from)
        }
    }

    /// Reads from the store once. A task waits for a store that is down.
    pub(crate) async fn read<T: Serialize + DeserializeOwned, F: Future<Output = Result<T>>>(
        &self,
        step: Option<Step>,
        reading: impl Fn() -> F,
    ) -> Result<T> {
        let reading =
            async { if self.task_id().is_some() { super::persistently(&reading).await } else { reading().await } };
        self.record(step, Durability::Pure, reading).await
    }

    /// Makes a write to the store exactly once. `reply` makes the step's outcome of whether it was made.
    pub(crate) async fn write<T: Serialize + DeserializeOwned>(
        &self,
        step: Option<Step>,
        store: &dyn Store,
        write: Write<'_>,
        reply: impl Fn(bool) -> T,
    ) -> Result<T> {
        let (Some(journal), Some(step)) = (&self.journal, step) else {
            return store.write(write, None).await.map(|written| reply(written == Written::Done));
        };
        let step = match journal.enter(step, Durability::Pure).await {
            Entered::Recalled(step) => return step.recalled().unwrap_or_else(|| Err(in_doubt(step))),
            Entered::InDoubt(step) | Entered::Run(step) => step,
        };
        let done = step.clone().end(&Ok(reply(true)));
        let outcome = match journal.write(store, write, done).await {
            Ok(Written::Done) => return Ok(reply(true)),
            unwritten => unwritten.map(|_| reply(false)),
        };
        journal.put(step.end(&outcome));
        outcome
    }
}

impl Journal {
    pub(super) async fn enter(&self, step: Step, durability: Durability) -> Entered<'_> {
        let earlier = self.recorded(&step.path);
        if let Some(earlier) = earlier.filter(|earlier| (earlier.kind, &earlier.hash) != (step.kind, &step.hash)) {
            match self.halt(Halt::Failed(diverged(&step.path, &describe(earlier), &describe(&step)))).await {}
        }
        if self.dry_run.is_some() {
            return self.enter_dry(step, earlier).await;
        }
        let Some(earlier) = earlier else { return Entered::Run(step) };
        let step = Step { started: earlier.started, ..step };
        match durability {
            Durability::Streaming => Entered::Run(step),
            _ if earlier.outcome.is_some() => Entered::Recalled(earlier),
            Durability::Effect { repeatable: false } => Entered::InDoubt(step),
            _ => Entered::Run(step),
        }
    }

    /// The step as it has ended. A skill's run keeps its outcome only if it could not be run again.
    fn with_outcome<T: Serialize>(&self, step: Step, durability: Durability, outcome: &Result<T>) -> Step {
        match durability {
            Durability::Guest { .. } if !self.is_opaque(&step.path) => Step { outcome: None, ..step.end(&Ok(())) },
            _ => step.end(outcome),
        }
    }

    /// Notes a step that has ended, and stores it if it must not be lost.
    async fn finish(&self, step: Step, durability: Durability) {
        let is_due = match durability {
            Durability::Costly | Durability::Effect { .. } => true,
            Durability::Guest { streams } => !streams && self.is_opaque(&step.path),
            Durability::Pure | Durability::Streaming => false,
        };
        self.compare(&step).await;
        self.settle(&step.path);
        self.put(step);
        if is_due || self.state.lock().unsaved.len() >= MAX_UNSAVED {
            self.flush().await;
        }
    }
}

fn in_doubt(step: &Step) -> Failure {
    FailureKind::OutcomeUnknown.because(format!(
        "the gateway was interrupted during {}, which may have taken effect; find out before you repeat it",
        step.name
    ))
}

pub(super) fn describe(step: &Step) -> String {
    sandgate_core::abridge(&format!("{} {}", step.name, step.input), 300)
}

pub(super) fn diverged(path: &str, recorded: &str, now: &str) -> Failure {
    FailureKind::Failed
        .because(format!("the replay diverged at {path}: the journal has {recorded}, and this run has {now}"))
}
