//! The one error that crosses every boundary.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Consent, Content, Object};

/// A result whose error is a [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// How a call ended.
pub type Outcome = Result<Content>;

/// Something that went wrong, in a form that a guest, a model and a peer may all see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What a program acts on.
    pub kind: FailureKind,
    /// A sentence that a person or a model can act on.
    pub message: String,
    /// Details, such as `retryAfter`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Box<Object>>,
    /// Whether the effect happened, where the host knows better than the kind says.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_effect: Option<Effect>,
    /// What the host itself acts on. No guest and no peer can write it, as they can `extra`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
}

/// Whether what failed has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Nothing was done, so it is safe to try again.
    No,
    /// It may have, in whole or in part.
    Perhaps,
    /// It has, and only its result is lost.
    Yes,
}

/// The causes of a [`Failure`] that some part of the host treats in its own way. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A plugin has made as many calls as its limit allows.
    CallLimit,
    /// A pool has nothing more for the caller just now.
    Overload,
    /// A plugin lacks a grant.
    MissingGrant {
        /// The plugin.
        plugin: String,
        /// The line of config that would give it.
        line: String,
    },
    /// A request was for this origin, which is not granted.
    UngrantedOrigin(String),
    /// A request was for a granted name, whose address is private.
    PrivateAddress,
    /// The policy of this name said no.
    Policy(String),
    /// An approver said no.
    Rejected {
        /// Who did.
        approver: String,
    },
    /// The request is wrong only because of where its task stands.
    Conflict,
    /// The same, where that task has ended.
    TaskEnded,
    /// An upstream's tools are gone, and not just out of reach.
    ToolsGone,
    /// An upstream's protocol error, which a client of the same protocol gets as one.
    ProtocolError,
    /// A model's stream ended before its answer did.
    CutOff,
    /// A prompt is more than its model can read.
    PromptTooLong,
    /// A provider has refused a prompt for what it holds, and has not said which part.
    PromptRefused,
    /// A model's turn came out broken, as the next try may not.
    BrokenTurn,
    /// The caller has no tokens of their own for a service.
    NoConsent(Consent),
    /// A service does not accept the login that all callers share, or there is none.
    NoLogin,
    /// An upstream lists its tools only for a person, and nobody has an account there.
    NoLister,
    /// A stateless upstream needs input. A stateless client gets this result of it as its own.
    Round(Value),
}

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The request is wrong.
    Invalid,
    /// A grant, a policy or a person said no.
    Denied,
    /// There is no such thing, for this caller.
    NotFound,
    /// It could not be reached, and nothing was done.
    Unavailable,
    /// It took too long.
    Timeout,
    /// A limit other than time was reached.
    OverLimit,
    /// It was called off.
    Canceled,
    /// It needs an answer, and nobody can be asked.
    InputRequired,
    /// It may have taken effect.
    OutcomeUnknown,
    /// It ran, and reported an error.
    Failed,
}

impl FailureKind {
    /// Its name on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::NotFound => "not-found",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::OverLimit => "over-limit",
            Self::Canceled => "canceled",
            Self::InputRequired => "input-required",
            Self::OutcomeUnknown => "outcome-unknown",
            Self::Failed => "failed",
        }
    }

    /// What this kind says of the effect.
    pub fn effect(self) -> Effect {
        match self {
            Self::Invalid | Self::Denied | Self::NotFound | Self::Unavailable => Effect::No,
            Self::Timeout
            | Self::OverLimit
            | Self::Canceled
            | Self::InputRequired
            | Self::OutcomeUnknown
            | Self::Failed => Effect::Perhaps,
        }
    }

    /// A failure of this kind.
    pub fn because(self, message: impl Display) -> Failure {
        Failure { kind: self, message: message.to_string(), extra: None, known_effect: None, cause: None }
    }
}

impl Failure {
    /// The detail that marks a refusal for overload or quota, with the seconds to wait.
    pub const RETRY_AFTER: &str = "retryAfter";

    /// The one that another library's error is, or comes from.
    pub fn behind<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        std::iter::successors(Some(error), |error| error.source()).find_map(|error| error.downcast_ref())
    }

    /// Whether the effect happened.
    pub fn effect(&self) -> Effect {
        self.known_effect.unwrap_or(self.kind.effect())
    }

    /// Says whether it did.
    #[must_use]
    pub fn with_effect(self, effect: Effect) -> Self {
        Self { known_effect: Some(effect), ..self }
    }

    /// Its cause, if the host has given it one.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }

    /// Gives it one.
    #[must_use]
    pub fn caused_by(self, cause: Cause) -> Self {
        Self { cause: Some(Box::new(cause)), ..self }
    }

    /// Says whose failure it is: `subject: message`.
    #[must_use]
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Adds a detail.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extra.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// The seconds of [`Failure::RETRY_AFTER`].
    pub fn retry_after(&self) -> Option<u64> {
        self.detail(Self::RETRY_AFTER)?.as_u64()
    }

    /// One detail.
    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.extra.as_ref()?.get(key)
    }
}
