//! The one call pipeline: grant, policies, schema, tool, policies, record.

pub(crate) mod ambient;
mod dispatch;
mod guest;
mod host;
mod question;
mod raw;
mod relay;
mod remote;
mod scope;

use std::{sync::Arc, time::Instant};

use sandgate_core::{FailureKind, Held, Outcome, Plugin, Result, Review, ToolCall, Verdict, abridge};

pub(crate) use self::{
    raw::{MessageArguments, send_raw},
    scope::{Questions, Reach, Scope},
};
use crate::{Mount, catalog::Item, sources::Role};

/// How deep plugins may call plugins.
const MAX_DEPTH: usize = 8;

/// Calls a tool by the name that it is shown under.
pub(crate) async fn by_name(scope: &Scope, reach: &Reach<'_>, call: ToolCall) -> Outcome {
    let item = reach.find(scope, &call.name).await?;
    run(scope, reach, &item, call).await
}

/// Every call passes here, whoever makes it.
pub(crate) async fn run(scope: &Scope, reach: &Reach<'_>, item: &Item, call: ToolCall) -> Outcome {
    let started = Instant::now();
    // Boxed, because a plugin's calls come back here.
    let outcome = Box::pin(judge_and_call(scope, reach, item, call)).await;
    tracing::info!(
        tool = item.entry.id.as_str(),
        caller = scope.caller.id(),
        agent_id = scope.caller.agent_id.as_ref().map(|id| id.as_str()),
        task = scope.origin.as_ref().map(|origin| origin.task_id.as_str()),
        path = %scope.path,
        millis = started.elapsed().as_millis(),
        outcome = outcome.as_ref().map_or_else(|failure| failure.kind.as_str(), |_| "ok"),
        "call"
    );
    if let Err(failure) = &outcome {
        tracing::debug!(tool = item.entry.id.as_str(), "{}", abridge(&failure.message, 500));
    }
    outcome
}

async fn judge_and_call(scope: &Scope, reach: &Reach<'_>, item: &Item, mut call: ToolCall) -> Outcome {
    let entry = &item.entry;
    reach.admit(scope, entry)?;
    if scope.guests >= MAX_DEPTH {
        return Err(
            FailureKind::OverLimit.because(format!("{} would pass the call depth limit of {MAX_DEPTH}", entry.id))
        );
    }
    let policies: Vec<_> = item.policies.iter().filter(|(policy, _)| !scope.is_inside(policy)).collect();

    let mut summaries = Vec::new();
    let mut answer = None;
    let mut passed = 0;
    for (policy, hooks) in policies.iter().copied() {
        if hooks.before_call {
            let judging = async |plugin: Arc<dyn Plugin>, with| plugin.before_call(with, entry, &call).await;
            match consult(scope, policy, item, judging).await? {
                Verdict::Proceed(changes) => {
                    call.arguments = changes.arguments.unwrap_or(call.arguments);
                    call.protocol = changes.protocol.or(call.protocol);
                    summaries.extend(changes.confirm);
                }
                Verdict::Answer(content) => {
                    answer = Some(content);
                    break;
                }
                Verdict::Deny(reason) => {
                    return Err(
                        FailureKind::Denied.because(format!("policy {} denied {}: {reason}", policy.name, entry.id))
                    );
                }
            }
        }
        passed += 1;
    }
    let reviewers: Vec<_> = policies[..passed].iter().rev().filter(|(_, hooks)| hooks.after_call).collect();

    let route = dispatch::Route::choose(item, call.protocol)?;
    if let Some(fault) = answer.is_none().then(|| route.form.fault_in(&call.arguments)).flatten() {
        return Err(FailureKind::Invalid.because(format!("the arguments of {} are wrong: {fault}", entry.tool.name)));
    }
    if !summaries.is_empty() {
        let (tool, arguments) = (entry.id.clone(), call.arguments.clone());
        scope
            .watcher
            .approve(Held { tool, arguments, protocol: route.protocol, summary: summaries.join("\n") })
            .await?;
        if !scope.toolbox.still_judges_alike(item) {
            return Err(FailureKind::Denied
                .because(format!("the policies over {} changed while the call waited; make it again", entry.id)));
        }
    }
    let streaming = scope.streaming && reviewers.is_empty();
    let mut outcome = match answer {
        Some(content) => Ok(content),
        None if reviewers.is_empty() => return route.call(scope, call, streaming).await,
        None => route.call(scope, call.clone(), streaming).await,
    };

    for (policy, _) in reviewers {
        let reviewing = async |plugin: Arc<dyn Plugin>, with| plugin.after_call(with, entry, &call, &outcome).await;
        match consult(scope, policy, item, reviewing).await? {
            Review::Keep => {}
            Review::Replace(content) => outcome = Ok(content),
            Review::Fail(failure) => outcome = Err(failure),
        }
    }
    outcome
}

/// Runs a policy's hook. Policies fail closed: whatever goes wrong in one denies the call.
async fn consult<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    policy: &Arc<Mount>,
    item: &Item,
    hook: impl FnOnce(Arc<dyn Plugin>, sandgate_core::Invocation) -> F,
) -> Result<T> {
    guest::advise(scope, policy, Role::Policy, hook).await.map_err(|failure| {
        tracing::warn!(tool = item.entry.id.as_str(), "{}", abridge(&failure.message, 500));
        FailureKind::Denied.because(format!("{} is denied because of {failure}", item.entry.id))
    })
}
