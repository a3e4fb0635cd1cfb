//! What a task's journal holds. These forms are stored, so a field may be added with a default but never renamed.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Failure, Result};

/// One node of a task's call tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Its place in the tree, such as `/0/run/2`.
    pub path: String,
    /// What sort of step it is.
    pub kind: StepKind,
    /// The tool, plugin, function or model.
    pub name: String,
    /// A hash of its request. A replay that makes another request here has diverged.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// The start of its request, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub input: String,
    /// When it began, in microseconds since 1970.
    pub started: i64,
    /// When it ended. An effect that has no end may or may not have happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<i64>,
    /// What a replay gets in its place. A step that ended without one is run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Result<Box<RawValue>>>,
    /// Whether it is a request to the outside that is known to change nothing there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_reads: bool,
    /// The component that ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The tokens of a model's turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The sorts of [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    /// A call through the pipeline.
    Call,
    /// A policy's verdict on it.
    Policy,
    /// A policy's review of its outcome.
    Review,
    /// One run of a skill or a translator.
    Skill,
    /// A guest's request of the host.
    Host,
    /// A request to an upstream.
    Upstream,
    /// A model's turn.
    Model,
    /// A question for the caller.
    Question,
    /// A call that waits for an approver.
    Approval,
    /// A read or a write of the conversation.
    Store,
    /// What a guest read of clocks and random numbers, and what it logged, between two of its requests.
    Ambient,
    /// The step above it did something that no journal can hold, so it cannot be resumed.
    Opaque,
    /// The labels of all that the task has read.
    Labels,
}

/// Tokens that a model read and wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// All that it read.
    pub input: u64,
    /// All that it wrote, with its reasoning.
    pub output: u64,
    /// The part of `input` that came from the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What a task waits for from a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suspension {
    /// The step whose outcome the reply becomes.
    pub step: Step,
    /// When the wait ends by itself.
    pub until: DateTime<Utc>,
    /// The step's outcome in that case.
    pub lapse: Failure,

    /// Upstream agents' tasks that wait with it, as upstream and task id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstream_tasks: Vec<(String, String)>,
}

impl Step {
    /// A step that begins now.
    pub fn begin(path: impl Into<String>, kind: StepKind, name: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            kind,
            name: name.into(),
            hash: String::new(),
            input: String::new(),
            started: Utc::now().timestamp_micros(),
            ended: None,
            outcome: None,
            only_reads: false,
            digest: None,
            usage: None,
        }
    }

    /// The step, ended now with this outcome.
    #[must_use]
    pub fn end<T: Serialize>(self, outcome: &Result<T>) -> Self {
        let unwritable = |error| crate::FailureKind::Failed.because(error);
        let outcome = outcome.as_ref().map_err(Failure::clone);
        let outcome = outcome.and_then(|value| serde_json::value::to_raw_value(value).map_err(unwritable));
        Self { ended: Some(Utc::now().timestamp_micros()), outcome: Some(outcome), ..self }
    }

    /// Its outcome, if it has one.
    pub fn recalled<T: serde::de::DeserializeOwned>(&self) -> Option<Result<T>> {
        let unreadable = |error| crate::FailureKind::Failed.because(format!("the journal is damaged: {error}"));
        let outcome = self.outcome.as_ref()?.as_ref().map_err(Failure::clone);
        Some(outcome.and_then(|value| serde_json::from_str(value.get()).map_err(unreadable)))
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cached = self.cached.saturating_add(more.cached);
    }
}
