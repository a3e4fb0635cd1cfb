//! Doing a step once: it is run and recorded, or recalled.

use std::io;

use sandgate_core::{Failure, FailureKind, Result, Step, StepKind, Write, Written};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::ser::Formatter;
use sha2::{Digest, Sha256};

use super::{Halt, Journal};
use crate::call::Scope;

/// How much of a request is kept for people to read.
const MAX_INPUT: usize = 1000;

/// How many steps may wait to be stored, so that no transaction grows too long.
const MAX_UNSAVED: usize = 500;

/// What a step does, and so what must be stored when.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nature {
    /// Nothing is lost if it is done again.
    Pure,
    /// It may be done again, but is stored at once so that it seldom is.
    Costly,
    /// It reaches the outside, so its intent is stored first. Unless it is repeatable, it is never begun twice.
    Effect { repeatable: bool },
    /// It streams, so its outcome is not all that it gives. It is run again over the steps below it.
    Streaming,
    /// A skill's run. The call above it has its outcome.
    Guest,
}

pub(super) enum Entered<'a> {
    Recalled(&'a Step),
    /// An effect that was begun, and may have happened.
    InDoubt(Step),
    Run(Step),
}

impl Scope {
    /// The step at this scope's path, if there is a journal. With `&()`, any request of its kind stands for it.
    pub(crate) fn begin(&self, kind: StepKind, name: &str, request: &impl Serialize) -> Option<Step> {
        self.journal.as_ref()?;
        let (hash, input) = match digest(name, request) {
            (_, input) if input == "null" => Default::default(),
            known => known,
        };
        Some(Step { hash, input, ..Step::begin(self.path.as_str(), kind, name) })
    }

    /// The step's outcome from the journal, or else from `work`.
    pub(crate) fn record<T: Serialize + DeserializeOwned>(
        &self,
        step: Option<Step>,
        nature: Nature,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        self.record_with(step, nature, work, |_, _| ())
    }

    /// The same, where `note` adds to the step what its outcome shows.
    pub(crate) fn record_with<T: Serialize + DeserializeOwned>(
        &self,
        step: Option<Step>,
        nature: Nature,
        work: impl Future<Output = Result<T>>,
        note: impl FnOnce(&mut Step, &T),
    ) -> impl Future<Output = Result<T>> {
        // Boxed, because steps nest deeply, and each would otherwise hold all that is below it.
        let work = Box::pin(work);
        async move {
            let (Some(journal), Some(step)) = (&self.journal, step) else { return work.await };
            let (mut step, outcome) = match journal.enter(step, nature).await {
                Entered::Recalled(step) => {
                    journal.settle(&step.path);
                    return step.recalled().unwrap_or_else(|| Err(in_doubt(step)));
                }
                Entered::InDoubt(step) => (step.clone(), Err(in_doubt(&step))),
                Entered::Run(step) => {
                    journal.put(step.clone());
                    if matches!(nature, Nature::Effect { .. }) {
                        journal.flush().await;
                    }
                    (step, work.await)
                }
            };
            if journal.waits_within(&step.path) {
                return outcome;
            }
            let outcome = outcome.map_err(|failure| journal.doubting(&step.path, failure));
            if let Ok(value) = &outcome {
                note(&mut step, value);
            }
            let was_opaque = nature == Nature::Guest && journal.is_opaque(&step.path);
            let step = match nature {
                Nature::Guest if !was_opaque => Step { outcome: None, ..step.end(&Ok(())) },
                _ => step.end(&outcome),
            };
            journal.compare(&step).await;
            journal.settle(&step.path);
            journal.put(step);
            let is_due = matches!(nature, Nature::Costly | Nature::Effect { .. }) || (was_opaque && !self.streaming);
            if is_due || journal.state.lock().unsaved.len() >= MAX_UNSAVED {
                journal.flush().await;
            }
            outcome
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
        self.record(step, Nature::Pure, reading).await
    }

    /// Makes a write to the store exactly once. `reply` makes the step's outcome of whether it was made.
    pub(crate) async fn write<T: Serialize + DeserializeOwned>(
        &self,
        step: Option<Step>,
        write: Write<'_>,
        reply: impl Fn(bool) -> T,
    ) -> Result<T> {
        let store = &*self.services.store;
        let (Some(journal), Some(step)) = (&self.journal, step) else {
            return store.write(write, None).await.map(|written| reply(written == Written::Done));
        };
        let step = match journal.enter(step, Nature::Pure).await {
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

    /// Whether an earlier run came to this step, and so has told of it.
    pub(crate) fn was_begun(&self) -> bool {
        self.earlier().is_some()
    }

    /// This step, as an earlier run left it.
    pub(crate) fn earlier(&self) -> Option<&Step> {
        self.journal.as_ref()?.recorded(self.path.as_str())
    }
}

impl Journal {
    pub(super) async fn enter(&self, step: Step, nature: Nature) -> Entered<'_> {
        let earlier = self.recorded(&step.path);
        if let Some(earlier) = earlier.filter(|earlier| (earlier.kind, &earlier.hash) != (step.kind, &step.hash)) {
            match self.halt(Halt::Failed(diverged(&step.path, &describe(earlier), &describe(&step)))).await {}
        }
        if self.rehearsal.is_some() {
            return self.rehearse(step, earlier).await;
        }
        let Some(earlier) = earlier else { return Entered::Run(step) };
        let step = Step { started: earlier.started, ..step };
        match nature {
            Nature::Streaming => Entered::Run(step),
            _ if earlier.outcome.is_some() => Entered::Recalled(earlier),
            Nature::Effect { repeatable: false } => Entered::InDoubt(step),
            _ => Entered::Run(step),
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

/// Writes 1.50 as 1.5. Stored hashes are of numbers in this form, unless it would make two integers alike.
struct PlainNumbers;

impl Formatter for PlainNumbers {
    fn write_number_str<W: ?Sized + io::Write>(&mut self, writer: &mut W, number: &str) -> io::Result<()> {
        match number.parse::<f64>() {
            Ok(float) if float.is_finite() && (number.contains(['.', 'e', 'E']) || number == "-0") => {
                self.write_f64(writer, float)
            }
            _ => writer.write_all(number.as_bytes()),
        }
    }
}

/// A hash of a value's JSON.
pub(crate) fn fingerprint(value: &impl Serialize) -> String {
    digest("", value).0
}

/// The hash of a request, and its start.
fn digest(name: &str, request: &impl Serialize) -> (String, String) {
    struct Tee(Sha256, Vec<u8>);

    impl io::Write for Tee {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1.extend_from_slice(&bytes[..bytes.len().min(MAX_INPUT - self.1.len())]);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut tee = Tee(Sha256::new_with_prefix(name), Vec::with_capacity(MAX_INPUT));
    // Neither the writer nor any request's serializer can fail.
    drop(request.serialize(&mut serde_json::Serializer::with_formatter(&mut tee, PlainNumbers)));
    (hex::encode(&tee.0.finalize()[..16]), String::from_utf8_lossy(&tee.1).into())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_numbers_spelling_does_not_change_a_hash_and_its_value_does() {
        let hash = |json: &str| fingerprint(&serde_json::from_str::<Value>(json).unwrap());
        assert_eq!(hash("[1.50, 1e2, 7]"), fingerprint(&(1.5, 100.0, 7)));
        assert_ne!(hash("25000000000000000001"), hash("25000000000000000002"));
    }
}
