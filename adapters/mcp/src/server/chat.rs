//! Tasks, as an MCP client meets them: the tool `chat`, and a call that a policy holds.

use sandgate_core::{
    Content, Event, FailureKind, Following, Incoming, Outcome, Profile, Question, TaskState, Tool, Update, Watcher,
    new_id,
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Client, Visitor};

pub(super) const NAME: &str = "chat";

pub(super) fn tool(profile: &Profile) -> Tool {
    let properties = json!({
        "message": {"type": "string", "description": "What to say to the agent."},
        "context_id": {"type": "string", "description": "Names the conversation. By default it is the session."},
    });
    let description = format!("Talks to {}. {}", profile.name, profile.chat_description);
    Tool::new(NAME, description, json!({"type": "object", "properties": properties, "required": ["message"]}))
}

pub(super) async fn talk(
    visitor: &Visitor,
    session: Option<String>,
    arguments: &Value,
    client: &Client,
    canceled: &CancellationToken,
) -> Outcome {
    let text =
        arguments["message"].as_str().ok_or_else(|| FailureKind::Invalid.because("chat needs `message`, as text"))?;
    let context_id = arguments["context_id"].as_str().map(Into::into).or(session);
    let message = Incoming {
        message_id: new_id(),
        content: Content::text(text),
        context_id,
        answers_implicitly: true,
        ..Incoming::default()
    };
    let following = visitor.agent.send(visitor.caller.clone(), message).await?;
    let context_id = following.task.context_id.clone();
    let mut content = see_through(visitor, following, client, canceled).await?;
    content.metadata.insert("sandgate/contextId".into(), context_id.into());
    Ok(content)
}

/// Follows a task to its end, and puts its questions to the client. One that the client cannot be asked is the result.
pub(super) async fn see_through(
    visitor: &Visitor,
    mut following: Following,
    client: &Client,
    canceled: &CancellationToken,
) -> Outcome {
    let Visitor { agent, caller } = visitor;
    let id = following.task.id.clone();
    let to_the_end = async {
        loop {
            if following.task.is_held() {
                client.note(format!("The call waits for an approver, as task {id}."));
            }
            if following.task.status.state.is_interrupted() {
                let content = following.task.status.message.clone().map(|message| message.content).unwrap_or_default();
                let schema = content.metadata.get("schema").cloned();
                let content = match client
                    .ask(Question { from: NAME.into(), content: content.clone(), schema, timeout: None })
                    .await
                {
                    Ok(answer) => answer,
                    Err(failure) if failure.kind == FailureKind::Unavailable => return Ok(content),
                    Err(_) => Content {
                        metadata: [("decline".to_owned(), true.into())].into_iter().collect(),
                        ..Content::text("")
                    },
                };
                let answer =
                    Incoming { message_id: new_id(), content, task_id: Some(id.clone()), ..Incoming::default() };
                following = agent.send(caller.clone(), answer).await?;
            }
            match following.next().await {
                Some(Event::Progress(progress)) => client.update(Update::Progress(progress)),
                Some(_) => {}
                None if following.task.status.state == TaskState::Completed => return Ok(following.task.answer),
                None => return Err(following.task.status.failure()),
            }
        }
    };
    match canceled.run_until_cancelled(to_the_end).await {
        Some(outcome) => outcome,
        None => Err(agent.cancel(caller, &id).await?.status.failure()),
    }
}
