//! What each method does.

use sandgate_core::{
    Caller, FailureKind, Following, Incoming, Message, Result, Role, Task, TaskFilter, TaskState, new_id,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Reply, RpcError, Visit, card, push, stream};
use crate::{
    quirks::Quirk,
    wire::{Method, Version, errors::Code, read},
};

/// With `"message"` under this key in its metadata, an answer goes out as a Message and not as a Task.
const REPLY_AS: &str = "sandgate.reply_as";

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 100;

pub(crate) struct Request {
    pub(crate) visit: Visit,
    pub(crate) version: Version,
    pub(crate) method: Method,
    pub(crate) id: Value,
    pub(crate) params: Value,
}

pub(super) async fn serve(mut request: Request) -> Result<Reply, RpcError> {
    request.visit.require_spoken()?;
    if request.version == Version::V1 {
        read::with_json_names(&mut request.params);
    }
    if let Some(tenant) = read::text(&request.params["tenant"]) {
        request.visit.turn_to(tenant)?;
    }
    match request.method {
        Method::Send | Method::Stream => match Quirk::of(&request) {
            Some(quirk) => quirk.serve(request).await,
            None => send(request).await,
        },
        Method::Get => {
            let (task, shown) = request.find("id").await?;
            Ok(Reply::One(request.version.dialect().task(&request.with_history(Task { id: shown, ..task })?)))
        }
        Method::Cancel => cancel(request).await,
        Method::List => list(&request).await.map(Reply::One),
        Method::Subscribe => {
            let (task, shown) = request.find("id").await?;
            let mut following = request.visit.agent.follow(&request.visit.caller, &task.id).await?;
            let state = following.task.status.state;
            if state.is_terminal() {
                return Err(RpcError::new(
                    Code::Unsupported,
                    format!("that task is {}; get it instead", state.as_str()),
                ));
            }
            following.task.id = shown;
            Ok(Reply::Many(stream::results(request.version, following)))
        }
        Method::SetHook | Method::GetHook | Method::ListHooks | Method::DeleteHook => {
            push::serve(request).await.map(Reply::One)
        }
        Method::Card => Ok(Reply::One(card::write(&request.visit, request.version == Version::V1))),
    }
}

async fn send(mut request: Request) -> Result<Reply, RpcError> {
    let (settings, message) = (request.settings(), &request.params["message"]);
    let at_once = settings["returnImmediately"] == true || settings["blocking"] == false;
    if request.version == Version::V03
        && message.is_object()
        && (message["messageId"].is_null() || message["role"].is_null())
    {
        return Err(RpcError::invalid_params("`message` must have a `messageId` and a `role`"));
    }
    let config = ["taskPushNotificationConfig", "pushNotificationConfig", "pushNotification"].map(|key| &settings[key]);
    let hook =
        config.into_iter().find(|config| config.is_object()).map(|config| push::hook(&request, config)).transpose()?;
    request.history_length()?;
    claim_agent_id(&mut request)?;
    let mut following = request.start(Incoming { hook, ..request.incoming()? }).await?;
    if request.method == Method::Stream {
        following.task = request.with_history(following.task)?;
        // A message that is sent again finds its task asking already, and ends where the first one did.
        if following.task.status.state.is_interrupted() {
            let (status, metadata) = (following.task.status.clone(), following.task.metadata.clone());
            following.events = Box::pin(futures::stream::iter([sandgate_core::Event::Status { status, metadata }]));
        }
        return Ok(Reply::Many(stream::results(request.version, following)));
    }
    let (task, dialect) = (if at_once { following.task } else { following.at_rest().await }, request.version.dialect());
    if task.answer.metadata.get(REPLY_AS).is_some_and(|form| form == "message") && request.version != Version::V01 {
        let message = Message { id: task.id, role: Role::Agent, content: task.answer };
        return Ok(Reply::One(dialect.replied(&message, &task.context_id)));
    }
    Ok(Reply::One(dialect.sent(&request.with_history(task)?)))
}

async fn cancel(mut request: Request) -> Result<Reply, RpcError> {
    let (before, shown) = request.find("id").await?;
    let task = Task { id: shown, ..request.visit.agent.cancel(&request.visit.caller, &before.id).await? };
    if before.status.state.is_terminal() || task.status.state != TaskState::Canceled {
        return Err(RpcError::new(Code::NotCancelable, format!("that task is already {}", task.status.state.as_str())));
    }
    Ok(Reply::One(request.version.dialect().task(&task)))
}

async fn list(request: &Request) -> Result<Value, RpcError> {
    let (params, dialect) = (&request.params, request.version.dialect());
    let page_size = number(params, "pageSize")?.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&page_size) {
        return Err(RpcError::invalid_params(format!("`pageSize` must be from 1 to {MAX_PAGE}")));
    }
    let state = read::text(&params["status"]).filter(|name| *name != "TASK_STATE_UNSPECIFIED");
    let state = state
        .map(|_| read::state(&params["status"]).ok_or_else(|| RpcError::invalid_params("`status` is no task state")));
    let since = read::text(&params["statusTimestampAfter"]).map(str::parse).transpose();
    let filter = TaskFilter {
        context_id: read::text(&params["contextId"]).map(Into::into),
        state: state.transpose()?,
        since: since.map_err(|_| RpcError::invalid_params("`statusTimestampAfter` must be an RFC 3339 time"))?,
        page_token: read::text(&params["pageToken"]).map(Into::into),
        page_size: page_size as usize,
        ..TaskFilter::default()
    };
    request.history_length()?;
    let page = request.visit.agent.list(&request.visit.caller, filter).await?;
    let shown = |mut task: Task| {
        if params["includeArtifacts"] != true && params["includeArtifacts"] != "true" {
            task.answer.parts.clear();
        }
        request.with_history(task).map(|task| dialect.task(&task))
    };
    let tasks = page.tasks.into_iter().map(shown).collect::<Result<Value, _>>()?;
    Ok(
        json!({"tasks": tasks, "nextPageToken": page.next.unwrap_or_default(), "pageSize": page_size, "totalSize": page.total}),
    )
}

/// Takes the agent id from the message's metadata.
pub(crate) fn claim_agent_id(request: &mut Request) -> Result<()> {
    let Request { visit: Visit { agent, caller, .. }, params, .. } = request;
    let claims = [&params["message"]["metadata"]["agent_id"], &params["metadata"]["agent_id"]];
    if let Some(claimed) = claims.into_iter().find_map(read::text) {
        caller.agent_id = Some(claimed.parse()?);
    }
    if caller.agent_id.is_none() && agent.profile().agent_id_required {
        return Err(FailureKind::Invalid.because("agent ID is required; put `agent_id` in the message's metadata"));
    }
    Ok(())
}

impl Request {
    /// The message that is sent.
    pub(crate) fn incoming(&self) -> Result<Incoming> {
        let (params, message) = (&self.params, &self.params["message"]);
        let mut content = read::content(message)?;
        if content.parts.is_empty() {
            return Err(FailureKind::Invalid.because("`message` must have `parts`, such as [{\"text\": \"Hello\"}]"));
        }
        // Some clients put on the request what belongs on the message.
        for (key, value) in params["metadata"].as_object().into_iter().flatten() {
            content.metadata.entry(key).or_insert_with(|| value.clone());
        }
        let id = |candidates: &[&Value]| {
            candidates.iter().find_map(|id| read::label(id, "an id", read::MAX_ID).transpose()).transpose()
        };
        let chosen = if self.version == Version::V01 { id(&[&params["id"]])? } else { None };
        if self.version == Version::V01 && chosen.is_none() {
            return Err(FailureKind::Invalid.because("`id` must name the task"));
        }
        Ok(Incoming {
            message_id: id(&[&message["messageId"]])?.unwrap_or_else(new_id),
            context_id: id(&[&message["contextId"], &params["contextId"], &params["sessionId"]])?,
            task_id: id(&[&message["taskId"]])?,
            new_task_id: chosen,
            content,
            answers_implicitly: false,
            hook: None,
        })
    }

    /// Sends it. A 0.1 client names its task in the same way whether it starts or answers it.
    pub(crate) async fn start(&self, mut incoming: Incoming) -> Result<Following> {
        let Visit { agent, caller, .. } = &self.visit;
        let Some(chosen) = incoming.new_task_id.take() else { return agent.send(caller.clone(), incoming).await };
        let id = self.scoped(&chosen);
        match agent.task(caller, &id).await {
            Ok(_) => incoming.task_id = Some(id),
            Err(failure) if failure.kind == FailureKind::NotFound => incoming.new_task_id = Some(id),
            Err(failure) => return Err(failure),
        }
        let mut following = agent.send(caller.clone(), incoming).await?;
        following.task.id = chosen;
        Ok(following)
    }

    /// The task that a parameter names, and its id as the client knows it. 0.1 and 0.3 share some methods' names, so
    /// it is the id that tells which this is.
    pub(super) async fn find(&mut self, key: &str) -> Result<(Task, String)> {
        let Visit { agent, caller, .. } = &self.visit;
        let id = read::text(&self.params[key])
            .ok_or_else(|| FailureKind::Invalid.because(format!("`{key}` must name a task")))?;
        let task = match agent.task(caller, id).await {
            Err(failure) if failure.kind == FailureKind::NotFound && self.version != Version::V1 => {
                let task = agent.task(caller, &self.scoped(id)).await.map_err(|_| failure)?;
                self.version = Version::V01;
                task
            }
            found => found?,
        };
        Ok((task, id.into()))
    }

    /// Our id for a task whose id the client chose, so that callers cannot collide or probe for each other's.
    fn scoped(&self, chosen: &str) -> String {
        let owner: &Caller = &self.visit.caller;
        let key = json!([self.visit.agent.profile().id, owner.id(), chosen]).to_string();
        hex::encode(&Sha256::digest(key)[..16])
    }

    fn settings(&self) -> &Value {
        self.params.get("configuration").unwrap_or(&self.params)
    }

    fn history_length(&self) -> Result<Option<u64>, RpcError> {
        number(self.settings(), "historyLength")
    }

    fn with_history(&self, mut task: Task) -> Result<Task, RpcError> {
        if let Some(length) = self.history_length()? {
            task.history.drain(..task.history.len().saturating_sub(length as usize));
        }
        Ok(task)
    }
}

fn number(holder: &Value, key: &str) -> Result<Option<u64>, RpcError> {
    let value = &holder[key];
    let parsed = value.as_u64().or_else(|| value.as_str()?.parse().ok());
    if parsed.is_none() && !value.is_null() {
        return Err(RpcError::invalid_params(format!("`{key}` must be a whole number, and not negative")));
    }
    Ok(parsed)
}
