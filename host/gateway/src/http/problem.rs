//! A failure as an HTTP response.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use sandgate_core::{Cause, Failure, FailureKind};
use serde_json::json;

pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) failure: Failure,
}

impl Problem {
    pub(super) fn new(status: StatusCode, failure: Failure) -> Self {
        Self { status, failure }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure.kind {
            FailureKind::Invalid if matches!(failure.cause(), Some(Cause::Conflict | Cause::TaskEnded)) => {
                StatusCode::CONFLICT
            }
            FailureKind::OverLimit if failure.retry_after().is_some() => StatusCode::TOO_MANY_REQUESTS,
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
        let (title, retry_after) = (status.canonical_reason(), failure.retry_after());
        let retry_after = retry_after.map(|seconds| [(header::RETRY_AFTER, seconds)]);
        let mut body =
            json!({"status": status.as_u16(), "title": title, "kind": failure.kind, "detail": failure.message});
        if let Some(extra) = failure.extra {
            body["extra"] = (*extra).into();
        }

        (status, retry_after, [(header::CONTENT_TYPE, "application/problem+json")], Json(body)).into_response()
    }
}
