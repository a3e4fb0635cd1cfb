//! A message to the model: its history, memory and knowledge, then the loop.

use chrono::Utc;
use sandgate_core::{Content, ConversationId, Prompt, Result, StepKind, Store, ToolId, Turn};

use super::{Loop, Offered, roles};
use crate::{
    AgentSpec,
    journal::Flow,
    pipeline::{Access, Scope},
};

pub(super) async fn continue_with(scope: &Scope, model: &str, content: Content) -> Flow<Content> {
    let (agent, conversation, text) = (scope.agent(), scope.conversation(), content.only_text());
    let mut turns = match &conversation {
        Some(conversation) => {
            let cursor = scope.cursor.named("history");
            let reading = || history(&*scope.services().store, agent, conversation);
            cursor.read(cursor.begin(StepKind::Store, "read history", &()), reading).await?
        }
        None => Vec::new(),
    };
    let instructions = agent.instructions.as_ref().map(|template| template.fill(scope.caller())).transpose()?;
    let memory = roles::recall(&scope.named("recall"), &text).await?;
    let instructions: Vec<_> = instructions.into_iter().chain(memory).collect();
    let instructions = Some(instructions.join("\n\n")).filter(|text| !text.is_empty());
    // Passages serve this message alone, so they stay out of the stored history.
    let passages = roles::search(&scope.named("search"), model, &text).await?;
    turns.extend(passages.into_iter().map(|passage| Turn::User(Content::text(passage))));
    turns.push(Turn::User(Content::from(content.parts)));
    roles::remember(&scope.named("remember"), "user", &text).await?;

    let hidden = roles::tools(agent);
    let model_loop = Loop {
        scope,
        model,
        access: model_access(agent, &hidden),
        tools: Offered::All,
        keep: conversation.as_ref(),
        charge: &|_| Ok(()),
    };
    let answer = model_loop.run(Prompt { instructions, turns, ..Prompt::default() }, 1).await?;
    roles::remember(&scope.named("remember-answer"), "assistant", &answer.only_text()).await?;
    Ok(if scope.frame.streaming { Content::default() } else { answer })
}

pub(crate) fn model_access<'a>(agent: &'a AgentSpec, hidden: &'a [ToolId]) -> Access<'a> {
    Access::Agent { tools: &agent.tools, except: hidden }
}

/// The history window. It opens with the caller's turn, so it never parts a result from its call.
pub(crate) async fn history(store: &dyn Store, agent: &AgentSpec, conversation: &ConversationId) -> Result<Vec<Turn>> {
    let age = agent.history_timeout.and_then(|timeout| chrono::Duration::from_std(timeout).ok());
    let since = age.and_then(|age| Utc::now().checked_sub_signed(age));
    let turns = store.turns(conversation, agent.history_window, since).await?;
    Ok(turns.into_iter().skip_while(|turn| !matches!(turn, Turn::User(_))).collect())
}
