//! Waiting for a person.
//!
//! A step that has to wait notes that in the journal, and fails. Each step above it sees the note and gives up too,
//! once its other calls have ended, and none of them is recorded as ended. The runner then parks the task.

use sandgate_core::{Content, Failure, FailureKind, Held, Outcome, Question, Result, Step, StepKind};

use super::{Journal, Nature, is_within};
use crate::call::Scope;

/// What a person is asked.
#[derive(Clone)]
pub(crate) enum Asked {
    Question(Question),
    Approval(Held),
}

/// A step that waits.
#[derive(Clone)]
pub(crate) struct Wait {
    pub(crate) step: Step,
    pub(crate) asked: Asked,
    /// The upstream, and its task whose question this is.
    pub(crate) upstream_task: Option<(String, String)>,
}

/// What a step gives up with. It is never shown.
pub(crate) fn parked() -> Failure {
    FailureKind::InputRequired.because("the task waits for a person")
}

impl Asked {
    pub(crate) fn subject(&self) -> (StepKind, &str) {
        match self {
            Self::Question(question) => (StepKind::Question, &question.from),
            Self::Approval(call) => (StepKind::Approval, call.tool.as_str()),
        }
    }
}

impl Scope {
    /// The caller's answer, or the approver's name. Where the call cannot be parked, the watcher is asked.
    pub(crate) async fn wait(&self, asked: Asked, upstream_task: Option<(String, String)>) -> Outcome {
        let (kind, name) = asked.subject();
        let step = match &asked {
            Asked::Question(question) => self.begin(kind, name, &question.content.to_text()),
            Asked::Approval(call) => self.begin(kind, name, &call.arguments),
        };
        let journal = self.journal.as_ref().filter(|journal| {
            let is_for_a_task = kind == StepKind::Approval || journal.parks_questions();
            self.may_park && is_for_a_task && journal.obstacle(self.path.as_str()).is_none()
        });
        let waiting = async {
            match (journal.zip(step.clone()), asked) {
                (Some((journal, step)), asked) => {
                    journal.state.lock().waits.push(Wait { step, asked, upstream_task });
                    Err(parked())
                }
                (None, Asked::Question(question)) => self.watcher.ask(question).await,
                (None, Asked::Approval(call)) => self.watcher.approve(call).await.map(|()| Content::default()),
            }
        };
        self.record(step.clone(), Nature::Pure, waiting).await
    }

    /// Whether this step, or one below it, waits.
    pub(crate) fn is_parked(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.waits_within(self.path.as_str()))
    }

    /// For a step that would otherwise go on after a failure below it.
    pub(crate) fn unless_parked(&self) -> Result<()> {
        if self.is_parked() { Err(parked()) } else { Ok(()) }
    }

    /// How an approver turned this call down, in whatever form it was then.
    pub(crate) fn rejection(&self) -> Option<Failure> {
        let mut approvals = self.journal.as_ref()?.starting_with(format!("{}/approval@", self.path.as_str()));
        approvals.find_map(|step| step.outcome.clone()?.err())
    }
}

impl Journal {
    /// Whether its caller is asked by way of a task.
    pub(crate) fn parks_questions(&self) -> bool {
        self.defers || self.sink.get().is_some()
    }

    pub(super) fn waits_within(&self, path: &str) -> bool {
        self.state.lock().waits.iter().any(|wait| is_within(&wait.step.path, path))
    }

    /// For a task that fails all the same.
    pub(crate) fn forget_waits(&self) {
        self.state.lock().waits.clear();
    }

    /// What the task waits for, in the order that it was called for.
    pub(crate) fn waits(&self) -> Vec<Wait> {
        let mut waits = self.state.lock().waits.clone();
        waits.sort_by_cached_key(|wait| {
            wait.step.path.split('/').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>()
        });
        waits
    }
}
