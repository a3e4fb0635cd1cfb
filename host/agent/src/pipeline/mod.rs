//! The one call pipeline: grant, policies, schema, labels, tool, policies, record.
//!
//! A future is as large as its largest branch, and is copied as it is passed on. So branches that most calls do not
//! take are boxed.

mod access;
mod audit;
mod consent;
mod dispatch;
mod guest;
mod host;
mod labels;
mod model;
mod policies;
mod question;
pub(crate) mod raw;
mod relay;
mod remote;
mod scope;
mod services;
mod storage;
#[cfg(test)]
mod tests;
mod vigil;
mod wait;

use sandgate_core::{Asked, Cause, Content, FailureKind, Held, Step, StepKind, ToolCall};
use tracing::Instrument;

pub use self::services::Current;
pub(crate) use self::{
    access::{Access, left_out},
    consent::connect_to_list,
    guest::RUN,
    labels::{Errand, Tracker, found_text},
    model::{both_failed, is_outage},
    raw::{MessageArguments, send_raw},
    scope::{Principal, Questions, Scope, Site},
    services::{GuestRun, ModelLoop, Services},
    wait::subject,
};
use self::{
    audit::{AuditRecord, Ruling},
    labels::LabelledCall,
};
use crate::{
    catalog::CatalogTool,
    journal::{Durability, Flow, ended},
};

/// The name of the step in which a call waits for an approver.
const APPROVAL: &str = "approval";

/// How deep plugins may call plugins.
const MAX_DEPTH: usize = 8;

/// Calls a tool by the name that it is shown under.
pub(crate) async fn by_name(scope: &Scope, access: &Access<'_>, call: ToolCall) -> Flow<Content> {
    let (step, durability) = step_for(scope, &call.name, &call);
    let calling = async {
        if scope.generation().has_accounts() {
            Box::pin(connect_to_list(scope, access, &call.name)).await?;
        }
        pass(scope, access, &*access.find(scope, &call.name).await?, call).await
    };
    scope.cursor.record(step, durability, calling).await
}

/// Calls a tool that has been found.
pub(crate) async fn run(scope: &Scope, access: &Access<'_>, item: &CatalogTool, call: ToolCall) -> Flow<Content> {
    let (step, durability) = step_for(scope, item.entry.id.as_str(), &call);
    scope.cursor.record(step, durability, pass(scope, access, item, call)).await
}

fn step_for(scope: &Scope, name: &str, call: &ToolCall) -> (Option<Step>, Durability) {
    (
        scope.cursor.begin(StepKind::Call, name, &call.arguments),
        if scope.frame.streaming { Durability::Streaming } else { Durability::Pure },
    )
}

/// Every call passes here, whoever makes it.
async fn pass(scope: &Scope, access: &Access<'_>, item: &CatalogTool, call: ToolCall) -> Flow<Content> {
    let mut record = AuditRecord::open(scope, item);
    let span = record.span.clone();
    let flow = judge_and_call(scope, access, item, call, &mut record).instrument(span).await;
    record.close(flow.as_ref().err());
    flow
}

/// The stages before the tool, in order. They are apart, so that calls do not nest on top of their stack frame.
/// Also gives the scope that the tool runs in.
async fn prepare<'a>(
    scope: &Scope,
    access: &Access<'_>,
    item: &'a CatalogTool,
    call: &mut ToolCall,
    record: &mut AuditRecord<'_>,
) -> Flow<(dispatch::Route<'a>, policies::Judged<'a>, Scope)> {
    let entry = &item.entry;

    // 1. Whoever makes the call may have the tool.
    access.admit(scope, entry)?;
    if scope.frame.guests >= MAX_DEPTH {
        let reason = format!("{} would pass the call depth limit of {MAX_DEPTH}", entry.id);
        return Err(FailureKind::OverLimit.because(reason).into());
    }

    // 2. Each policy denies it, changes it, answers it or lets it pass.
    if scope.generation().is_watched() {
        Box::pin(scope.catch_up()).await?;
    }
    let mut judged = policies::judge(scope, item, call).await?;
    record.notes = std::mem::take(&mut judged.notes);
    record.ruling = if judged.answer.is_some() { Ruling::Answered } else { Ruling::Allowed };

    // 3. Its arguments fit the schema. A skill that is resumed has its old build, which today's schema says nothing of.
    let route = dispatch::Route::choose(item, call.protocol)?;
    if judged.answer.is_none() && !scope.cursor.had_begun(guest::RUN) {
        route.check(&call.arguments)?;
    }

    // 4. An approver agrees, if a policy wants one. That may take long, so the caller's rights are looked up again.
    let held = (!judged.summaries.is_empty()).then(|| Held {
        tool: entry.id.clone(),
        arguments: call.arguments.clone(),
        sent: judged.sent.clone(),
        protocol: route.protocol,
        summary: judged.summaries.join("\n"),
        caller: scope.caller().in_words(),
    });
    approval(scope, item, held, record).await?;
    access.admit(&*scope.with_current_rights()?, entry)?;

    // 5. The conversation gets the tool's labels, before anything that the tool says can be seen.
    let mut inside = scope.clone();
    inside.frame.call = match LabelledCall::is_needed(scope, item) {
        true => {
            Some(Box::pin(LabelledCall::begin(scope, item, judged.sent.as_ref().unwrap_or(&call.arguments))).await?)
        }
        false => None,
    };
    Ok((route, judged, inside))
}

/// Those stages, and the rest.
async fn judge_and_call(
    scope: &Scope,
    access: &Access<'_>,
    item: &CatalogTool,
    mut call: ToolCall,
    record: &mut AuditRecord<'_>,
) -> Flow<Content> {
    let scope = &*scope.with_current_rights()?;
    let (route, judged, inside) = prepare(scope, access, item, &mut call, record).await?;

    // 6. The tool runs. Its result is streamed only if no policy wants to see it first.
    let (has_run, reviewed) = (judged.answer.is_none(), (!judged.reviewers.is_empty()).then(|| call.clone()));
    let mut outcome = match judged.answer {
        Some(content) => Ok(content),
        None => ended(route.call(&inside, call, scope.frame.streaming && reviewed.is_none()).await)?,
    };
    if let Some(labelled) = &inside.frame.call {
        outcome = Box::pin(labelled.recall(scope, outcome)).await;
    }

    // 7. The policies review its outcome.
    if let Some(call) = reviewed {
        outcome = Box::pin(policies::review(scope, item, &judged.reviewers, &call, outcome, has_run)).await;
    }
    if let Some(labelled) = &inside.frame.call {
        Box::pin(labelled.keep(scope, &outcome)).await;
    }
    Ok(outcome?)
}

/// One approval covers the final tool, arguments and protocol. A rejection stands even if no policy now asks.
async fn approval(scope: &Scope, item: &CatalogTool, held: Option<Held>, record: &mut AuditRecord<'_>) -> Flow<()> {
    let rejection = scope.cursor.earlier_keyed(APPROVAL).find_map(|step| step.outcome.clone()?.err());
    let decision = match (rejection, held) {
        (Some(rejection), _) => Err(rejection),
        (None, None) => return Ok(()),
        (None, Some(held)) => {
            record.ruling = Ruling::Held;
            let step = scope.at(scope.cursor.keyed(APPROVAL, &(&held.tool, &held.arguments, held.protocol)));
            ended(Box::pin(step.wait(Asked::Approval(held), None)).await)?
        }
    };
    match decision {
        Ok(by) => {
            record.ruling = Ruling::Approved;
            record.approver = Some(by.only_text()).filter(|by| !by.is_empty());
        }
        Err(rejection) => {
            record.ruling = Ruling::Rejected;
            if let Some(Cause::Rejected { approver }) = rejection.cause() {
                record.approver = Some(approver.clone());
            }
            return Err(rejection.into());
        }
    }
    let current = scope.services().generation();
    if !std::ptr::eq(&*current, scope.generation()) && !current.judges_alike(item) {
        let reason = format!("the policies over {} changed while the call waited; make it again", item.entry.id);
        return Err(FailureKind::Denied.because(reason).into());
    }
    Ok(())
}
