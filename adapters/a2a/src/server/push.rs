//! Push notifications: the methods that configure them, and what is posted.

use sandgate_core::{Hook, HttpRequest, Result, Task};
use serde_json::{Value, json};

use super::{Request, RpcError, Visit};
use crate::wire::{Method, Version, errors::Code, hook::Config, read};

pub(super) async fn serve(mut request: Request) -> Result<Value, RpcError> {
    require_pushes(&request.visit)?;
    let is_v1 = request.version == Version::V1;
    let key = if is_v1 || request.params["taskId"].is_string() { "taskId" } else { "id" };
    let (task, shown) = request.find(key).await?;
    let (Visit { agent, caller, .. }, params, dialect) = (&request.visit, &request.params, request.version.dialect());
    let written = |hook: &Hook| Config::of(hook).map(|config| dialect.hook(&shown, &config));
    let wanted = read::text(&params[if is_v1 { "id" } else { "pushNotificationConfigId" }]);
    let unnamed = || RpcError::invalid_params("the request must name a push notification config by its id");
    Ok(match request.method {
        Method::SetHook => {
            let hook = hook(&request, if is_v1 { params } else { &params["pushNotificationConfig"] })?;
            agent.set_hook(caller, &task.id, &hook).await?;
            written(&hook)?
        }
        Method::DeleteHook => {
            agent.remove_hook(caller, &task.id, wanted.ok_or_else(unnamed)?).await?;
            if is_v1 { json!({}) } else { Value::Null }
        }
        Method::ListHooks => {
            let configs = agent.hooks(caller, &task.id).await?.iter().map(written).collect::<Result<Value>>()?;
            if is_v1 { json!({ "configs": configs }) } else { configs }
        }
        _ => {
            let hooks = agent.hooks(caller, &task.id).await?;
            let found = hooks.iter().find(|hook| wanted.is_none_or(|id| hook.id == id));
            written(
                found.ok_or_else(|| RpcError::new(Code::NoTask, "that task has no such push notification config"))?,
            )?
        }
    })
}

pub(super) fn hook(request: &Request, config: &Value) -> Result<Hook, RpcError> {
    require_pushes(&request.visit)?;
    let task_id = read::text(&request.params["id"]).filter(|_| request.version == Version::V01).map(Into::into);
    Ok(Config { task_id, ..Config::read(config, request.version)? }.to_hook())
}

fn require_pushes(visit: &Visit) -> Result<(), RpcError> {
    let refusal = || RpcError::new(Code::NoPush, "this agent sends no push notifications; subscribe to the task");
    visit.agent.profile().pushes.then_some(()).ok_or_else(refusal)
}

/// What tells a peer's webhook of its task, in the dialect that the peer spoke.
pub fn push_request(hook: &Hook, task: &Task) -> Result<HttpRequest> {
    let Config { url, token, scheme, credentials, version, task_id, .. } = Config::of(hook)?;
    let body = version.dialect().sent(&Task { id: task_id.unwrap_or_else(|| task.id.clone()), ..task.clone() });
    let media_type = if version == Version::V1 { "application/a2a+json" } else { "application/json" };
    let authorization =
        credentials.map(|credentials| format!("{} {credentials}", scheme.as_deref().unwrap_or("Bearer")));
    let headers = [
        ("Content-Type", Some(media_type.into())),
        ("Authorization", authorization),
        ("X-A2A-Notification-Token", token),
    ];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    Ok(HttpRequest { method: "POST".into(), url, headers, body: body.to_string().into(), timeout: None })
}
