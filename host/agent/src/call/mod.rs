//! The one call pipeline: grant, policies, schema, tool, policies, record.
//!
//! A future is as large as its largest branch, and is copied as it is passed on. So branches that most calls do not
//! take are boxed.

mod account;
mod dispatch;
mod guest;
mod host;
mod model;
mod policies;
mod question;
pub(crate) mod raw;
mod reach;
mod relay;
mod remote;
mod scope;
mod storage;

use std::time::Instant;

use sandgate_core::{FailureKind, Held, Outcome, Result, Step, StepKind, ToolCall, trace};
use tracing::Instrument;

use self::account::{Account, Ruling};
pub(crate) use self::{
    guest::RUN,
    raw::{MessageArguments, send_raw},
    reach::{Reach, left_out},
    remote::cancel_task,
    scope::{Questions, ROOT, Scope, Services},
};
use crate::{
    catalog::Item,
    journal::{Asked, Nature},
};

/// How deep plugins may call plugins.
const MAX_DEPTH: usize = 8;

/// Calls a tool by the name that it is shown under.
pub(crate) async fn by_name(scope: &Scope, reach: &Reach<'_>, call: ToolCall) -> Outcome {
    let (step, nature) = step_for(scope, &call.name, &call);
    let calling = async { pass(scope, reach, &*reach.find(scope, &call.name).await?, call).await };
    scope.record(step, nature, calling).await
}

/// Calls a tool that has been found.
pub(crate) async fn run(scope: &Scope, reach: &Reach<'_>, item: &Item, call: ToolCall) -> Outcome {
    let (step, nature) = step_for(scope, item.entry.id.as_str(), &call);
    scope.record(step, nature, pass(scope, reach, item, call)).await
}

fn step_for(scope: &Scope, name: &str, call: &ToolCall) -> (Option<Step>, Nature) {
    (scope.begin(StepKind::Call, name, &call.arguments), if scope.streaming { Nature::Streaming } else { Nature::Pure })
}

/// Every call passes here, whoever makes it.
async fn pass(scope: &Scope, reach: &Reach<'_>, item: &Item, call: ToolCall) -> Outcome {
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
    let mut account = Account {
        scope,
        item,
        span: span.clone(),
        started: Instant::now(),
        ruling: Ruling::Allowed,
        approver: None,
        closed: false,
    };
    let outcome = judge_and_call(scope, reach, item, call, &mut account).instrument(span).await;
    account.close(outcome.as_ref().err());
    outcome
}

async fn judge_and_call(
    scope: &Scope,
    reach: &Reach<'_>,
    item: &Item,
    mut call: ToolCall,
    account: &mut Account<'_>,
) -> Outcome {
    let entry = &item.entry;
    account.ruling = Ruling::Denied;
    let scope = &*scope.with_current_rights()?;
    reach.admit(scope, entry)?;
    if scope.guests >= MAX_DEPTH {
        return Err(
            FailureKind::OverLimit.because(format!("{} would pass the call depth limit of {MAX_DEPTH}", entry.id))
        );
    }
    let judged = policies::judge(scope, item, &mut call).await?;
    account.ruling = if judged.answer.is_some() { Ruling::Answered } else { Ruling::Allowed };
    let route = dispatch::Route::choose(item, call.protocol)?;
    // A skill that is resumed has its old build, which the new one's schema says nothing of.
    if judged.answer.is_none() && !scope.had_begun(guest::RUN) {
        route.check(&call.arguments)?;
    }
    let held = (!judged.summaries.is_empty()).then(|| Held {
        tool: entry.id.clone(),
        arguments: call.arguments.clone(),
        sent: judged.sent.clone(),
        protocol: route.protocol,
        summary: judged.summaries.join("\n"),
    });
    approval(scope, item, held, account).await?;
    // A policy or an approver may have taken long.
    reach.admit(&*scope.with_current_rights()?, entry)?;

    let streaming = scope.streaming && judged.reviewers.is_empty();
    let outcome = match judged.answer {
        Some(content) => Ok(content),
        None if judged.reviewers.is_empty() => return route.call(scope, call, streaming).await,
        None => route.call(scope, call.clone(), streaming).await,
    };
    scope.unless_parked()?;
    Box::pin(policies::review(scope, item, &judged.reviewers, &call, outcome)).await
}

/// One approval covers the final tool, arguments and protocol. A rejection stands even if no policy now asks.
async fn approval(scope: &Scope, item: &Item, held: Option<Held>, account: &mut Account<'_>) -> Result<()> {
    let decision = match (scope.rejection(), held) {
        (Some(rejection), _) => Err(rejection),
        (None, None) => return Ok(()),
        (None, Some(held)) => {
            account.ruling = Ruling::Held;
            let step = scope.keyed("approval", &(&held.tool, &held.arguments, held.protocol));
            Box::pin(step.wait(Asked::Approval(held), None)).await
        }
    };
    scope.unless_parked()?;
    (account.ruling, account.approver) = match &decision {
        Ok(by) => (Ruling::Approved, Some(by.only_text()).filter(|by| !by.is_empty())),
        Err(failure) => (Ruling::Rejected, failure.detail("approver").and_then(|by| by.as_str()).map(Into::into)),
    };
    decision?;
    if !scope.toolbox.still_judges_alike(item) {
        let id = &item.entry.id;
        return Err(
            FailureKind::Denied.because(format!("the policies over {id} changed while the call waited; make it again"))
        );
    }
    Ok(())
}
