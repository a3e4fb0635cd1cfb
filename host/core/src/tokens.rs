//! The OAuth tokens with which the gateway reaches a service, as itself or as its caller.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Caller, Cause, Effect, Failure, FailureKind, Result};

/// Where one service's tokens come from. MCP, A2A and REST upstreams and plugins' secrets all ask one of these.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Whether each person has tokens of their own.
    fn is_personal(&self) -> bool;

    /// The token for a request of this caller. With none, the request goes without.
    async fn token(&self, caller: &Caller) -> Result<Option<String>>;

    /// The service has refused this token, with this `WWW-Authenticate`. Says whether there is now another to try.
    async fn renew(&self, caller: &Caller, refused: Option<&str>, challenge: &str) -> Result<bool>;

    /// What a person must do about a refusal that stands. With none, the service's own answer says enough.
    fn remedy(&self, caller: &Caller, challenge: &str) -> Option<Failure>;

    /// The service's tools could not be listed. If that was tried with a person's token, the next try has another's.
    fn listing_failed(&self) {}
}

/// Knows which consents people have given.
#[async_trait]
pub trait Consents: Send + Sync {
    /// Whether its person has given it since it was found missing.
    async fn is_given(&self, consent: &Consent) -> Result<bool>;
}

/// An account that a person must connect, before a call can be made in their name. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    /// The account's name.
    pub account: String,
    /// Whose tokens are missing, as their source knows the person.
    pub holder: String,
    /// Where the person connects it. With none, it takes a request with a new token, or the command line.
    pub url: Option<String>,
    /// What to tell the person.
    pub advice: String,
    /// When it was found missing.
    pub at: DateTime<Utc>,
}

impl Consent {
    /// The failure of a request that was not made, or was turned away, for lack of it.
    pub fn missing(self) -> Failure {
        let failure = FailureKind::InputRequired.because(&self.advice).with_effect(Effect::No);
        failure.caused_by(Cause::NoConsent(self))
    }
}
