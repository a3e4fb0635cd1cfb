//! The record of one call: a line for the audit, its metrics, and its span's status.

use std::time::{Duration, Instant};

use sandgate_core::{Failure, FailureKind, abridge, trace};
use tracing::Span;

use super::Scope;
use crate::{AUDIT, catalog::CatalogTool, journal::Stop};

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
pub(super) struct AuditRecord<'a> {
    scope: &'a Scope,
    item: &'a CatalogTool,
    started: Instant,
    is_closed: bool,
    pub(super) span: Span,
    pub(super) ruling: Ruling,
    pub(super) approver: Option<String>,
    /// What the policies remark on it.
    pub(super) notes: Vec<String>,
}

impl<'a> AuditRecord<'a> {
    pub(super) fn open(scope: &'a Scope, item: &'a CatalogTool) -> Self {
        let id = item.entry.id.as_str();
        let span = tracing::info_span!(
            target: trace::TARGET,
            "execute_tool",
            otel.name = format!("execute_tool {id}"),
            otel.status_code = tracing::field::Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = id,
            error.type = tracing::field::Empty,
        );
        Self {
            scope,
            item,
            started: Instant::now(),
            is_closed: false,
            span,
            ruling: Ruling::Denied,
            approver: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn close(&mut self, stop: Option<&Stop>) {
        let Self { scope, item, .. } = *self;
        self.is_closed = true;
        if scope.cursor.is_dry_run() {
            return;
        }
        let (tool, source, took) = (item.entry.id.as_str(), &item.source.name, self.started.elapsed());
        let (outcome, failure) = match stop {
            None => ("ok", None),
            Some(Stop::Failed(failure)) => (failure.kind.as_str(), Some(failure)),
            Some(Stop::Parked(_)) => ("waiting", None),
        };
        let task = match (stop, &scope.cursor.journal) {
            (Some(Stop::Parked(_)), Some(journal)) => Some(journal.eventual_task_id()),
            _ => scope.cursor.task_id(),
        };
        tracing::info!(
            target: AUDIT,
            tool,
            caller = scope.caller().id(),
            agent_id = scope.caller().agent_id.as_ref().map(|id| id.as_str()),
            task,
            path = scope.cursor.path(),
            verdict = self.ruling.as_str(),
            approver = self.approver,
            note = (!self.notes.is_empty()).then(|| self.notes.join(" ")),
            millis = took.as_millis() as u64,
            outcome,
            "call"
        );
        if let Some(Stop::Parked(_)) = stop {
            return;
        }
        count(scope, source, tool, took, failure);
        // A call that another run takes over is counted when it ends there.
        if !scope.cursor.journal.as_ref().is_some_and(|journal| journal.is_handed_on()) {
            scope.services().usage.call(scope.caller(), tool, took, failure);
        }
        if let Some(failure) = failure {
            self.span.record("error.type", outcome).record("otel.status_code", "error");
            tracing::debug!(tool, "{}", abridge(&failure.message, 500));
        }
    }
}

/// Counts a call that has ended, in the metrics and for the overview.
pub(super) fn count(scope: &Scope, source: &str, tool: &str, took: Duration, failure: Option<&Failure>) {
    let outcome = failure.map_or("ok", |failure| failure.kind.as_str());
    metrics::counter!("sandgate_calls_total", "source" => source.to_owned(), "outcome" => outcome).increment(1);
    metrics::histogram!("sandgate_call_duration_seconds", "source" => source.to_owned()).record(took);
    scope.services().activity.call(scope.caller().id(), source, tool, took, failure);
}

impl Drop for AuditRecord<'_> {
    fn drop(&mut self) {
        if !self.is_closed {
            self.close(Some(&FailureKind::Canceled.because("the call was called off").into()));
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
