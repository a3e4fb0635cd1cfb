//! What went wrong on a connection, as a sentence and the details that say what to try next.

use std::{error::Error, fmt::Display, sync::atomic::Ordering, time::Duration};

use reqwest::{Response, header::WWW_AUTHENTICATE};
use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use sandgate_core::{Cause, Failure, FailureKind, abridge, lenient};
use sandgate_net::{MAX_REPLY, read_body, shown};
use serde_json::{Value, json};
use url::Url;

use super::Connection;
use crate::{client::frames::Ending, content::as_rpc_error};

/// The detail that marks a server which is there, and refused the handshake.
pub(crate) const REFUSED: &str = "refusedHandshake";

/// The detail with the `WWW-Authenticate` of a request that was turned away, and so did nothing.
pub(crate) const CHALLENGE: &str = "challenge";

/// The detail that marks a request to a session that the server has forgotten.
pub(crate) const EXPIRED: &str = "sessionExpired";

/// The detail that marks a request in a session that was refused by its HTTP status.
pub(crate) const TURNED_AWAY: &str = "turnedAway";

/// What there is to say about a transport that fails.
#[derive(Clone)]
pub(crate) enum FarEnd {
    Frames(Ending),
    Http(Url),
}

impl Connection {
    pub(super) async fn failure(&self, error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) => rpc_failure(&json!(error)),
            ServiceError::TransportSend(error) => self.far_end.transport_failure(&error).await,
            error => FailureKind::OutcomeUnknown
                .because(self.far_end.ending().await.unwrap_or_else(|| format!("the connection broke: {error}"))),
        }
    }

    /// Takes the connection out of use if the failure calls for that, and takes secrets out of the failure.
    pub(super) fn heed(&self, failure: Failure) -> Failure {
        // The next token may be another user's, whose session this is not.
        let lacks_login = matches!(failure.cause(), Some(Cause::NoConsent(_) | Cause::NoLister));
        if lacks_login || failure.detail(CHALLENGE).or(failure.detail(EXPIRED)).is_some() {
            self.retired.store(true, Ordering::Relaxed);
        }
        self.tap.redactor.failure(failure)
    }
}

impl FarEnd {
    pub(super) async fn ending(&self) -> Option<String> {
        let Self::Frames(ending) = self else { return None };
        tokio::time::timeout(Duration::from_secs(3), ending.wait()).await.ok().cloned()
    }

    pub(super) async fn handshake_failure(&self, error: ClientInitializeError) -> Failure {
        let refused = |reason: String| FailureKind::Unavailable.because(abridge(&reason, 400)).with(REFUSED, true);
        match (error, self) {
            (ClientInitializeError::JsonRpcError(error), _) => {
                refused(format!("it refused to connect: {}", error.message))
            }
            (ClientInitializeError::TransportError { error, .. }, Self::Http(_)) => {
                match self.transport_failure(&error).await {
                    failure if failure.kind == FailureKind::Failed => refused(failure.message),
                    failure => failure,
                }
            }
            (error, Self::Http(url)) => refused(format!("{} is no MCP server: {error}", shown(url))),
            (error, Self::Frames(_)) => FailureKind::Unavailable
                .because(self.ending().await.unwrap_or_else(|| abridge(&error.to_string(), 400))),
        }
    }

    async fn transport_failure(&self, error: &DynamicTransportError) -> Failure {
        let Self::Http(url) = self else {
            return FailureKind::Unavailable
                .because(self.ending().await.unwrap_or_else(|| "its connection is closed".into()));
        };
        let cause: &(dyn Error + 'static) = &*error.error;
        match cause.downcast_ref::<StreamableHttpError<Failure>>() {
            Some(StreamableHttpError::Client(failure)) => failure.clone(),
            Some(StreamableHttpError::AuthRequired(error)) => denied(url, &error.www_authenticate_header),
            Some(StreamableHttpError::InsufficientScope(error)) => denied(url, &error.www_authenticate_header),
            Some(StreamableHttpError::SessionExpired) => FailureKind::Unavailable
                .because(format!("{} has forgotten its session", shown(url)))
                .with(EXPIRED, true),
            _ => not_mcp(url, cause),
        }
    }
}

/// What a response with an error status says.
pub(crate) async fn refusal(url: &Url, response: Response) -> Failure {
    let (status, challenge) = (response.status(), response.headers().get(WWW_AUTHENTICATE));
    if let (401 | 403, Some(challenge)) = (status.as_u16(), challenge) {
        return denied(url, &String::from_utf8_lossy(challenge.as_bytes()));
    }
    let body = read_body(response, MAX_REPLY).await.unwrap_or_else(|failure| failure.message.into());
    let said = String::from_utf8_lossy(&body);
    match lenient::parse::<Value>(&said) {
        Ok(reply) if reply["error"]["code"].is_i64() && !matches!(status.as_u16(), 401 | 403 | 429) => {
            rpc_failure(&reply["error"])
        }
        _ => not_mcp(url, format_args!("HTTP {status}: {said}")),
    }
}

fn denied(url: &Url, challenge: &str) -> Failure {
    FailureKind::Denied
        .because(format!("{} refused our credentials; check its `headers` or `oauth`", shown(url)))
        .with(CHALLENGE, challenge)
}

pub(crate) fn not_mcp(url: &Url, cause: impl Display) -> Failure {
    let said = cause.to_string().replace(url.as_str(), &shown(url));
    FailureKind::Failed.because(format!("{} did not answer as an MCP server does: {}", shown(url), abridge(&said, 300)))
}

/// A JSON-RPC error, of which an MCP client gets the code and the data.
pub(crate) fn rpc_failure(error: &Value) -> Failure {
    let kind = match error["code"].as_i64() {
        Some(-32602) => FailureKind::Invalid,
        Some(-32601 | -32002) => FailureKind::NotFound,
        Some(-32021 | -32042) => FailureKind::InputRequired,
        _ => FailureKind::Failed,
    };
    let mut kept = error.as_object().cloned().unwrap_or_default();
    kept.shift_remove("message");
    as_rpc_error(kind.because(abridge(error["message"].as_str().unwrap_or("it reported an error"), 1000)), kept)
}

/// The [`CHALLENGE`] with which a request was turned away, if it was.
pub(crate) fn challenge_of<T>(done: &Result<T, Failure>) -> Option<String> {
    Some(done.as_ref().err()?.detail(CHALLENGE)?.as_str()?.to_owned())
}
