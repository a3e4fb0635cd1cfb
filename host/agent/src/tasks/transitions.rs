//! The task's state machine: what each happening makes of a task. Nothing here does any I/O.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sandgate_core::{
    Caller, Content, ContextKey, Failure, FailureKind, Holds, Message, Object, Outcome, Question, Result, Status, Step,
    Task, TaskState, ToolId, Waiting, new_id,
};
use serde_json::{Value, json};

use crate::{Approvals, journal::Asked};

/// How long a question waits, unless the asker says.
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

pub(crate) fn new_task(id: String, ContextKey { agent, owner, id: context_id }: ContextKey, message: Message) -> Task {
    let status = Status::now(TaskState::Working, None);
    Task {
        id,
        context_id,
        agent,
        owner,
        created: Some(status.at),
        status,
        answer: Content::default(),
        history: vec![message],
        metadata: Object::new(),
        holds: Holds::default(),
    }
}

/// Gives the task a status in which it waits for nobody.
pub(super) fn move_on(task: &mut Task, status: Status) {
    task.metadata.shift_remove(Task::WAITING);
    task.holds.rewritten = None;
    task.status = status;
}

pub(super) fn work_on(task: &mut Task) {
    move_on(task, Status::now(TaskState::Working, None));
}

/// A question makes the task input-required. A held call leaves it working, with `waiting` in its metadata.
pub(super) fn wait(task: &mut Task, step: Step, asked: &Asked, approvals: Approvals) -> Waiting {
    let after = |timeout: Duration| -> DateTime<Utc> { Utc::now() + timeout.min(LONGEST_WAIT) };
    let (until, lapse) = match asked {
        Asked::Question(Question { from, content, schema, timeout }) => {
            let (mut content, timeout) = (content.clone(), timeout.unwrap_or(QUESTION_TIMEOUT));
            content.metadata.insert("from".into(), json!(from));
            content.metadata.extend(schema.clone().map(|schema| ("schema".to_owned(), schema)));
            move_on(task, Status::now(TaskState::InputRequired, Some(content)));
            task.history.extend(task.status.message.clone());
            (after(timeout), FailureKind::Timeout.because(format!("the question had no answer within {timeout:?}")))
        }
        Asked::Approval(call) => {
            let (mut held, Approvals { timeout, .. }) = (json!(call), approvals);
            (held["kind"], held["id"], held["expires"]) = (json!("approval"), json!(new_id()), json!(after(timeout)));
            work_on(task);
            task.holds.count += 1;
            task.holds.rewritten = call.sent.clone().map(|sent| std::mem::replace(&mut held["arguments"], sent));
            task.metadata.insert(Task::WAITING.into(), held);
            let reason = format!("nobody approved {} within {timeout:?} (approvals.timeout)", call.tool);
            (after(timeout), FailureKind::Denied.because(reason))
        }
    };
    Waiting { step, until, lapse, upstream_tasks: Vec::new() }
}

/// Takes the caller's answer, and gives the question's outcome. `question` is the id of the one that was read.
pub(super) fn answer(task: &mut Task, message: &Message, question: Option<&str>) -> Result<Outcome> {
    let state = task.status.state;
    if state.is_terminal() {
        let reason = format!("that task is {}; send the message with no task id", state.as_str());
        return Err(FailureKind::Invalid.because(reason).with("state", state.as_str()).with(Failure::CONFLICT, true));
    }
    if !state.is_interrupted() {
        let reason = match task.is_held() {
            true => "that task is not waiting for input, but for an approver; approve or reject its call",
            false => "that task is not waiting for input; send the message with no task id",
        };
        return Err(FailureKind::Invalid.because(reason).with(Failure::CONFLICT, true));
    }
    if question.is_some_and(|id| task.status.message.as_ref().is_none_or(|open| open.id != id)) {
        return Err(FailureKind::Invalid
            .because("that task now asks another question; read it first")
            .with(Failure::CONFLICT, true));
    }
    task.history.push(message.clone());
    work_on(task);
    Ok(match message.content.metadata.get(Question::DECLINE) {
        Some(Value::Bool(true)) => Err(FailureKind::Denied.because("the caller declined to answer")),
        _ => Ok(message.content.clone()),
    })
}

/// Takes an approver's decision, and gives the approver's name or the rejection.
pub(super) fn decide(task: &mut Task, approver: &Caller, decision: &Decision, approvals: Approvals) -> Result<Outcome> {
    let held = task
        .metadata
        .get(Task::WAITING)
        .ok_or_else(|| FailureKind::Invalid.because("that task holds no call").with(Failure::CONFLICT, true))?;
    let (tool, by) = (ToolId::from(held["tool"].as_str().unwrap_or_default().to_owned()), approver.id());
    if !approver.admin && !approver.approve.contains(&tool) {
        let reason =
            format!("caller {by} may not decide calls to {tool}; that takes `approve`, `admin` or the operator's key");
        return Err(FailureKind::Denied.because(reason));
    }
    if decision.call.as_deref().is_some_and(|call| held["id"] != call) {
        return Err(FailureKind::Invalid
            .because("that task now holds another call; look at it again")
            .with(Failure::CONFLICT, true));
    }
    if is_own_call(approver, task, approvals) {
        let reason = "a caller may not decide its own call; use another key, or set `approvals.allow_self = true`";
        return Err(FailureKind::Denied.because(reason));
    }
    if decision.call.is_none() && (task.holds.count > 1 || task.metadata.contains_key("decisions")) {
        let reason = "that task has held another call before this one; look at it, and pass its `id` as `call`";
        return Err(FailureKind::Invalid.because(reason).with(Failure::CONFLICT, true));
    }
    let Decision { approved, reason, .. } = decision;
    if let Value::Array(decisions) = task.metadata.entry("decisions").or_insert(json!([])) {
        decisions.push(json!({"tool": tool, "approved": approved, "by": by, "reason": reason, "at": Utc::now()}));
    }
    work_on(task);
    let reason = reason.as_deref().unwrap_or("no reason was given");
    let rejection =
        || FailureKind::Denied.because(format!("an approver rejected {tool}: {reason}")).with("approver", by);
    Ok(approved.then(|| Content::text(by)).ok_or_else(rejection))
}

/// Whether the call is this caller's to make, and so not to decide. The operator may do both.
pub(crate) fn is_own_call(approver: &Caller, task: &Task, approvals: Approvals) -> bool {
    approver.name.as_ref() == Some(&task.owner) && !approver.is_local() && !approvals.allow_self
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sandgate_core::{Event, Held, Role, StepKind};

    use super::*;

    fn message() -> Message {
        Message { id: new_id(), role: Role::User, content: Content::text("yes") }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Whatever comes in whatever order: each wait takes one reply, of its own kind, and an ended task takes none.
        #[test]
        fn a_task_takes_only_the_reply_that_it_waits_for(happenings in prop::collection::vec(0..8_u8, 0..40)) {
            let approvals = Approvals { timeout: Duration::MAX, allow_self: false };
            let context = ContextKey { agent: "a".into(), owner: "ann".into(), id: "c".into() };
            let mut task = new_task("t".into(), context, message());
            let decision = Decision { approved: true, reason: None, call: None };
            let owner = Caller { name: Some("ann".into()), ..Caller::local() };
            let (mut asks, mut holds, mut ended, mut held) = (false, false, false, 0);
            for happening in happenings {
                let (before, step) = (task.clone(), Step::begin("/0", StepKind::Question, ""));
                let is_running = !(asks || holds || ended);
                let changes = match happening {
                    0 if is_running => {
                        let question = Question { from: "p".into(), content: Content::text("?"), schema: None, timeout: None };
                        asks = wait(&mut task, step, &Asked::Question(question), approvals).until > Utc::now();
                        true
                    }
                    1 if is_running => {
                        let call = Held { tool: ToolId::new("a", "b"), arguments: json!({}), sent: None, protocol: None, summary: String::new() };
                        holds = wait(&mut task, step, &Asked::Approval(call), approvals).until > Utc::now();
                        held += 1;
                        true
                    }
                    2 => {
                        prop_assert_eq!(answer(&mut task, &message(), None).is_ok(), asks);
                        std::mem::take(&mut asks)
                    }
                    3 => {
                        let named = task.metadata.get(Task::WAITING).and_then(|held| held["id"].as_str().map(Into::into));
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
                    6 if ended => task.apply(&Event::Status { status: Status::now(TaskState::Working, None), metadata: Object::new() }),
                    7 if holds => {
                        work_on(&mut task);
                        std::mem::take(&mut holds)
                    }
                    _ => false,
                };
                prop_assert!(changes || task == before);
                prop_assert_eq!((task.status.state.is_interrupted(), task.is_held(), task.status.state.is_terminal()), (asks, holds, ended));
            }
        }
    }
}
