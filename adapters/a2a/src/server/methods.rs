//! What each method does.

use sandgate_core::{FailureKind, Incoming, Message, Result, Role, Task, TaskFilter, TaskState, object};
use serde_json::Value;

use super::{MethodResult, Request, RpcError, Visit, card, push, request::number, stream};
use crate::{
    quirks::Quirk,
    wire::{Method, Version, errors::Code, read},
};

/// With `"message"` under this key in its metadata, an answer goes out as a Message and not as a Task.
const REPLY_AS: &str = "sandgate.reply_as";

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 100;

pub(super) async fn serve(mut request: Request) -> Result<MethodResult, RpcError> {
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
            Ok(MethodResult::One(request.version.dialect().task(&request.with_history(Task { id: shown, ..task })?)))
        }
        Method::Cancel => cancel(request).await,
        Method::List => list(&request).await.map(MethodResult::One),
        Method::Subscribe => {
            let (id, shown) = request.find("id").await.map(|(task, shown)| (task.id, shown))?;
            let mut following = request.visit.agent.follow(&request.visit.caller, &id).await?;
            let state = following.task.status.state;
            if state.is_terminal() {
                return Err(RpcError::new(
                    Code::Unsupported,
                    format!("that task is {}; get it instead", state.as_str()),
                ));
            }
            following.task.id = shown;
            Ok(MethodResult::Many(stream::results(request.version, following)))
        }
        Method::SetHook | Method::GetHook | Method::ListHooks | Method::DeleteHook => {
            push::serve(request).await.map(MethodResult::One)
        }
        Method::Card => {
            Ok(MethodResult::One(serde_json::json!(card::write(&request.visit, request.version == Version::V1))))
        }
    }
}

async fn send(mut request: Request) -> Result<MethodResult, RpcError> {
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
    let incoming = Incoming { hook, ..request.incoming()? };
    // It may be large, and the reply may be long in coming.
    request.params["message"].take();
    let mut following = request.start(incoming).await?;
    if request.method == Method::Stream {
        following.task = request.with_history(following.task)?;
        // A message that is sent again finds its task asking already, and ends where the first one did.
        if following.task.status.state.is_interrupted() {
            let (status, control) = (following.task.status.clone(), following.task.control.clone());
            following.events =
                Box::pin(futures::stream::iter([sandgate_core::Event::Status { status, control: control.into() }]));
        }
        return Ok(MethodResult::Many(stream::results(request.version, following)));
    }
    let (task, dialect) = (if at_once { following.task } else { following.at_rest().await }, request.version.dialect());
    if task.answer.metadata.get(REPLY_AS).is_some_and(|form| form == "message") && request.version != Version::V01 {
        let message = Message { id: task.id, role: Role::Agent, content: task.answer.into() };
        return Ok(MethodResult::One(dialect.replied(&message, &task.context_id)));
    }
    Ok(MethodResult::One(dialect.sent(&request.with_history(task)?)))
}

async fn cancel(mut request: Request) -> Result<MethodResult, RpcError> {
    let (before, shown) = request.find("id").await?;
    let task = Task { id: shown, ..request.visit.agent.cancel(&request.visit.caller, &before.id).await? };
    if before.status.state.is_terminal() || task.status.state != TaskState::Canceled {
        return Err(RpcError::new(Code::NotCancelable, format!("that task is already {}", task.status.state.as_str())));
    }
    Ok(MethodResult::One(request.version.dialect().task(&task)))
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
    let next = page.next.unwrap_or_default();
    Ok(object! {"tasks": tasks, "nextPageToken": next, "pageSize": page_size, "totalSize": page.total})
}

/// Takes the agent id from the message's metadata.
pub(crate) fn claim_agent_id(request: &mut Request) -> Result<()> {
    let Request { visit: Visit { agent, caller, .. }, params, .. } = request;
    let claims = [&params["message"]["metadata"]["agent_id"], &params["metadata"]["agent_id"]];
    if let Some(claimed) = claims.into_iter().find_map(read::text) {
        caller.claim(claimed)?;
    }
    if caller.agent_id.is_none() && agent.profile().agent_id_required {
        return Err(FailureKind::Invalid.because("agent ID is required; put `agent_id` in the message's metadata"));
    }
    Ok(())
}
