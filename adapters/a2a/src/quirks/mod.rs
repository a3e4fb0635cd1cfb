//! What known peers need beyond the specification, and how each is recognised. Everyone else gets the specification.

mod cleverchatty;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sandgate_core::{
    Content, Failure, FailureKind, Following, Incoming, Message, Result, Role, Status, Task, TaskState, new_id,
};
use serde_json::Value;

pub(crate) use self::cleverchatty::{
    CHAT_SKILL, has_chat_skill, is_cleverchatty_server, notification_line, progress_text, subscription,
};
use self::cleverchatty::{SUBSCRIBE, notifications, slash_command, three_part_stream};
use crate::{
    server::{MethodResult, Request, RpcError, claim_agent_id},
    wire::{Method, Version, metadata},
};

/// A client that cannot follow the specification's replies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quirk {
    /// CleverChatty's CLI and server. They send an empty `kind` and `messageId`.
    ///
    /// They need a Message from `message/send`, and from a stream only statuses of text parts. The CLI shows an answer
    /// only from a `response_received` step, ignores errors in a stream, and sends its slash commands as text.
    CleverChatty,
    /// The IAB Tech Lab buyer agent. It posts to `…/jsonrpc` a message with no `kind`.
    ///
    /// It takes a Task for an empty reply.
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

    pub(crate) async fn serve(self, mut request: Request) -> Result<MethodResult, RpcError> {
        let (version, streams) = (request.version, request.method == Method::Stream);
        let incoming = Incoming { answers_implicitly: self != Self::HiveMindNew, ..request.incoming()? };
        let prompt = incoming.content.only_text();
        if self == Self::CleverChatty && streams && prompt == SUBSCRIBE {
            // The original asks for no agent id here either.
            if let Err(failure) = claim_agent_id(&mut request)
                && failure.kind == FailureKind::Denied
            {
                return Err(failure.into());
            }
            return Ok(MethodResult::Many(notifications(
                &request.visit,
                untracked(&incoming, Ok(Content::default())).task,
            )));
        }
        let following = match self.start(&mut request, &incoming).await {
            Ok(following) => following,
            Err(failure) if self == Self::HiveMindOld || (self == Self::CleverChatty && streams) => {
                untracked(&incoming, Err(failure))
            }
            Err(failure) => return Err(failure.into()),
        };
        Ok(match (self, streams) {
            (Self::CleverChatty, true) => MethodResult::Many(three_part_stream(prompt, following)),
            (Self::CleverChatty | Self::IabBuyer, _) => {
                let task = following.at_rest().await;
                let content = said(&task).map_err(RpcError::internal)?;
                let content = if self == Self::CleverChatty { in_words(&content) } else { content };
                let message = Message { id: new_id(), role: Role::Agent, content: content.into() };
                MethodResult::One(version.dialect().message(&message, Some(&task.id), Some(&task.context_id)))
            }
            (_, false) => MethodResult::One(version.dialect().sent(&self.spoken(following.at_rest().await))),
            (_, true) => MethodResult::Many(self.spoken_stream(version, following)),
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
            stream::iter(answer.into_iter().chain([dialect.status_update(
                &task,
                &task.status,
                &metadata::of_task(&task.control),
                true,
            )]))
        };
        stream::iter([opening]).chain(stream::once(ending).flatten()).boxed()
    }
}

/// What a task at rest has to say to a client that knows only answers and errors.
fn said(task: &Task) -> Result<Content> {
    match (task.status.state, &task.status.message) {
        (TaskState::Completed, _) => Ok(task.answer.clone()),
        (state, Some(question)) if state.is_interrupted() => Ok(Content::clone(&question.content)),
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
        created: chrono::Utc::now(),
        status: outcome.as_ref().map_or_else(Status::failed, |_| Status::now(TaskState::Completed, None)),
        answer: outcome.unwrap_or_default(),
        history: Vec::new(),
        control: Default::default(),
    };
    Following { task, events: stream::empty().boxed() }
}
