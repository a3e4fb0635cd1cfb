//! JSON-RPC errors, with A2A's codes.

use sandgate_core::{Failure, FailureKind, abridge};
use serde_json::{Value, json};

use crate::wire::Version;

pub(crate) struct RpcError {
    code: i32,
    /// The `reason` of 1.0's `ErrorInfo`.
    reason: &'static str,
    pub(crate) message: String,
}

impl RpcError {
    fn new(code: i32, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into() }
    }

    pub(super) fn parse(error: &serde_json::Error) -> Self {
        Self::new(-32700, "PARSE_ERROR", format!("the body is not valid JSON: {error}"))
    }

    pub(super) fn invalid_request() -> Self {
        Self::new(
            -32600,
            "INVALID_REQUEST",
            "a request is one object, with \"jsonrpc\": \"2.0\", a `method` and an `id`",
        )
    }

    pub(super) fn no_method(name: &str) -> Self {
        if name.to_lowercase().contains("pushnotification") {
            Self::no_push()
        } else if name.ends_with("ExtendedAgentCard") || name.ends_with("ExtendedCard") {
            Self::unsupported("this agent has no extended card")
        } else {
            Self::new(
                -32601,
                "METHOD_NOT_FOUND",
                format!("there is no method {:?}; try SendMessage", abridge(name, 100)),
            )
        }
    }

    pub(super) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, "INVALID_PARAMS", message)
    }

    pub(super) fn not_cancelable(message: String) -> Self {
        Self::new(-32002, "TASK_NOT_CANCELABLE", message)
    }

    pub(super) fn no_push() -> Self {
        Self::new(
            -32003,
            "PUSH_NOTIFICATION_NOT_SUPPORTED",
            "this agent sends no push notifications; subscribe to the task",
        )
    }

    pub(super) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(-32004, "UNSUPPORTED_OPERATION", message)
    }

    pub(super) fn version(asked: &str) -> Self {
        Self::new(
            -32009,
            "VERSION_NOT_SUPPORTED",
            format!("this agent speaks A2A 1.0 and 0.1 to 0.3, not {:?}", abridge(asked, 20)),
        )
    }

    /// A failure that is no fault of the request.
    pub(crate) fn internal(failure: Failure) -> Self {
        Self::new(-32603, "INTERNAL", failure.message)
    }

    pub(super) fn to_json(&self, version: Version) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if version == Version::V1 {
            let kind = "type.googleapis.com/google.rpc.ErrorInfo";
            error["data"] = json!([{"@type": kind, "reason": self.reason, "domain": "a2a-protocol.org"}]);
        }
        error
    }
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::NotFound => Self::new(-32001, "TASK_NOT_FOUND", failure.message),
            // The task has ended.
            FailureKind::Invalid if failure.detail("state").is_some() => Self::unsupported(failure.message),
            FailureKind::Denied => Self::unsupported(failure.message),
            FailureKind::Invalid | FailureKind::OverLimit => Self::invalid_params(failure.message),
            _ => Self::internal(failure),
        }
    }
}
