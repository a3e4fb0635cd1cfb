//! Requests that outlast their client's patience: the same request again joins the task, and collects its outcome.

use chrono::SecondsFormat;
use sandgate_core::{Caller, Failure, FailureKind, Outcome, Part, Result, Task, TaskFilter};

use super::Visitor;

/// How a request stands to its task.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    /// It has made the task, and so may call it off.
    Made,
    /// An earlier request has.
    Joined,
    /// It brings the client's response to the task's last round.
    Resumed,
}

/// The answer to a request whose task goes on without it.
pub(super) fn pending(caller: &Caller, task: &Task) -> Failure {
    let id = &task.id;
    let state = match (task.control.hold(), task.control.consent()) {
        (Some(hold), _) => format!("The call to {} waits for approval, as task {id}, and has not run.", hold.call.tool),
        (_, Some(consent)) => format!("The call waits for the user, as task {id}. Tell them: {}", consent.advice),
        _ => format!("The call no longer waits for approval, and is still running, as task {id}."),
    };
    let next = match task.control.request_key {
        Some(_) if caller.person().is_none() => {
            "Call again with the same arguments, in this session, to get its outcome. That will not run it twice."
                .into()
        }
        Some(_) => "Call again with the same arguments to get its outcome. That will not run it twice.".into(),
        None => format!(
            "Do not call again: with no key and no session, that would be a new call. GET /api/v1/tasks/{id} has its outcome."
        ),
    };
    FailureKind::InputRequired
        .because(format!("{state}\n{next}"))
        .with("_meta", serde_json::json!({ "sandgate/task": id }))
}

/// The outcome for a request that has joined, which may be older than the request.
pub(super) fn dated(outcome: Outcome, task: &Task) -> Outcome {
    let at = task.status.at.to_rfc3339_opts(SecondsFormat::Secs, true);
    match outcome {
        Ok(mut content) => {
            content.metadata.insert("sandgate/endedAt".into(), at.as_str().into());
            content.metadata.insert(
                crate::content::POSTSCRIPT.into(),
                format!("[This call ran at {at}, once, as task {}.]", task.id).into(),
            );
            Ok(content)
        }
        Err(mut failure) => {
            let note = format!("[This call ended at {at}, as task {}.]", task.id);
            failure.message = format!("{}\n{note}", failure.message);
            if let Some(blocks) = failure.extra.as_mut().and_then(|extra| extra.get_mut("content")?.as_array_mut()) {
                blocks.push(crate::content::block(Part::Text(note)));
            }
            Err(failure)
        }
    }
}

/// Whether a message to `chat` needs a key of its session's own. A client that has reconnected has no conversation
/// yet, and takes up the task that it left. One that has a conversation means that one, whatever it said in another.
pub(super) async fn is_apart(visitor: &Visitor, session: &str, shared_key: &str, own_key: &str) -> Result<bool> {
    let agent = visitor.agent();
    if agent.task_with_key(own_key).await?.is_some() {
        return Ok(true);
    }
    if agent.task_with_key(shared_key).await?.is_none_or(|task| task.context_id == session) {
        return Ok(false);
    }
    let filter = TaskFilter { context_id: Some(session.into()), page_size: 1, ..TaskFilter::default() };
    Ok(!agent.list(&visitor.caller, filter).await?.tasks.is_empty())
}

/// The task may be another request's, and the client's labels may have been cleared since it began.
pub(super) async fn hand_over(visitor: &Visitor, task: &Task) -> Result<()> {
    visitor.agent().hand_over(&visitor.caller, visitor.session.as_deref(), task).await
}

/// The client has the task's outcome or its question. From here on, the same request is a new one.
pub(super) async fn collect(visitor: &Visitor, task: &Task) {
    if let Some(key) = task.control.request_key.as_ref()
        && let Err(failure) = visitor.agent().replace_key(&task.id, key, None).await
    {
        tracing::warn!(task = task.id, "an outcome may be collected twice: {failure}");
    }
}
