//! The task's state machine: what each happening makes of a task. Nothing here does any I/O.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sandgate_core::{
    Asked, Caller, Cause, Content, Ending, Failure, FailureKind, Hold, HoldEvent, Message, Outcome, PastHold, Question,
    Result, Role, Ruling, Status, Suspension, Task, TaskState, Wait, abridge, new_id,
};
use serde_json::{Value, json};

use crate::{Approvals, journal::Parked};

/// A task keeps no more of the arguments of a call that it has held.
const PAST_ARGUMENTS: usize = 4096;

/// How long a wait for consent lasts, and a question unless the asker says.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// No wait is longer, so that its end can be stored.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// What an approver says of a held call.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Whether the call may go ahead.
    pub approved: bool,
    /// Why.
    pub reason: Option<String>,
    /// The `id` of the held call that was looked at. With none, the decision stands only for the task's first.
    pub call: Option<String>,
}

/// Gives the task a status in which it waits for nobody.
pub(super) fn move_on(task: &mut Task, status: Status) {
    end_wait(task, Ending::Canceled);
    task.status = status;
}

/// Ends the task for the caller `by`.
pub(super) fn cancel(task: &mut Task, by: &str) {
    move_on(task, Status::now(TaskState::Canceled, None));
    task.control.canceled_by = Some(by.into());
}

/// Ends a wait whose time is up.
pub(super) fn lapse(task: &mut Task) {
    end_wait(task, Ending::Expired);
    work_on(task);
}

fn end_wait(task: &mut Task, ending: Ending) {
    let Some(Wait::Approval(mut hold)) = task.control.wait.take() else { return };
    let arguments = hold.call.arguments.to_string();
    if arguments.len() > PAST_ARGUMENTS {
        hold.call.arguments = abridge(&arguments, PAST_ARGUMENTS).into();
    }
    hold.call.sent = None;
    task.control.past_holds.push(PastHold { hold: *hold, since: task.status.at, until: Utc::now(), ending });
}

pub(super) fn work_on(task: &mut Task) {
    move_on(task, Status::now(TaskState::Working, None));
}

/// A question makes the task input-required, and a missing account auth-required. A held call leaves it working.
pub(super) fn wait(task: &mut Task, parked: &Parked, approvals: Approvals) -> Suspension {
    let after = |timeout: Duration| -> DateTime<Utc> { Utc::now() + timeout.min(LONGEST_WAIT) };
    let (until, lapse) = match &parked.asked {
        Asked::Question(Question { from, content, schema, timeout, relayed }) => {
            let (mut content, timeout) = (content.clone(), timeout.unwrap_or(QUESTION_TIMEOUT));
            content.metadata.insert("from".into(), json!(from));
            if let Some(schema) = schema {
                content.metadata.insert("schema".into(), schema.clone());
            }
            move_on(task, Status::now(TaskState::InputRequired, Some(content)));
            task.history.extend(task.status.message.clone());
            task.control.wait = Some(Wait::Question { requests: relayed.clone().map(|relayed| relayed.requests) });
            (after(timeout), FailureKind::Timeout.because(format!("the question had no answer within {timeout:?}")))
        }
        Asked::Approval(call) => {
            let (timeout, expires) = (approvals.timeout, after(approvals.timeout));
            work_on(task);
            task.control.holds += 1;
            task.control.wait = Some(Wait::Approval(Box::new(Hold { id: new_id(), expires, call: call.clone() })));
            let reason = format!("nobody approved {} within {timeout:?} (approvals.timeout)", call.tool);
            (expires, FailureKind::Denied.because(reason))
        }
        Asked::Consent(consent) => {
            move_on(task, Status::now(TaskState::AuthRequired, Some(Content::text(&consent.advice))));
            task.history.extend(task.status.message.clone());
            task.control.wait = Some(Wait::Consent(Box::new(consent.clone())));
            let reason = format!("the call waited a day for the account {}; make it again", consent.account);
            (after(QUESTION_TIMEOUT), FailureKind::Denied.because(reason))
        }
    };
    Suspension { step: parked.step.clone(), until, lapse, upstream_tasks: parked.upstream_tasks.clone() }
}

/// Takes the answer of the caller `by`, and gives the question's outcome. `question` is the id of the one that was read.
pub(super) fn answer(task: &mut Task, by: &str, message: &Message, question: Option<&str>) -> Result<Outcome> {
    if let Some(earlier) = question.and_then(|question| answerer(task, question)) {
        return Err(conflict(&format!("{earlier} has already answered that question")));
    }
    let state = task.status.state;
    if state.is_terminal() {
        let reason = format!("that task is {}; send the message with no task id", state.as_str());
        return Err(FailureKind::Invalid.because(reason).with("state", state.as_str()).caused_by(Cause::TaskEnded));
    }
    let refusal = match &task.control.wait {
        Some(Wait::Question { .. }) => "the caller declined to answer".into(),
        Some(Wait::Consent(consent)) => format!("the caller declined to connect the account {}", consent.account),
        Some(Wait::Approval(_)) => {
            return Err(conflict(
                "that task is not waiting for input, but for an approver; approve or reject its call",
            ));
        }
        None => return Err(conflict("that task is not waiting for input; send the message with no task id")),
    };
    if question.is_some_and(|id| task.status.message.as_ref().is_none_or(|open| open.id != id)) {
        return Err(conflict("that task now asks another question; read it first"));
    }
    task.history.push(message.clone());
    if by != task.owner {
        task.control.answered_by.insert(message.id.clone(), by.into());
    }
    work_on(task);
    Ok(match message.content.metadata.get(Question::DECLINE) {
        Some(Value::Bool(true)) => Err(FailureKind::Denied.because(refusal)),
        _ => Ok(Content::clone(&message.content)),
    })
}

/// Who answered the question with this id, if anyone has.
fn answerer<'a>(task: &'a Task, question: &str) -> Option<&'a String> {
    let asked = task.history.iter().position(|message| message.role == Role::Agent && message.id == question)?;
    let answer = task.history.get(asked + 1).filter(|next| next.role == Role::User)?;
    Some(task.control.answered_by.get(&answer.id).unwrap_or(&task.owner))
}

/// Takes an approver's decision, and gives the approver's name or the rejection.
pub(super) fn decide(task: &mut Task, approver: &Caller, decision: &Decision, approvals: Approvals) -> Result<Outcome> {
    if let Some(too_late) = too_late(task, approver, decision.call.as_deref()) {
        return Err(too_late);
    }
    let hold = task.control.hold().ok_or_else(|| conflict("that task holds no call"))?;
    let (tool, by, call) = (hold.call.tool.clone(), approver.id(), Some(hold.id.clone()));
    if !approver.admin && !approver.approve.contains(&tool) {
        let reason =
            format!("caller {by} may not decide calls to {tool}; that takes `approve`, `admin` or the operator's key");
        return Err(FailureKind::Denied.because(reason));
    }
    if decision.call.as_ref().is_some_and(|call| *call != hold.id) {
        return Err(conflict("that task now holds another call; look at it again"));
    }
    if is_own_call(approver, task, approvals) {
        let reason = "a caller may not decide its own call; use another key, or set `approvals.allow_self = true`";
        return Err(FailureKind::Denied.because(reason));
    }
    if decision.call.is_none() && task.control.holds > 1 {
        return Err(conflict(
            "that task has held another call before this one; look at it, and pass its `id` as `call`",
        ));
    }
    let Decision { approved, reason, .. } = decision.clone();
    let rejection = format!("an approver rejected {tool}: {}", reason.as_deref().unwrap_or("no reason was given"));
    task.control.rulings.push(Ruling { tool, approved, by: by.into(), reason, at: Utc::now(), call });
    end_wait(task, if approved { Ending::Approved } else { Ending::Rejected });
    work_on(task);
    if approved {
        return Ok(Ok(Content::text(by)));
    }
    let cause = Cause::Rejected { approver: by.into() };
    Ok(Err(FailureKind::Denied.because(rejection).with("approver", by).caused_by(cause)))
}

/// What became of this held call, or else of the last, if it waits no more and was this approver's to decide.
pub(crate) fn too_late(task: &Task, approver: &Caller, call: Option<&str>) -> Option<Failure> {
    let is_meant = |event: &HoldEvent<'_>| call.is_none_or(|id| id == event.hold.id);
    let HoldEvent { hold, at, ending, ruling } = task.hold_events().rfind(is_meant)?;
    let (ending, at) = (ending?.as_str(), at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
    let failure = match ruling {
        Some(Ruling { by, reason, .. }) => {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            conflict(&format!("{by} {ending} that call at {at}{reason}")).with("decision", json!(ruling))
        }
        None if ending == Ending::Expired.as_str() => conflict(&format!("that call expired at {at}")),
        None => conflict(&format!("that call was canceled at {at}")),
    };
    (approver.admin || approver.approve.contains(&hold.call.tool)).then_some(failure)
}

fn conflict(reason: &str) -> Failure {
    FailureKind::Invalid.because(reason).caused_by(Cause::Conflict)
}

/// Whether the call is this caller's to make, and so not to decide. The operator may do both.
pub(crate) fn is_own_call(approver: &Caller, task: &Task, approvals: Approvals) -> bool {
    approver.name.as_ref() == Some(&task.owner) && !approver.is_local() && !approvals.allow_self
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sandgate_core::{ConversationId, Event, Held, Step, StepKind, ToolId};

    use super::*;

    fn message() -> Message {
        Message { id: new_id(), role: Role::User, content: Content::text("yes").into() }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Whatever comes in whatever order: each wait takes one reply, of its own kind, and an ended task takes none.
        #[test]
        fn a_task_takes_only_the_reply_that_it_waits_for(happenings in prop::collection::vec(0..8_u8, 0..40)) {
            let approvals = Approvals { timeout: Duration::MAX, ..crate::testing::APPROVALS };
            let context = ConversationId { agent: "a".into(), owner: "ann".into(), id: "c".into() };
            let mut task = Task::new("t".into(), context, message());
            let decision = Decision { approved: true, reason: None, call: None };
            let owner = Caller { name: Some("ann".into()), ..Caller::local() };
            let (mut asks, mut holds, mut ended, mut held) = (false, false, false, 0);
            for happening in happenings {
                let before = task.clone();
                let parked = |asked| Parked { step: Step::begin("/0", StepKind::Question, ""), asked, upstream_tasks: Vec::new() };
                let is_running = !(asks || holds || ended);
                let changes = match happening {
                    0 if is_running => {
                        let question = Question { from: "p".into(), content: Content::text("?"), schema: None, timeout: None, relayed: None };
                        asks = wait(&mut task, &parked(Asked::Question(question)), approvals).until > Utc::now();
                        true
                    }
                    1 if is_running => {
                        let call = Held { tool: ToolId::new("a", "b"), arguments: json!({}), sent: None, protocol: None, summary: String::new(), caller: String::new() };
                        holds = wait(&mut task, &parked(Asked::Approval(call)), approvals).until > Utc::now();
                        held += 1;
                        true
                    }
                    2 => {
                        prop_assert_eq!(answer(&mut task, "ann", &message(), None).is_ok(), asks);
                        std::mem::take(&mut asks)
                    }
                    3 => {
                        let named = task.control.hold().map(|hold| hold.id.clone());
                        let is_bare_enough = decide(&mut task.clone(), &Caller::local(), &decision, approvals).is_ok();
                        prop_assert_eq!(is_bare_enough, holds && held == 1);
                        let decision = Decision { call: named, ..decision.clone() };
                        prop_assert_eq!(decide(&mut task, &Caller::local(), &decision, approvals).is_ok(), holds);
                        std::mem::take(&mut holds)
                    }
                    4 => decide(&mut task, &owner, &decision, approvals).is_ok() || decide(&mut task, &Caller::anonymous(), &decision, approvals).is_ok(),
                    5 if !ended => {
                        move_on(&mut task, Status::now(TaskState::Canceled, None));
                        (asks, holds, ended) = (false, false, true);
                        true
                    }
                    6 if ended => task.apply(&Event::Status { status: Status::now(TaskState::Working, None), control: Default::default() }),
                    7 if holds => {
                        lapse(&mut task);
                        std::mem::take(&mut holds)
                    }
                    _ => false,
                };
                prop_assert!(changes || task == before);
                prop_assert_eq!(task.hold_events().count(), 2 * held - usize::from(holds));
                prop_assert_eq!((task.status.state.is_interrupted(), task.is_held(), task.status.state.is_terminal()), (asks, holds, ended));
            }
        }
    }
}
