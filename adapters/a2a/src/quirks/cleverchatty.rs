//! CleverChatty's own protocol inside A2A: slash commands, three-part progress, and notifications.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sandgate_core::{
    Announcement, Content, Event, Failure, Following, Incoming, Object, Part, Progress, Result, Status, Task,
    TaskState, Turn,
};
use serde_json::{Value, json};

use super::said;
use crate::{
    server::Visit,
    wire::{Version, read},
};

/// The text by which CleverChatty's CLI asks for notifications.
pub(super) const SUBSCRIBE: &str = "__subscribe_notifications__";
/// Its CLI ends a stream at a line of 64 KiB.
const LONGEST_PART: usize = 60_000;
/// The first part of each of its progress events.
const STEPS: [&str; 7] = [
    "prompt_accepted",
    "memory_retrieval",
    "rag_retrieval",
    "thinking",
    "tool_calling",
    "tool_error",
    "response_received",
];

pub(super) async fn slash_command(Visit { agent, caller, .. }: &Visit, incoming: &Incoming) -> Result<Option<String>> {
    let context = incoming.context_id.as_deref().unwrap_or_default();
    let lines: Vec<String> = match incoming.content.only_text().trim().to_lowercase().as_str() {
        "/hello" => return Ok(Some("hello!".into())),
        "/bye" | "/quit" | "/exit" => return agent.forget(caller, context).await.map(|()| Some("Bye!".into())),
        "/servers" => agent
            .model_tools(caller)
            .iter()
            .map(|(source, tools)| format!("- {} ({}): {} tools", source.name, source.kind, tools.len()))
            .collect(),
        "/tools" => agent
            .model_tools(caller)
            .iter()
            .flat_map(|(_, tools)| tools)
            .map(|tool| format!("- {}: {}", tool.name, tool.description))
            .collect(),
        "/history" => agent.history(caller, context).await?.iter().map(history_line).collect(),
        _ => return Ok(None),
    };
    Ok(Some(if lines.is_empty() { "There are none.".into() } else { lines.join("\n") }))
}

fn history_line(turn: &Turn) -> String {
    match turn {
        Turn::User(content) => format!("User: {}", content.to_text()),
        Turn::Assistant(answer) => {
            let calls = answer.tool_requests.iter().map(|request| format!("[{} {}]", request.name, request.arguments));
            format!("Assistant: {}{}", answer.text, calls.collect::<String>())
        }
        Turn::Tool(response) => {
            format!("Tool: {}", response.outcome.as_ref().map_or_else(Failure::to_string, Content::to_text))
        }
    }
}

fn text_status(task: &Task, state: TaskState, texts: &[&str]) -> Value {
    let fit = |text: &&str| {
        let mut escaped = 0;
        let over = text.char_indices().find(|(_, c)| {
            escaped += if c.is_control() || "\"\\".contains(*c) { 6 } else { c.len_utf8() };
            escaped > LONGEST_PART
        });
        Part::Text(over.map_or_else(
            || (*text).into(),
            |(end, _)| format!("{}\n[The rest is too long for this client.]", &text[..end]),
        ))
    };
    let status = Status::now(state, Some(texts.iter().map(fit).collect::<Vec<_>>().into()));
    Version::V03.dialect().status_update(task, &status, &Object::new(), state != TaskState::Working)
}

pub(super) fn three_part_stream(prompt: String, following: Following) -> BoxStream<'static, Value> {
    let [accepted, recalling, searching, thinking, calling, failing, answering] = STEPS;
    let step = |task: &Task, parts: [&str; 3]| text_status(task, TaskState::Working, &parts);
    let opening = step(&following.task, [accepted, &prompt, ""]);
    let rest = stream::unfold(Some(following), move |following| async move {
        let mut following = following?;
        let event = if following.task.is_at_rest() { None } else { following.next().await };
        let task = &following.task;
        let results = match event {
            Some(Event::Progress(Progress::Recalling)) => vec![step(task, [recalling, "Recalling...", ""])],
            Some(Event::Progress(Progress::Searching)) => {
                vec![step(task, [searching, "Searching knowledge database ...", ""])]
            }
            Some(Event::Progress(Progress::Thinking)) => vec![step(task, [thinking, "Thinking...", ""])],
            Some(Event::Progress(Progress::Note { text })) => vec![step(task, [thinking, &text, ""])],
            Some(Event::Progress(Progress::ToolCall { tool, .. })) => {
                vec![step(task, [calling, &format!("Using tool: {tool}"), &tool])]
            }
            Some(Event::Progress(Progress::ToolResult { tool, error: Some(error), .. })) => {
                vec![step(task, [failing, &error, &tool])]
            }
            Some(_) => Vec::new(),
            None => {
                let results = match said(task).map(|content| content.to_text()) {
                    Ok(text) => {
                        vec![step(task, [answering, &text, ""]), text_status(task, TaskState::Completed, &[&text])]
                    }
                    Err(failure) => vec![text_status(task, TaskState::Failed, &[&failure.message])],
                };
                return Some((results, None));
            }
        };
        Some((results, Some(following)))
    });
    stream::iter([opening]).chain(rest.flat_map(stream::iter)).boxed()
}

pub(super) fn notifications(visit: &Visit, task: Task) -> BoxStream<'static, Value> {
    let opening =
        text_status(&task, TaskState::Working, &["notification_subscribed", "Notification subscription active"]);
    let rest = stream::unfold((task, visit.agent.announcements(&visit.caller)), async |(task, mut announcements)| {
        let say = |parts: &[&str]| Some(text_status(&task, TaskState::Working, parts));
        let result = match tokio::time::timeout(Duration::from_secs(30), announcements.next()).await {
            Err(_) => say(&["keepalive", "Connection active"]),
            Ok(announcement) => match announcement? {
                Announcement::ToolsChanged => None,
                Announcement::Report { text } => say(&["agent_message", &text]),
                Announcement::Notification { upstream, method, params, monitored } => {
                    let description =
                        ["description", "message"].iter().find_map(|key| params[key].as_str()).unwrap_or(&method);
                    let (monitoring, processing) = if monitored { ("monitored", "pending") } else { ("", "") };
                    say(&[
                        "mcp_notification",
                        &upstream,
                        &method,
                        description,
                        monitoring,
                        processing,
                        &params.to_string(),
                    ])
                }
            },
        };
        Some((result, (task, announcements)))
    });
    stream::iter([opening]).chain(rest.filter_map(std::future::ready)).boxed()
}

/// The id of the skill that takes plain messages.
pub(crate) const CHAT_SKILL: &str = "ai_chat";

/// Whether an upstream is a CleverChatty server: its card names no version, and has the skill `ai_chat`.
///
/// It keeps a conversation only under a context id that the client makes up, and its library wants a trailing slash.
pub(crate) fn is_cleverchatty_server(card: &Value) -> bool {
    has_chat_skill(card) && read::text(&card["protocolVersion"]).is_none() && card["supportedInterfaces"].is_null()
}

/// Whether an agent is a CleverChatty server or a Sandgate.
pub(crate) fn has_chat_skill(card: &Value) -> bool {
    card["skills"].as_array().is_some_and(|skills| skills.iter().any(|skill| skill["id"] == CHAT_SKILL))
}

/// What is worth showing of a `working` status. A CleverChatty server's has three parts, and repeats prompt and answer.
pub(crate) fn progress_text(content: &Content) -> String {
    let texts: Vec<_> = content.parts.iter().filter_map(|part| part.as_text()).collect();
    match texts[..] {
        ["tool_calling" | "tool_error", text, _] => text.into(),
        [step, _, _] if STEPS.contains(&step) => String::new(),
        _ => texts.join("\n"),
    }
}

/// The parameters by which CleverChatty's CLI subscribes to notifications. Sandgate takes them too.
pub(crate) fn subscription(metadata: Object) -> Value {
    let parts = [json!({"kind": "text", "text": SUBSCRIBE})];
    json!({"message": {"kind": "", "messageId": "", "role": "user", "parts": parts, "metadata": metadata}})
}

/// One event of that subscription, as a line for a person.
pub(crate) fn notification_line(result: &Value) -> Option<String> {
    let content = read::content(&result["status"]["message"]).ok()?;
    match content.parts.iter().filter_map(|part| part.as_text()).collect::<Vec<_>>()[..] {
        ["agent_message", text] => Some(text.into()),
        ["mcp_notification", upstream, _, description, ..] => Some(format!("{upstream}: {description}")),
        _ => None,
    }
}
