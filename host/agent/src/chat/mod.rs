//! What an agent does with a message.

mod conversation;
mod model_loop;
mod roles;
mod search;

use std::{fmt::Write, sync::Arc};

use sandgate_core::{A2aRequest, CHAT_SKILL, Content, FailureKind, Outcome, Outgoing, Result, ToolCall, abridge};

pub(crate) use self::{
    conversation::{history, model_reach},
    model_loop::{Loop, Offered},
    roles::tools as role_tools,
};
use crate::{
    call::{self, MessageArguments, Reach, Scope},
    catalog::Item,
    sources::Raw,
};

/// The key in a message's metadata that names a tool.
const SKILL: &str = "skill";

/// The tool that a message calls directly, if it names one. An unknown one is refused before there is a task.
pub(crate) async fn named_skill(scope: &Scope, content: &Content) -> Result<Option<Arc<Item>>> {
    let name = match content.metadata.get(SKILL) {
        None | Some(serde_json::Value::Null) => return Ok(None),
        Some(name) => {
            name.as_str().ok_or_else(|| FailureKind::Invalid.because("`skill` must be a skill's id, as text"))?
        }
    };
    if name.is_empty() || name == CHAT_SKILL {
        return Ok(None);
    }
    let unknown = || {
        let meant = Reach::published(&scope.agent).meant(scope, name);
        let advice = meant.map_or("the card lists them".into(), |meant| format!("the nearest is {meant}"));
        FailureKind::Invalid.because(format!("there is no skill {:?}; {advice}", abridge(name, 100)))
    };
    match Reach::published(&scope.agent).find(scope, name).await {
        Ok(item) if scope.agent.publish.contains(&item.entry.id) => Ok(Some(item)),
        // A source that is down or a policy that is broken is no fault of the message, so the task reports it.
        Err(failure) if failure.kind != FailureKind::NotFound => Err(failure),
        _ => Err(unknown()),
    }
}

/// Answers a message.
pub(crate) async fn respond(scope: &Scope, skill: Option<Arc<Item>>, mut content: Content) -> Outcome {
    let agent = &scope.agent;
    content.metadata.shift_remove(SKILL);
    if let Some(item) = skill {
        return call_with(scope, &Reach::published(agent), &item, content).await;
    }
    if let Some(tool) = &agent.chat {
        let item = scope.toolbox.by_name_or_id(tool).await?;
        return call_with(scope, &Reach::everything(), &item, content).await;
    }
    if let Some(model) = &agent.model {
        return Box::pin(conversation::continue_with(scope, model, content)).await;
    }
    let text = content.only_text();
    let Some(command) = text.trim().strip_prefix('/') else { return Ok(guide(scope)) };
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    let item = Reach::published(agent).find(scope, name).await?;
    call_with(scope, &Reach::published(agent), &item, Content::text(arguments.trim())).await
}

async fn call_with(scope: &Scope, reach: &Reach<'_>, item: &Item, content: Content) -> Outcome {
    let tool = &item.entry.tool;
    reach.admit(scope, &item.entry)?;
    let arguments = match item.offer.raw {
        Some(Raw::Message) => MessageArguments::of(A2aRequest::Send(Outgoing::new(content))),
        _ => tool.arguments_from(&content)?,
    };
    call::run(scope, reach, item, ToolCall::new(tool.name.clone(), arguments)).await
}

/// What an agent with no model says to plain text.
fn guide(scope: &Scope) -> Content {
    let mut text = String::from(
        "This agent has no model, so it cannot answer in its own words. To add one, start it with \
         `--model ollama:qwen2.5:3b`, or set `model` under [agent] in sandgate.toml.",
    );
    let items = Reach::published(&scope.agent).list(&scope.toolbox, &scope.caller);
    if !items.is_empty() {
        text.push_str("\n\nIts skills work without one. Send `/SKILL ARGUMENTS`:");
    }
    for tool in items.iter().map(|item| &item.entry.tool) {
        let _ = write!(text, "\n- /{}: {}", tool.name, abridge(&tool.description, 120));
    }
    Content::text(text)
}
