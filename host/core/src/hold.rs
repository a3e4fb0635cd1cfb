//! Calls that wait for an approver, and what became of them. These forms are stored.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Held, Task, ToolId};

/// A call that waits for an approver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// What a decision names it by.
    pub id: String,
    /// When it is denied, if nobody has decided.
    pub expires: DateTime<Utc>,
    /// The call.
    pub call: Held,
}

/// A hold that is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastHold {
    /// The hold as an approver saw it, with large arguments abridged.
    pub hold: Hold,
    /// When it began.
    pub since: DateTime<Utc>,
    /// When it ended.
    pub until: DateTime<Utc>,
    /// How.
    pub ending: Ending,
}

/// The ways in which a hold ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the cases are what their names say")]
pub enum Ending {
    Approved,
    Rejected,
    Expired,
    Canceled,
}

/// An approver's decision, as its task keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are what their names say")]
pub struct Ruling {
    pub tool: ToolId,
    pub approved: bool,
    pub by: String,
    pub reason: Option<String>,
    pub at: DateTime<Utc>,
    /// The id of its hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

/// The start or the end of a hold.
#[derive(Clone, Copy)]
pub struct HoldEvent<'a> {
    /// The hold.
    pub hold: &'a Hold,
    /// When it happened.
    pub at: DateTime<Utc>,
    /// None for its start.
    pub ending: Option<Ending>,
    /// The decision that ended it.
    pub ruling: Option<&'a Ruling>,
}

impl Ending {
    /// Its name, as it is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Canceled => "canceled",
        }
    }
}

impl Task {
    /// All that has happened to its holds, in order. The list only grows.
    pub fn hold_events(&self) -> impl DoubleEndedIterator<Item = HoldEvent<'_>> {
        let start = |hold, at| HoldEvent { hold, at, ending: None, ruling: None };
        let past = self.control.past_holds.iter().flat_map(move |PastHold { hold, since, until, ending }| {
            let ruling = self.control.rulings.iter().find(|ruling| ruling.call.as_ref() == Some(&hold.id));
            [start(hold, *since), HoldEvent { hold, at: *until, ending: Some(*ending), ruling }]
        });
        past.chain(self.control.hold().map(|hold| start(hold, self.status.at)))
    }
}
