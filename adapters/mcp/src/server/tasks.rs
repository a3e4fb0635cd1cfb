//! Tasks, as an MCP client meets them: seen through to their end, round by round, or by the tasks extension.

use rmcp::ErrorData;
use sandgate_core::{
    Content, Event, FailureKind, Following, Incoming, Message, Object, Outcome, Result, Task, TaskState, Update, Wait,
    Watcher, new_id,
};
use serde_json::{Value, json};

use super::{Client, Visitor, calls::Completion};
use crate::{content::write_result, forms::Inquiry};

/// What a `requestState` of ours starts with. The task's id and its question's follow.
pub(super) const OWN_STATE: &str = "t.";

const POLL_MILLIS: u64 = 500;

/// Follows a task to its end, and puts its questions to the client. One that the client cannot be asked is the result.
pub(super) async fn see_through(visitor: &Visitor, mut following: Following, client: &Client) -> Result<Completion> {
    let id = following.task.id.clone();
    let to_the_end = async {
        let mut was_held = false;
        loop {
            if following.task.is_held() {
                client.note_hold(format!("The call waits for an approver, as task {id}."));
            } else if was_held && !following.task.status.state.is_terminal() {
                client.note("The call no longer waits.".into());
            }
            was_held = following.task.is_held();
            if let Some((question, inquiry)) = open_question(&following.task) {
                if !client.can_answer(&inquiry) {
                    return Ok(Completion::Done(Ok(question.content.clone())));
                }
                if client.is_stateless() {
                    let state = format!("{OWN_STATE}{id}.{}", question.id);
                    return Ok(Completion::Round(json!({"inputRequests": inquiry.requests, "requestState": state})));
                }
                let declined = || Content {
                    metadata: Object::from_iter([(sandgate_core::Question::DECLINE.into(), true.into())]),
                    ..Content::text("")
                };
                let content = client.inquire(&inquiry, None).await.unwrap_or_else(|_| declined());
                following = answer(visitor, &id, &question.id, content).await?;
            }
            match following.next().await {
                Some(Event::Progress(progress)) => client.update(Update::Progress(progress)),
                Some(_) => {}
                None => return Ok(Completion::Done(outcome(following.task))),
            }
        }
    };
    match client.canceled.run_until_cancelled(to_the_end).await {
        Some(reply) => reply,
        None => Err(visitor.agent().cancel(&visitor.caller, &id).await?.status.failure()),
    }
}

/// Takes up a task for the client that comes back with `state`. If that has not answered, it is asked again.
pub(super) async fn come_back(visitor: &Visitor, state: &str, responses: &Object) -> Result<Following, ErrorData> {
    let unknown = || ErrorData::invalid_params("the `requestState` is not one that this gateway gave", None);
    let (id, question) = state.rsplit_once('.').ok_or_else(unknown)?;
    let following = visitor.agent().follow(&visitor.caller, id).await.map_err(error)?;
    if following.task.history.iter().all(|message| message.id != question) {
        return Err(unknown());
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
pub(super) async fn update(visitor: &Visitor, id: &str, responses: &Object) -> Result<(), ErrorData> {
    let task = visitor.agent().task(&visitor.caller, id).await.map_err(error)?;
    match open_question(&task).and_then(|(question, inquiry)| Some((question, inquiry.answer(responses)?))) {
        Some((question, content)) => answer(visitor, id, &question.id, content).await.map(drop).map_err(error),
        None => Ok(()),
    }
}

/// What `tools/call` gives for a task.
pub(super) fn handle(task: &Task) -> Value {
    let status = match task.status.state {
        TaskState::Submitted | TaskState::Working => "working",
        TaskState::InputRequired | TaskState::AuthRequired => "input_required",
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
    handle
}

/// What `tasks/get` gives.
pub(super) fn in_detail(task: Task) -> Value {
    let mut detail = handle(&task);
    if let Some((_, inquiry)) = open_question(&task) {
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

fn open_question(task: &Task) -> Option<(&Message, Inquiry)> {
    let question = task.status.message.as_ref()?;
    let Some(Wait::Question { requests }) = &task.control.wait else { return None };
    let schema = question.content.metadata.get("schema");
    Some((question, Inquiry::of(&question.content, schema, requests.as_ref(), &question.id)))
}

async fn answer(visitor: &Visitor, task: &str, question: &str, content: Content) -> Result<Following> {
    let (task_id, question_id) = (Some(task.into()), Some(question.into()));
    visitor
        .agent()
        .send(
            visitor.caller.clone(),
            Incoming { message_id: new_id(), content, task_id, question_id, ..Incoming::default() },
        )
        .await
}

fn outcome(task: Task) -> Outcome {
    match task.status.state {
        TaskState::Completed => Ok(task.answer),
        state if state.is_terminal() => Err(task.status.failure()),
        _ => Err(FailureKind::OutcomeUnknown
            .because(format!("the gateway is stopping; the call goes on as task {}", task.id))),
    }
}
