//! Who called what on which day, and what came of it. No argument and no message is kept.

use async_trait::async_trait;
use chrono::NaiveDate;

use crate::{Result, Usage};

/// The counts of calls and of models' turns.
#[async_trait]
pub trait UsageStore: Send + Sync {
    /// Adds to the counts, unless this writer has already added this batch or a later one.
    async fn add_usage(&self, writer: &str, batch: i64, counts: &[(UsageKey, Tally)]) -> Result<()>;

    /// The sums, by day if the query groups by that first, and otherwise the busiest first.
    async fn usage(&self, query: &UsageQuery) -> Result<Vec<UsageRow>>;

    /// Deletes the counts of earlier days.
    async fn prune_usage(&self, before: NaiveDate) -> Result<()>;
}

/// What is counted together. It has a tool or a model, and what it lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct UsageKey {
    /// In UTC.
    pub day: NaiveDate,
    /// The caller's id.
    pub caller: String,
    /// Its [display name](crate::SignIn::display_name), of which the store keeps only the latest.
    pub display_name: Option<String>,
    /// The tool's id.
    pub tool: String,
    /// `provider:model`.
    pub model: String,
    /// Why it failed, in the gateway's own words.
    pub failure: String,
}

/// The counts of one key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// Calls, or turns.
    pub count: u64,
    /// Their time in all.
    pub micros: u64,
    /// The turns' tokens.
    pub tokens: Usage,
}

/// A part of the key that counts can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the cases are the key's fields")]
pub enum Dimension {
    Caller,
    Tool,
    Model,
    Day,
    Failure,
}

/// Which counts to add up, and how.
#[derive(Clone, Debug, Default)]
pub struct UsageQuery {
    /// The first day.
    pub since: NaiveDate,
    /// The last day.
    pub until: NaiveDate,
    /// Only this caller's.
    pub caller: Option<String>,
    /// Only this tool's.
    pub tool: Option<String>,
    /// Only this model's.
    pub model: Option<String>,
    /// What each row is for. With none, there is one row.
    pub by: Vec<Dimension>,
    /// The most rows.
    pub limit: usize,
}

/// The sums of one group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageRow {
    /// Its value of each [`UsageQuery::by`].
    pub group: Vec<Option<String>>,
    /// Calls of tools.
    pub calls: u64,
    /// Requests to models.
    pub turns: u64,
    /// Those of both that failed.
    pub failures: u64,
    /// The time of both.
    pub micros: u64,
    /// The turns' tokens.
    pub tokens: Usage,
}

impl Dimension {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Caller, Self::Tool, Self::Model, Self::Day, Self::Failure];

    /// Its name, as it is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Caller => "caller",
            Self::Tool => "tool",
            Self::Model => "model",
            Self::Day => "day",
            Self::Failure => "failure",
        }
    }
}
