//! What is stored of a conversation with a model.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Turn;

/// The part of a conversation that a prompt is made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// How it has been made to fit.
    pub compaction: Compaction,
    /// What stands for the turns before [`Compaction::start`].
    pub summary: Option<Summary>,
    /// The turns from there on, oldest first. Tools' results begin at [`Compaction::detailed`].
    pub turns: Vec<StoredTurn>,
}

/// A turn in the store.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredTurn {
    /// A later turn has a higher one.
    pub number: i64,
    /// The task that added it. The turns of two tasks are mixed if one has waited while the other ran.
    pub task: Option<String>,
    /// When it was added.
    pub added: DateTime<Utc>,
    /// The turn.
    pub turn: Turn,
}

/// What has left a conversation's prompt. It changes seldom, so that prompts begin alike. This form is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    /// The number of the first turn that is not summarised.
    pub start: i64,
    /// The number of the first turn that is shown with its tool calls.
    pub detailed: i64,
    /// The tools that were found or called in what has left, the latest first.
    pub tools: Vec<String>,
    /// The numbers of the messages that have no answer because the provider refuses their last turn.
    pub refused: Vec<i64>,
    /// The tasks that were summarised before they had an answer, each with the number of its last turn then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<(String, i64)>,
    /// What the model has been seen to take, where that is less than the config says.
    pub budget: Option<LearnedBudget>,
}

/// The size of prompt that a provider took after it had refused a larger one. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LearnedBudget {
    /// It holds while this is the agent's model,
    pub model: String,
    /// and the config gives it this budget.
    pub configured: usize,
    /// The budget that holds in its place.
    pub tokens: usize,
}

/// A model's account of the turns that no longer fit. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Its text.
    pub text: String,
    /// When the oldest of those turns was added. The summary is forgotten when that turn would be.
    pub since: DateTime<Utc>,
    /// How many they are.
    pub turns: usize,
}
