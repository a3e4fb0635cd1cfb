//! What the policies say before a call, and after it.

use std::sync::Arc;

use sandgate_core::{
    Content, FailureKind, Invocation, Outcome, Plugin, Result, Review, StepKind, ToolCall, Verdict, abridge, trace,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tracing::Instrument;

use super::{Scope, guest};
use crate::{Mount, catalog::Item, journal::Nature, sources::Role};

/// A call that no policy denied.
#[derive(Default)]
pub(super) struct Judged<'a> {
    /// The result that a policy gave in the tool's place.
    pub(super) answer: Option<Content>,
    /// The arguments that it was made with, if a policy has changed them.
    pub(super) sent: Option<Value>,
    /// What each policy that wants an approver says of it.
    pub(super) summaries: Vec<String>,
    /// The policies that let it pass and will see its outcome, in order.
    pub(super) reviewers: Vec<&'a Arc<Mount>>,
}

/// Asks each policy in turn, and makes its changes to the call.
pub(super) async fn judge<'a>(scope: &Scope, item: &'a Item, call: &mut ToolCall) -> Result<Judged<'a>> {
    let (entry, mut judged) = (&item.entry, Judged::default());
    for (policy, hooks) in item.policies.iter().filter(|(policy, _)| !scope.is_inside(policy)) {
        if hooks.before_call {
            let judging = async |plugin: Arc<dyn Plugin>, with| {
                let verdict = plugin.before_call(with, entry, call).await;
                count(policy, &verdict);
                verdict
            };
            match consult(scope, StepKind::Policy, policy, item, &(&call.arguments, call.protocol), judging).await? {
                Verdict::Proceed(changes) => {
                    if let Some(arguments) = changes.arguments {
                        judged.sent.get_or_insert(std::mem::replace(&mut call.arguments, arguments));
                    }
                    call.protocol = changes.protocol.or(call.protocol);
                    judged.summaries.extend(changes.confirm);
                }
                Verdict::Answer(content) => return Ok(Judged { answer: Some(content), ..judged }),
                Verdict::Deny(reason) => {
                    return Err(
                        FailureKind::Denied.because(format!("policy {} denied {}: {reason}", policy.name, entry.id))
                    );
                }
            }
        }
        judged.reviewers.extend(hooks.after_call.then_some(policy));
    }
    Ok(judged)
}

/// Shows the outcome to the reviewers, the last of them first.
pub(super) async fn review(
    scope: &Scope,
    item: &Item,
    reviewers: &[&Arc<Mount>],
    call: &ToolCall,
    mut outcome: Outcome,
) -> Outcome {
    for policy in reviewers.iter().rev() {
        let reviewing =
            async |plugin: Arc<dyn Plugin>, with| plugin.after_call(with, &item.entry, call, &outcome).await;
        match consult(scope, StepKind::Review, policy, item, &outcome, reviewing).await? {
            Review::Keep => {}
            Review::Replace(content) => outcome = Ok(content),
            Review::Fail(failure) => outcome = Err(failure),
        }
    }
    outcome
}

/// Runs a policy's hook. Policies fail closed: whatever goes wrong in one denies the call.
///
/// Its step is named after all that the verdict rests on, so a task that wakes to other rules is judged by those.
async fn consult<T: Serialize + DeserializeOwned, F: Future<Output = Result<T>>>(
    scope: &Scope,
    kind: StepKind,
    policy: &Arc<Mount>,
    item: &Item,
    subject: &impl Serialize,
    hook: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
) -> Result<T> {
    let label = if kind == StepKind::Policy { "policy" } else { "review" };
    let tool = (&item.entry.id, item.entry.tool.extra.get("annotations"));
    let scope = scope.keyed(label, &(&policy.name, policy.edition(), &scope.caller.roles, tool, subject));
    let span = tracing::info_span!(target: trace::TARGET, "policy", otel.name = format!("{label} {}", policy.name));
    let advising = guest::advise(&scope, policy, Role::Policy, hook).instrument(span);
    scope.record(scope.begin(kind, &policy.name, &()), Nature::Pure, advising).await.map_err(|failure| {
        tracing::warn!(tool = item.entry.id.as_str(), "{}", abridge(&failure.message, 500));
        FailureKind::Denied.because(format!("{} is denied because of {failure}", item.entry.id))
    })
}

fn count(policy: &Mount, verdict: &Result<Verdict>) {
    let verdict = match verdict {
        Ok(Verdict::Proceed(changes)) if changes.confirm.is_some() => "confirm",
        Ok(Verdict::Proceed(_)) => "allow",
        Ok(Verdict::Answer(_)) => "answer",
        Ok(Verdict::Deny(_)) => "deny",
        Err(_) => "error",
    };
    metrics::counter!("sandgate_policy_verdicts_total", "policy" => policy.name.clone(), "verdict" => verdict)
        .increment(1);
}
