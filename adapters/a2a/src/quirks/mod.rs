//! What known peers need beyond the specification, and how each is recognised. Everyone else gets the specification.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sandgate_core::{
    Announcement, CHAT_SKILL, Content, Event, Failure, Following, Incoming, Message, Object, Progress, Result, Role,
    Status, Task, TaskState, Turn, new_id,
};
use serde_json::Value;

use crate::{
    server::{Reply, Request, RpcError, Visit, claim_agent_id},
    wire::{Method, Version, read},
};

/// A client that cannot follow the specification's replies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quirk {
    /// CleverChatty's CLI and server. They send an empty `kind` and `messageId`.
    ///
    /// They need a Message from `message/send`, and from a stream only statuses of text parts. The CLI shows an answer
    /// only from a `response_received` step, ignores errors in a stream, and sends its slash commands as text.
    CleverChatty,
    /// The IAB Tech Lab buyer agent. It posts to `…/jsonrpc` a message with no `kind`, and takes a Task for an empty reply.
    IabBuyer,
    /// HiveMind's plugin up to 0.1.2a1. It speaks 0.1, with the task's id as the request's.
    ///
    /// It reads the first text part of an artifact, and neither a status nor an error in a stream.
    HiveMindOld,
    /// HiveMind's plugin from 0.1.3a1. It puts `lang` in each message's metadata.
    ///
    /// It speaks each status and each chunk aloud, and no data. So it gets the answer once, whole, and as text.
    HiveMindNew,
}

impl Quirk {
    pub(crate) fn of(Request { visit, version, method, id, params }: &Request) -> Option<Self> {
        let message = &params["message"];
        let is_plain_send = *method == Method::Send && params["configuration"].is_null();
        // None of these clients sets a webhook or asks for history.
        let mut settings = [params, &params["configuration"]].into_iter().filter_map(Value::as_object).flatten();
        let is_advanced = |key: &str| key == "historyLength" || key.to_lowercase().contains("pushnotification");
        let asks_for_more = settings.any(|(key, value)| is_advanced(key) && !value.is_null());
        match version {
            _ if asks_for_more && message["kind"] != "" => None,
            Version::V03 if message["kind"] == "" && message["messageId"] == "" => Some(Self::CleverChatty),
            Version::V03 if message["kind"].is_null() && is_plain_send && visit.path.ends_with("/jsonrpc") => {
                Some(Self::IabBuyer)
            }
            Version::V01 if *id == params["id"] => Some(Self::HiveMindOld),
            Version::V1 | Version::V03 if message["metadata"]["lang"].is_string() => {
                let waits = params["configuration"]["returnImmediately"] != true
                    && params["configuration"]["blocking"] != false;
                waits.then_some(Self::HiveMindNew)
            }
            _ => None,
        }
    }

    pub(crate) async fn serve(self, mut request: Request) -> Result<Reply, RpcError> {
        let (version, streams) = (request.version, request.method == Method::Stream);
        let incoming = Incoming { answers_implicitly: self != Self::HiveMindNew, ..request.incoming()? };
        let prompt = incoming.content.only_text();
        if self == Self::CleverChatty && streams && prompt == SUBSCRIBE {
            // The original asks for no agent id here either.
            drop(claim_agent_id(&mut request));
            return Ok(Reply::Many(notifications(&request.visit, untracked(&incoming, Ok(Content::default())).task)));
        }
        let following = match self.start(&mut request, &incoming).await {
            Ok(following) => following,
            Err(failure) if self == Self::HiveMindOld || (self == Self::CleverChatty && streams) => {
                untracked(&incoming, Err(failure))
            }
            Err(failure) => return Err(failure.into()),
        };
        Ok(match (self, streams) {
            (Self::CleverChatty, true) => Reply::Many(three_part_stream(prompt, following)),
            (Self::CleverChatty | Self::IabBuyer, _) => {
                let task = following.at_rest().await;
                let content = said(&task).map_err(RpcError::internal)?;
                let content = if self == Self::CleverChatty { in_words(&content) } else { content };
                let message = Message { id: new_id(), role: Role::Agent, content };
                Reply::One(version.dialect().message(&message, Some(&task.id), Some(&task.context_id)))
            }
            (_, false) => Reply::One(version.dialect().sent(&self.spoken(following.at_rest().await))),
            (_, true) => Reply::Many(self.spoken_stream(version, following)),
        })
    }

    async fn start(self, request: &mut Request, incoming: &Incoming) -> Result<Following> {
        claim_agent_id(request)?;
        if self == Self::CleverChatty
            && let Some(report) = slash_command(&request.visit, incoming).await?
        {
            return Ok(untracked(incoming, Ok(Content::text(report))));
        }
        request.start(incoming.clone()).await
    }

    /// The task with what there is to say in the one place where HiveMind looks.
    fn spoken(self, mut task: Task) -> Task {
        task.answer = match (self, said(&task)) {
            // It reads a question and a failure from the status, unless there is an artifact.
            (Self::HiveMindNew, _) if task.status.message.is_some() || task.status.state == TaskState::Canceled => {
                Content::default()
            }
            (_, Ok(content)) => in_words(&content),
            (_, Err(failure)) => Content::text(failure.message),
        };
        task
    }

    fn spoken_stream(self, version: Version, following: Following) -> BoxStream<'static, Value> {
        let dialect = version.dialect();
        let opening = dialect.opening(&Task { answer: Content::default(), ..following.task.clone() });
        let ending = async move {
            let task = self.spoken(following.at_rest().await);
            let answer =
                (!task.answer.parts.is_empty()).then(|| dialect.artifact_update(&task, &task.answer, false, true));
            stream::iter(answer.into_iter().chain([dialect.status_update(&task, &task.status, &task.metadata, true)]))
        };
        stream::iter([opening]).chain(stream::once(ending).flatten()).boxed()
    }
}

/// What a task at rest has to say to a client that knows only answers and errors.
fn said(task: &Task) -> Result<Content> {
    match (task.status.state, &task.status.message) {
        (TaskState::Completed, _) => Ok(task.answer.clone()),
        (state, Some(question)) if state.is_interrupted() => Ok(question.content.clone()),
        _ if task.is_held() => Ok(Content::text(format!("The call waits for an approver, as task {}.", task.id))),
        _ => Err(task.status.failure()),
    }
}

fn in_words(content: &Content) -> Content {
    Content::text(content.to_text())
}

/// An outcome that never was a task, in the shape of one.
fn untracked(incoming: &Incoming, outcome: Result<Content, Failure>) -> Following {
    let task = Task {
        id: incoming.new_task_id.clone().unwrap_or_else(new_id),
        context_id: incoming.context_id.clone().unwrap_or_else(new_id),
        agent: String::new(),
        owner: String::new(),
        created: None,
        status: outcome.as_ref().map_or_else(Status::failed, |_| Status::now(TaskState::Completed, None)),
        answer: outcome.unwrap_or_default(),
        history: Vec::new(),
        metadata: Object::new(),
    };
    Following { task, events: stream::empty().boxed() }
}

/// The text by which CleverChatty's CLI asks for notifications.
const SUBSCRIBE: &str = "__subscribe_notifications__";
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

async fn slash_command(Visit { agent, caller, .. }: &Visit, incoming: &Incoming) -> Result<Option<String>> {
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
        sandgate_core::Part::Text(over.map_or_else(
            || (*text).into(),
            |(end, _)| format!("{}\n[The rest is too long for this client.]", &text[..end]),
        ))
    };
    let status = Status::now(state, Some(texts.iter().map(fit).collect::<Vec<_>>().into()));
    Version::V03.dialect().status_update(task, &status, &Object::new(), state != TaskState::Working)
}

fn three_part_stream(prompt: String, following: Following) -> BoxStream<'static, Value> {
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

fn notifications(visit: &Visit, task: Task) -> BoxStream<'static, Value> {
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
    let parts = [serde_json::json!({"kind": "text", "text": SUBSCRIBE})];
    serde_json::json!({"message": {"kind": "", "messageId": "", "role": "user", "parts": parts, "metadata": metadata}})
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
