//! The record of one call: a line for the audit, its metrics, and its span's status.

use std::time::Instant;

use sandgate_core::{Failure, FailureKind, abridge};
use tracing::Span;

use super::Scope;
use crate::{AUDIT, catalog::Item};

/// What the grants, the policies and the approvers made of a call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ruling {
    Allowed,
    Denied,
    Answered,
    Held,
    Approved,
    Rejected,
}

/// A call that is dropped is recorded too, as canceled.
pub(super) struct Account<'a> {
    pub(super) scope: &'a Scope,
    pub(super) item: &'a Item,
    pub(super) span: Span,
    pub(super) started: Instant,
    pub(super) ruling: Ruling,
    pub(super) approver: Option<String>,
    pub(super) closed: bool,
}

impl Account<'_> {
    pub(super) fn close(&mut self, failure: Option<&Failure>) {
        let Self { scope, item, .. } = *self;
        if std::mem::replace(&mut self.closed, true) || scope.is_rehearsal() {
            return;
        }
        let (tool, source, took) = (item.entry.id.as_str(), &item.source.name, self.started.elapsed());
        let outcome = if scope.is_parked() { "waiting" } else { failure.map_or("ok", |failure| failure.kind.as_str()) };
        tracing::info!(
            target: AUDIT,
            tool,
            caller = scope.caller.id(),
            agent_id = scope.caller.agent_id.as_ref().map(|id| id.as_str()),
            task = scope.task_id(),
            path = scope.path.as_str(),
            verdict = self.ruling.as_str(),
            approver = self.approver,
            millis = took.as_millis() as u64,
            outcome,
            "call"
        );
        if scope.is_parked() {
            return;
        }
        metrics::counter!("sandgate_calls_total", "source" => source.clone(), "outcome" => outcome).increment(1);
        metrics::histogram!("sandgate_call_duration_seconds", "source" => source.clone()).record(took);
        scope.services.activity.call(scope.caller.id(), source, tool, took, failure);
        if let Some(failure) = failure {
            self.span.record("error.type", outcome).record("otel.status_code", "error");
            tracing::debug!(tool, "{}", abridge(&failure.message, 500));
        }
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        if !self.closed {
            self.close(Some(&FailureKind::Canceled.because("the call was called off")));
        }
    }
}

impl Ruling {
    fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Answered => "answered",
            Self::Held => "held",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        }
    }
}
