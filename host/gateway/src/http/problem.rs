//! A failure as an HTTP response, and a body that fails in that form.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Request},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use sandgate_core::{Failure, FailureKind};
use serde::de::DeserializeOwned;
use serde_json::json;

pub(super) struct Problem {
    status: StatusCode,
    failure: Failure,
}

impl Problem {
    pub(super) fn new(status: StatusCode, failure: Failure) -> Self {
        Self { status, failure }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure.kind {
            FailureKind::Invalid => StatusCode::BAD_REQUEST,
            FailureKind::Denied => StatusCode::FORBIDDEN,
            FailureKind::NotFound => StatusCode::NOT_FOUND,
            FailureKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            FailureKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            FailureKind::OverLimit => StatusCode::UNPROCESSABLE_ENTITY,
            FailureKind::InputRequired | FailureKind::Canceled => StatusCode::CONFLICT,
            FailureKind::Failed | FailureKind::OutcomeUnknown => StatusCode::BAD_GATEWAY,
        };
        Self { status, failure }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, failure } = self;
        let mut body = json!({"status": status.as_u16(), "title": status.canonical_reason(), "kind": failure.kind, "detail": failure.message});
        failure.extra.into_iter().for_each(|extra| body["extra"] = (*extra).into());
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, [(header::CONTENT_TYPE, "application/problem+json")], Json(body)).into_response()
    }
}

/// A request's whole body.
pub(super) struct Body(pub(super) Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Bytes::from_request(request, state).await.map(Self).map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, FailureKind::OverLimit.because("the body is over the limit of 16 MiB"))
            }
            _ => FailureKind::Invalid.because(rejection.body_text()).into(),
        })
    }
}

impl Body {
    /// The body as JSON, whatever its `Content-Type`. An empty one is an empty object.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let json = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0).trim_ascii();
        let parsed = serde_json::from_slice(if json.is_empty() { b"{}" } else { json });
        parsed.map_err(|error| {
            FailureKind::Invalid.because(format!("the body is not the JSON that this route takes: {error}"))
        })
    }
}
