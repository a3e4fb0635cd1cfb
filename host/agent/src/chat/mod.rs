//! What an agent does with a message.
//!
//! A `conversation` gives the `model_loop` its `history`. Before each turn of the model, the `window` fits that into
//! the model's budget: it cuts large texts to `excerpts`, chooses the tools to `offer`, and has a `summary` made.

mod conversation;
mod excerpts;
mod exchange;
mod history;
mod model_loop;
mod near_misses;
mod offer;
mod roles;
mod search;
mod summary;
#[cfg(test)]
mod tests;
mod trial;
mod turn;
mod window;

use std::{fmt::Write, sync::Arc};

use sandgate_core::{A2aRequest, Content, FailureKind, Incoming, Outgoing, Result, Sender, ToolCall, abridge};

pub(crate) use self::{
    conversation::model_access,
    history::seen_turns,
    model_loop::{GuestLoop, Loop, Offered},
    roles::tools as role_tools,
    trial::try_model,
    window::Opening,
};
use crate::{
    catalog::CatalogTool,
    journal::Flow,
    pipeline::{self, Access, MessageArguments, Scope},
    sources::Raw,
};

/// Refuses a message that names no published tool. A source that is down is no fault of the message, so its task says that.
pub(crate) async fn require_skill(scope: &Scope, name: &str) -> Result<()> {
    let found = Access::published(scope.agent()).look_up(scope, name).await;
    match as_skill(scope, name, found) {
        Err(failure) if failure.kind == FailureKind::Invalid => Err(failure),
        _ => Ok(()),
    }
}

/// The tool that was found for a message's skill, if it is published.
fn as_skill(scope: &Scope, name: &str, found: Result<Arc<CatalogTool>>) -> Result<Arc<CatalogTool>> {
    match found {
        Ok(item) if scope.agent().publish.contains(&item.entry.id) => Ok(item),
        Err(failure) if failure.kind != FailureKind::NotFound => Err(failure),
        _ => {
            let meant = Access::published(scope.agent()).meant(scope, name);
            let advice = meant.map_or("the card lists them".into(), |meant| format!("the nearest is {meant}"));
            Err(FailureKind::Invalid.because(format!("there is no skill {:?}; {advice}", abridge(name, 100))))
        }
    }
}

/// Answers a message.
pub(crate) async fn respond(scope: &Scope, skill: Option<&str>, content: &Content) -> Flow<Content> {
    let agent = scope.agent();
    if scope.principal.sender != Sender::Person {
        // The message has what its client has read, and the answer will have what the context has.
        scope.level_labels().await?;
    }
    // Text that stands for a call's arguments cannot vouch for them.
    if skill.map_or(agent.chat.is_some() || agent.model.is_some(), |_| content.first_data().is_some()) {
        scope.keep_words(content).await?;
    }
    if let Some(name) = skill {
        Box::pin(pipeline::connect_to_list(scope, &Access::published(agent), name)).await?;
        let item = as_skill(scope, name, Access::published(agent).find(scope, name).await)?;
        return call_with(scope, &Access::published(agent), &item, content).await;
    }
    if let Some(tool) = &agent.chat {
        let item = scope.generation().by_name_or_id(tool).await?;
        return call_with(scope, &Access::everything(), &item, content).await;
    }
    if let Some(model) = &agent.model {
        return Box::pin(conversation::continue_with(scope, model, content)).await;
    }
    let text = content.only_text();
    let Some(command) = text.trim().strip_prefix('/') else { return Ok(guide(scope)) };
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    let item = Access::published(agent).find(scope, name).await?;
    call_with(scope, &Access::published(agent), &item, &Content::text(arguments.trim())).await
}

async fn call_with(scope: &Scope, access: &Access<'_>, item: &CatalogTool, content: &Content) -> Flow<Content> {
    let tool = &item.entry.tool;
    access.admit(scope, &item.entry)?;
    let arguments = match item.source_tool.raw {
        Some(Raw::Message) => {
            // The skill that the message names is ours, and means nothing to the next agent.
            let mut content = content.clone();
            content.metadata.shift_remove(Incoming::SKILL);
            MessageArguments::of(A2aRequest::Send(Outgoing::new(content)))
        }
        _ => tool.arguments_from(content)?,
    };
    pipeline::run(scope, access, item, ToolCall::new(tool.name.clone(), arguments)).await
}

/// What an agent with no model says to plain text.
fn guide(scope: &Scope) -> Content {
    let mut text = String::from(
        "This agent has no model, so it cannot answer in its own words. To add one, start it with \
         `--model ollama:qwen2.5:3b`, or set `model` under [agent] in sandgate.toml.",
    );
    let items = Access::published(scope.agent()).list(scope.generation(), scope.caller());
    if !items.is_empty() {
        text.push_str("\n\nIts skills work without one. Send `/SKILL ARGUMENTS`:");
    }
    for tool in items.iter().map(|item| &item.entry.tool) {
        let _ = write!(text, "\n- /{}: {}", tool.name, abridge(&tool.description, 120));
    }
    Content::text(text)
}
