//! Tasks, as an MCP client meets them: round by round, or by the tasks extension.

use rmcp::ErrorData;
use sandgate_core::{
    Content, FailureKind, Following, Incoming, Message, Object, Outcome, Result, Task, TaskState, Wait, new_id,
};
use serde_json::{Value, json};

use super::{Client, Visitor, deciding, waiting::declined};
use crate::{content::write_result, forms::Inquiry};

/// What a `requestState` of ours starts with. The task's id and its question's follow.
pub(super) const OWN_STATE: &str = "t.";

const POLL_MILLIS: u64 = 500;

/// Takes up a task for the client that comes back with `state`. If that has not answered, it is asked again.
pub(super) async fn come_back(
    visitor: &Visitor,
    client: &Client,
    state: &str,
    responses: &Object,
) -> Result<Following, ErrorData> {
    let unknown = || ErrorData::invalid_params("the `requestState` is not one that this gateway gave", None);
    let (id, question) = state.rsplit_once('.').ok_or_else(unknown)?;
    let following = visitor.agent().follow(&visitor.caller, id).await.map_err(error)?;
    if following.task.hold_events().any(|event| event.hold.id == question) {
        return Ok(deciding::decide(visitor, client, &following.task, responses)
            .await
            .map_err(error)?
            .unwrap_or(following));
    }
    if following.task.history.iter().all(|message| message.id != question) {
        return Err(unknown());
    }
    let refuses = responses.get(question).is_some_and(|response| response["action"] != "accept");
    if refuses && following.task.control.consent().is_some() {
        return answer(visitor, id, question, declined()).await.map_err(error);
    }
    match open_question(&following.task)
        .filter(|(open, _)| open.id == question)
        .and_then(|(_, inquiry)| inquiry.answer(responses))
    {
        Some(content) => answer(visitor, id, question, content).await.map_err(error),
        None => Ok(following),
    }
}

/// `tasks/update`. Responses that answer nothing are ignored.
pub(super) async fn update(visitor: &Visitor, client: &Client, id: &str, responses: &Object) -> Result<(), ErrorData> {
    let task = visitor.agent().task(&visitor.caller, id).await.map_err(error)?;
    deciding::decide(visitor, client, &task, responses).await.map_err(error)?;
    match open_question(&task).and_then(|(question, inquiry)| Some((question, inquiry.answer(responses)?))) {
        Some((question, content)) => answer(visitor, id, &question.id, content).await.map(drop).map_err(error),
        None => Ok(()),
    }
}

/// What `tools/call` gives for a task.
pub(super) fn handle(visitor: &Visitor, client: &Client, task: &Task) -> Value {
    let status = match task.status.state {
        _ if deciding::form(visitor, client, task).is_some() => "input_required",
        TaskState::Submitted | TaskState::Working | TaskState::AuthRequired => "working",
        TaskState::InputRequired => "input_required",
        TaskState::Canceled => "cancelled",
        // A tool's error is its result.
        TaskState::Completed | TaskState::Failed | TaskState::Rejected => "completed",
    };
    let mut handle = json!({
        "taskId": task.id,
        "status": status,
        "createdAt": task.created,
        "lastUpdatedAt": task.status.at,
        "ttlMs": null,
        "pollIntervalMs": POLL_MILLIS,
    });
    if task.is_held() {
        handle["statusMessage"] = "The call waits for an approver.".into();
        handle["_meta"] = json!({crate::WAITING: true});
    }
    if let Some(consent) = task.control.consent() {
        handle["statusMessage"] = consent.advice.as_str().into();
    }
    handle
}

/// What `tasks/get` gives.
pub(super) fn in_detail(visitor: &Visitor, client: &Client, task: Task) -> Value {
    let mut detail = handle(visitor, client, &task);
    let form = deciding::form(visitor, client, &task).map(|(_, form)| form);
    if let Some(inquiry) = form.or(open_question(&task).map(|(_, inquiry)| inquiry)) {
        detail["inputRequests"] = inquiry.requests.into();
    } else if detail["status"] == "completed" {
        match write_result(outcome(task)) {
            Ok(result) => detail["result"] = result,
            Err(error) => (detail["status"], detail["error"]) = (json!("failed"), json!(error)),
        }
    }
    detail
}

pub(super) fn error(failure: sandgate_core::Failure) -> ErrorData {
    match failure.kind {
        FailureKind::NotFound | FailureKind::Invalid => ErrorData::invalid_params(failure.message, None),
        _ => ErrorData::internal_error(failure.message, None),
    }
}

pub(super) fn open_question(task: &Task) -> Option<(&Message, Inquiry)> {
    let question = task.status.message.as_ref()?;
    let Some(Wait::Question { requests }) = &task.control.wait else { return None };
    let schema = question.content.metadata.get("schema");
    Some((question, Inquiry::of(&question.content, schema, requests.as_ref(), &question.id)))
}

pub(super) async fn answer(visitor: &Visitor, task: &str, question: &str, content: Content) -> Result<Following> {
    let (task_id, question_id) = (Some(task.into()), Some(question.into()));
    visitor
        .agent()
        .send(
            visitor.caller.clone(),
            Incoming { message_id: new_id(), content, task_id, question_id, ..Incoming::default() },
        )
        .await
}

pub(super) fn outcome(task: Task) -> Outcome {
    match task.status.state {
        TaskState::Completed => Ok(task.answer),
        state if state.is_terminal() => Err(task.status.failure()),
        _ => Err(FailureKind::OutcomeUnknown
            .because(format!("the gateway is stopping; the call goes on as task {}", task.id))),
    }
}
