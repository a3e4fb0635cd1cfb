//! Tasks, and what happens to them.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    Consent, Content, ConversationId, Envelope, Failure, FailureKind, Hold, LabelSet, Object, Part, PastHold, Progress,
    Result, Ruling, Usage,
};

/// The most bytes of an id that a peer chooses.
pub const MAX_ID: usize = 256;

/// A peer's text, if it is fit for a header or a log. `what` names it in the failure.
pub fn require_label<'a>(text: Option<&'a str>, what: &str, most: usize) -> Result<&'a str> {
    text.filter(|text| text.len() <= most && !text.contains(char::is_control)).ok_or_else(|| {
        FailureKind::Invalid.because(format!("{what} must be text of at most {most} bytes, on one line"))
    })
}

/// An id that nobody can guess.
pub fn new_id() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

/// An id for a task or a context, with 74 random bits. Later ones sort later, so a store's indexes grow at their end.
pub fn new_ordered_id() -> String {
    let (millis, mut random) = (Utc::now().timestamp_millis().try_into().unwrap_or_default(), [0; 10]);
    rand::fill(&mut random);
    uuid::Builder::from_unix_timestamp_millis(millis, &random).into_uuid().to_string()
}

/// The work that one message started.
///
/// Its serialized form is stored, so any change but a new field with a default needs a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Its id.
    pub id: String,
    /// The conversation that it is part of.
    pub context_id: String,
    /// The agent that runs it.
    pub agent: String,
    /// The caller that it belongs to.
    pub owner: String,
    /// When it was made.
    pub created: DateTime<Utc>,
    /// Where it stands.
    pub status: Status,
    /// The answer so far.
    pub answer: Content,
    /// The caller's messages, and the questions put to the caller.
    pub history: Vec<Message>,
    /// What only the host writes.
    #[serde(default, skip_serializing_if = "Control::is_empty")]
    pub control: Control,
}

/// A task's dealings with people and models.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Control {
    /// What it waits for now.
    pub wait: Option<Wait>,
    /// How many calls it has held, however each ended.
    pub holds: u32,
    /// What approvers have said of them.
    pub rulings: Vec<Ruling>,
    /// Those that it no longer holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub past_holds: Vec<PastHold>,
    /// What the same request finds it by, once it has waited for an approver or for consent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_key: Option<String>,
    /// Who gave each answer that its owner did not, by the id of that message.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub answered_by: BTreeMap<String, String>,
    /// The caller that canceled it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canceled_by: Option<String>,
    /// Its models' tokens.
    pub usage: Usage,
    /// Those of what it had read when its status last changed.
    #[serde(skip_serializing_if = "LabelSet::is_empty")]
    pub labels: LabelSet,
}

/// What a task waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    /// Its caller's answer to the message of its status.
    Question {
        /// The upstream's own requests that the message stands for.
        requests: Option<Object>,
    },
    /// An approver.
    Approval(Box<Hold>),
    /// Its caller's own account upstream.
    Consent(Box<Consent>),
}

impl Control {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The call that waits for an approver.
    pub fn hold(&self) -> Option<&Hold> {
        match &self.wait {
            Some(Wait::Approval(hold)) => Some(hold),
            _ => None,
        }
    }

    /// The account that it waits for.
    pub fn consent(&self) -> Option<&Consent> {
        match &self.wait {
            Some(Wait::Consent(consent)) => Some(consent),
            _ => None,
        }
    }

    /// Whether it waits for something that its client cannot give: an approver, or consent in a browser.
    pub fn waits_elsewhere(&self) -> bool {
        matches!(self.wait, Some(Wait::Approval(_) | Wait::Consent(_)))
    }
}

/// Where a task stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Its state.
    pub state: TaskState,
    /// The question, or the reason for a failure.
    pub message: Option<Message>,
    /// Since when.
    pub at: DateTime<Utc>,
}

/// The states of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskState {
    /// Stored, and waiting for its turn in its context.
    Submitted,
    /// Running, or held for an approver.
    Working,
    /// Waiting for its caller's answer.
    InputRequired,
    /// Waiting for its caller's credentials.
    AuthRequired,
    /// Done.
    Completed,
    /// Called off.
    Canceled,
    /// Ended by an error.
    Failed,
    /// Refused by the agent.
    Rejected,
}

/// One message in a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Its id.
    pub id: String,
    /// Who wrote it.
    pub role: Role,
    /// What it says. Each copy of its task shares that.
    pub content: Arc<Content>,
}

/// Who wrote a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The caller.
    User,
    /// The agent.
    Agent,
}

/// Something that happened to a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Its status changed.
    Status {
        /// The new status.
        status: Status,
        /// The task's [`Control`] with it.
        control: Box<Control>,
    },
    /// It took a step, which only those who follow it now hear of.
    Progress(Progress),
    /// More of the answer came.
    Output {
        /// The new parts, and metadata for the whole answer.
        chunk: Content,
        /// Whether they continue the answer so far, or replace it.
        append: bool,
        /// Whether the answer is now whole.
        last: bool,
    },
}

impl Task {
    /// A task that works on its first message.
    pub fn new(id: String, ConversationId { agent, owner, id: context_id }: ConversationId, message: Message) -> Self {
        let status = Status::now(TaskState::Working, None);
        let (answer, control) = Default::default();
        Self { id, context_id, agent, owner, created: status.at, status, answer, history: vec![message], control }
    }

    /// The conversation that it is part of.
    pub fn conversation(&self) -> ConversationId {
        ConversationId { agent: self.agent.clone(), owner: self.owner.clone(), id: self.context_id.clone() }
    }

    /// Whether a blocking request returns here: the task has ended, or waits for a person.
    pub fn is_at_rest(&self) -> bool {
        self.status.state.is_at_rest() || self.is_held()
    }

    /// Whether a call waits for an approver.
    pub fn is_held(&self) -> bool {
        self.control.hold().is_some()
    }

    /// The task as an approver sees it: its held call has the arguments that it would run with.
    #[must_use]
    pub fn for_approver(mut self) -> Self {
        if let Some(Wait::Approval(hold)) = &mut self.control.wait {
            hold.call.sent = None;
        }
        self
    }

    /// Brings the task up to date. A terminal state is final, so this returns false, and does nothing, after one.
    pub fn apply(&mut self, event: &Event) -> bool {
        if self.status.state.is_terminal() {
            return false;
        }
        match event {
            Event::Status { status, control } => {
                self.status = status.clone();
                self.control = Control::clone(control);
            }
            Event::Progress(_) => {}
            Event::Output { chunk, append, .. } => {
                if !append {
                    self.answer = Content::default();
                }
                self.answer.extend(chunk.clone());
            }
        }
        true
    }
}

impl Status {
    /// A status that begins now.
    pub fn now(state: TaskState, content: Option<Content>) -> Self {
        let message = content.map(|content| Message { id: new_id(), role: Role::Agent, content: content.into() });
        Self { state, message, at: Utc::now() }
    }

    /// A failed status: the sentence, and a data part with the kind.
    pub fn failed(failure: &Failure) -> Self {
        let mut details = failure.extra.as_deref().cloned().unwrap_or_default();
        details.insert("kind".into(), failure.kind.as_str().into());
        let mut content = Content::from(vec![Part::Text(failure.message.clone()), Part::Data(details.into())]);
        if let Some(cause) = failure.cause() {
            content = content.enveloped(Envelope::Cause(cause.clone()));
        }
        Self::now(TaskState::Failed, Some(content))
    }

    /// Why a task with this status has no answer.
    pub fn failure(&self) -> Failure {
        let details = self.message.as_ref().and_then(|message| message.content.first_data());
        let kind = details.and_then(|details| FailureKind::deserialize(&details["kind"]).ok());
        let kind =
            kind.unwrap_or(if self.state == TaskState::Canceled { FailureKind::Canceled } else { FailureKind::Failed });
        let mut failure = match self.text() {
            text if text.is_empty() => kind.because(format!("the task is {}", self.state.as_str())),
            text => kind.because(text),
        };
        if let Some(Envelope::Cause(cause)) =
            self.message.as_ref().and_then(|message| message.content.envelope.as_deref())
        {
            failure = failure.caused_by(cause.clone());
        }
        let details =
            details.and_then(serde_json::Value::as_object).into_iter().flatten().filter(|(key, _)| *key != "kind");
        details.fold(failure, |failure, (key, value)| failure.with(key, value.clone()))
    }

    /// The text of its message.
    pub fn text(&self) -> String {
        self.message.as_ref().map(|message| message.content.only_text()).unwrap_or_default()
    }
}

impl TaskState {
    /// Whether nothing more happens unless the caller acts: it is terminal, or interrupted.
    pub fn is_at_rest(self) -> bool {
        self.is_terminal() || self.is_interrupted()
    }

    /// Every state.
    pub const ALL: [Self; 8] = [
        Self::Submitted,
        Self::Working,
        Self::InputRequired,
        Self::AuthRequired,
        Self::Completed,
        Self::Canceled,
        Self::Failed,
        Self::Rejected,
    ];

    /// Whether the task has ended.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Canceled | Self::Failed | Self::Rejected)
    }

    /// Whether the task waits for its caller.
    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    /// Its name, as it is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::InputRequired => "input-required",
            Self::AuthRequired => "auth-required",
            Self::Completed => "completed",
            Self::Canceled => "canceled",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
        }
    }
}
