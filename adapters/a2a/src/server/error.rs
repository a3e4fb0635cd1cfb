//! A request that is refused.

use axum::http::{HeaderName, StatusCode, header};
use sandgate_core::{Cause, Failure, FailureKind};
use serde_json::{Value, json};

use crate::wire::errors::{Code, DOMAIN, Names};

pub(crate) struct RpcError {
    pub(super) names: Names,
    pub(crate) message: String,
    /// Whether it is about the gateway or the caller, which any binding says by its HTTP status.
    pub(super) is_of_transport: bool,
    retry_after: Option<u64>,
}

impl RpcError {
    pub(super) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { names: code.names(), message: message.into(), is_of_transport: false, retry_after: None }
    }

    pub(super) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidParams, message)
    }

    pub(super) fn content_type() -> Self {
        Self::new(Code::ContentType, "the body must be JSON, with `Content-Type: application/json`")
    }

    /// A failure that is no fault of the request.
    pub(crate) fn internal(failure: Failure) -> Self {
        Self { retry_after: failure.retry_after(), ..Self::new(Code::Internal, failure.message) }
    }

    pub(super) fn with_status(self, http: StatusCode) -> Self {
        let grpc = match http.as_u16() {
            401 => tonic::Code::Unauthenticated,
            403 => tonic::Code::PermissionDenied,
            404 => tonic::Code::NotFound,
            408 => tonic::Code::DeadlineExceeded,
            413 | 429 => tonic::Code::ResourceExhausted,
            503 => tonic::Code::Unavailable,
            _ => tonic::Code::InvalidArgument,
        };
        Self { names: Names { http, grpc, ..self.names }, is_of_transport: true, ..self }
    }

    pub(super) fn details(&self) -> Value {
        json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": self.names.reason, "domain": DOMAIN}])
    }

    pub(super) fn retry_after(&self) -> Option<[(HeaderName, String); 1]> {
        self.retry_after.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())])
    }
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        let is_overload = failure.detail(Failure::RETRY_AFTER).is_some();
        match failure.kind {
            FailureKind::OverLimit if is_overload => Self::internal(failure).with_status(StatusCode::TOO_MANY_REQUESTS),
            FailureKind::Unavailable => Self {
                is_of_transport: is_overload,
                ..Self::internal(failure).with_status(StatusCode::SERVICE_UNAVAILABLE)
            },
            FailureKind::NotFound => Self::new(Code::NoTask, failure.message),
            FailureKind::Invalid if failure.cause() == Some(&Cause::TaskEnded) => {
                Self::new(Code::Unsupported, failure.message)
            }
            FailureKind::Denied => Self::new(Code::Unsupported, failure.message),
            FailureKind::Invalid | FailureKind::OverLimit => Self::invalid_params(failure.message),
            _ => Self::internal(failure),
        }
    }
}
