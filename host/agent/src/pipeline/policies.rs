//! What the policies say before a call, and after it.

use std::sync::Arc;

use sandgate_core::{
    Cause, Content, Effect, Failure, FailureKind, Hooks, Invocation, LabelSet, Outcome, Plugin, Result, Review,
    StepKind, ToolCall, Verdict, abridge, trace,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tracing::Instrument;

use super::{Scope, guest, labels};
use crate::{Mount, catalog::CatalogTool, journal::Durability, sources::Role};

/// A call that no policy denied.
#[derive(Default)]
pub(super) struct Judged<'a> {
    /// The result that a policy gave in the tool's place.
    pub(super) answer: Option<Content>,
    /// The arguments that it was made with, if a policy has changed them.
    pub(super) sent: Option<Value>,
    /// What each policy that wants an approver says of it.
    pub(super) summaries: Vec<String>,
    /// Their remarks for the audit.
    pub(super) notes: Vec<String>,
    /// The policies that let it pass and will see its outcome, in order.
    pub(super) reviewers: Vec<&'a (Arc<Mount>, Hooks)>,
}

/// Asks each policy in turn, and makes its changes to the call.
pub(super) async fn judge<'a>(scope: &Scope, item: &'a CatalogTool, call: &mut ToolCall) -> Result<Judged<'a>> {
    let (entry, mut judged) = (&item.entry, Judged::default());
    let is_inside = |policy| scope.frame.policies.iter().any(|inside| Arc::ptr_eq(inside, policy));
    for judge @ (policy, hooks) in item.policies.iter().filter(|(policy, _)| !is_inside(policy)) {
        if hooks.before_call {
            let judging = async |plugin: Arc<dyn Plugin>, with| {
                let verdict = plugin.before_call(with, entry, call).await;
                count(policy, &verdict);
                verdict
            };
            let verdict =
                consult(scope, StepKind::Policy, judge, item, &(&call.arguments, call.protocol), judging).await;
            match verdict.map_err(|fault| broken_policy(item, Effect::No, &fault))? {
                Verdict::Proceed(changes) => {
                    if let Some(arguments) = changes.arguments {
                        judged.sent.get_or_insert(std::mem::replace(&mut call.arguments, arguments));
                    }
                    call.protocol = changes.protocol.or(call.protocol);
                    judged.summaries.extend(changes.confirm);
                    judged.notes.extend(changes.note);
                }
                Verdict::Answer(content) => {
                    label_result_of(scope, policy).await?;
                    return Ok(Judged { answer: Some(content), ..judged });
                }
                Verdict::Deny(reason) => {
                    let denial =
                        FailureKind::Denied.because(format!("policy {} denied {}: {reason}", policy.name, entry.id));
                    return Err(denial.caused_by(Cause::Policy(policy.name.clone())));
                }
            }
        }
        if hooks.after_call {
            judged.reviewers.push(judge);
        }
    }
    Ok(judged)
}

/// Shows the outcome to the reviewers, the last of them first. `has_run` is false if a policy gave it.
pub(super) async fn review(
    scope: &Scope,
    item: &CatalogTool,
    reviewers: &[&(Arc<Mount>, Hooks)],
    call: &ToolCall,
    mut outcome: Outcome,
    has_run: bool,
) -> Outcome {
    let (effect, envelope) = match &outcome {
        Ok(content) => (if has_run { Effect::Yes } else { Effect::No }, content.envelope.clone()),
        Err(failure) => (failure.effect(), None),
    };
    for reviewer @ (policy, _) in reviewers.iter().rev() {
        let reviewing =
            async |plugin: Arc<dyn Plugin>, with| plugin.after_call(with, &item.entry, call, &outcome).await;
        match consult(scope, StepKind::Review, reviewer, item, &outcome, reviewing).await {
            Ok(Review::Keep) => {}
            Ok(Review::Replace(content)) => {
                label_result_of(scope, policy).await.map_err(|fault| broken_policy(item, effect, &fault))?;
                outcome = Ok(Content { envelope: envelope.clone(), ..content });
            }
            Ok(Review::Fail(failure)) => outcome = Err(failure.with_effect(effect)),
            Err(fault) => return Err(broken_policy(item, effect, &fault)),
        }
    }
    outcome
}

/// A result that a policy gives may be what it has fetched.
async fn label_result_of(scope: &Scope, policy: &Mount) -> Result<()> {
    match policy.grants.web {
        Some(_) => Box::pin(scope.label(LabelSet::UNTRUSTED, &policy.title(Role::Policy))).await,
        None => Ok(()),
    }
}

/// Policies fail closed: whatever goes wrong in one stops the call, or withholds its result. A call that has run must
/// not look denied, since that invites a second run.
fn broken_policy(item: &CatalogTool, effect: Effect, fault: &Failure) -> Failure {
    let id = &item.entry.id;
    if effect == Effect::No && fault.cause() == Some(&Cause::Overload) {
        return fault.clone();
    }
    tracing::warn!(tool = id.as_str(), "{}", abridge(&fault.message, 500));
    let failure = match effect {
        Effect::No => FailureKind::Denied.because(format!("{id} is denied because of {fault}")),
        Effect::Perhaps => FailureKind::OutcomeUnknown
            .because(format!("{id} may have taken effect, and its outcome is withheld because of {fault}")),
        Effect::Yes => FailureKind::Failed
            .because(format!("{id} ran, and its result is withheld because of {fault}; do not repeat the call")),
    };
    failure.with_effect(effect)
}

/// Runs a policy's hook.
///
/// Its step is named after all that the verdict rests on, so a task that wakes to other rules is judged by those.
async fn consult<T: Serialize + DeserializeOwned, F: Future<Output = Result<T>>>(
    scope: &Scope,
    kind: StepKind,
    (policy, hooks): &(Arc<Mount>, Hooks),
    item: &CatalogTool,
    subject: &impl Serialize,
    hook: impl FnOnce(Arc<dyn Plugin>, Invocation) -> F,
) -> Result<T> {
    let label = if kind == StepKind::Policy { "policy" } else { "review" };
    let tool = (&item.entry.id, item.entry.tool.extra.get("annotations"));
    let key = (&policy.name, policy.edition(), &scope.caller().roles, tool, subject);
    let reach = hooks.reads_conversation.then(|| Arc::new(labels::reach(scope, item)));
    let mut scope = scope.at(match &reach {
        Some(reach) => scope.cursor.keyed(label, &(key, reach)),
        None => scope.cursor.keyed(label, &key),
    });
    scope.frame.judged = reach;
    scope.frame.is_review |= kind == StepKind::Review;
    let span = tracing::info_span!(target: trace::TARGET, "policy", otel.name = format!("{label} {}", policy.name));
    let advising = guest::advise(&scope, policy, Role::Policy, hook).instrument(span);
    scope.cursor.record(scope.cursor.begin(kind, &policy.name, &()), Durability::Pure, advising).await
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
