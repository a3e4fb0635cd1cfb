//! A2A's errors, as each binding names them.

use axum::http::StatusCode;

pub(crate) const DOMAIN: &str = "a2a-protocol.org";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Parse,
    InvalidRequest,
    NoMethod,
    InvalidParams,
    Internal,
    NoTask,
    NotCancelable,
    NoPush,
    Unsupported,
    ContentType,
    /// Other agents give it; Sandgate only reads it.
    InvalidAgentResponse,
    Version,
}

/// One error, in every binding.
#[derive(Clone, Copy)]
pub(crate) struct Names {
    pub(crate) json_rpc: i64,
    /// In its `ErrorInfo`.
    pub(crate) reason: &'static str,
    pub(crate) http: StatusCode,
    pub(crate) grpc: tonic::Code,
}

impl Code {
    const ALL: [Self; 12] = [
        Self::Parse,
        Self::InvalidRequest,
        Self::NoMethod,
        Self::InvalidParams,
        Self::Internal,
        Self::NoTask,
        Self::NotCancelable,
        Self::NoPush,
        Self::Unsupported,
        Self::ContentType,
        Self::InvalidAgentResponse,
        Self::Version,
    ];

    pub(crate) fn with_reason(reason: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.names().reason == reason)
    }

    pub(crate) fn with_number(json_rpc: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.names().json_rpc == json_rpc)
    }

    pub(crate) fn names(self) -> Names {
        use tonic::Code::{FailedPrecondition, Internal, InvalidArgument, NotFound, Unimplemented};
        let bad = StatusCode::BAD_REQUEST;
        let (json_rpc, reason, http, grpc) = match self {
            Self::Parse => (-32700, "PARSE_ERROR", bad, InvalidArgument),
            Self::InvalidRequest => (-32600, "INVALID_REQUEST", bad, InvalidArgument),
            Self::NoMethod => (-32601, "METHOD_NOT_FOUND", StatusCode::NOT_FOUND, Unimplemented),
            Self::InvalidParams => (-32602, "INVALID_PARAMS", bad, InvalidArgument),
            Self::Internal => (-32603, "INTERNAL_ERROR", StatusCode::INTERNAL_SERVER_ERROR, Internal),
            Self::NoTask => (-32001, "TASK_NOT_FOUND", StatusCode::NOT_FOUND, NotFound),
            Self::NotCancelable => (-32002, "TASK_NOT_CANCELABLE", bad, FailedPrecondition),
            Self::NoPush => (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED", bad, FailedPrecondition),
            Self::Unsupported => (-32004, "UNSUPPORTED_OPERATION", bad, FailedPrecondition),
            Self::ContentType => {
                (-32005, "CONTENT_TYPE_NOT_SUPPORTED", StatusCode::UNSUPPORTED_MEDIA_TYPE, InvalidArgument)
            }
            Self::InvalidAgentResponse => (-32006, "INVALID_AGENT_RESPONSE", StatusCode::BAD_GATEWAY, Internal),
            // 1.0.1 made this FAILED_PRECONDITION. The SDKs go by the reason, and the TCK by 1.0.0's status.
            Self::Version => (-32009, "VERSION_NOT_SUPPORTED", bad, Unimplemented),
        };
        Names { json_rpc, reason, http, grpc }
    }
}
