//! A message to the model: its memory and knowledge, then the loop.

use sandgate_core::{Content, ToolId, Turn};

use super::{Loop, Offered, Opening, history::Keeper, roles};
use crate::{
    AgentSpec,
    journal::Flow,
    pipeline::{Access, Scope},
};

const RECALLED: &str = "[From your memory of earlier conversations. The user did not write this.]";

pub(super) async fn continue_with(scope: &Scope, model: &str, content: &Content) -> Flow<Content> {
    let (agent, text, message) = (scope.agent(), content.only_text(), Content::from(content.parts.clone()));
    let instructions = agent.instructions.as_ref().map(|template| template.fill(scope.caller())).transpose()?;
    scope.label_attachments().await?;
    let keeper = Keeper::of(scope);
    if let Some(keeper) = keeper.as_ref().filter(|keeper| !keeper.has_written()) {
        keeper.add(&scope.cursor.named("message"), &Turn::User(message.clone()), None).await?;
    }
    let memory = roles::recall(&scope.named("recall"), &text).await?.map(|memory| format!("{RECALLED}\n{memory}"));
    let passages = roles::search(&scope.named("search"), model, &text).await?;
    roles::remember(&scope.named("remember"), "user", &text).await?;

    let hidden = roles::tools(agent);
    let access = model_access(agent, &hidden);
    let model_loop = Loop { scope, model, access, tools: Offered::All, keeper, charge: &|_| Ok(()) };
    let background = memory.into_iter().chain(passages).collect();
    let answer =
        model_loop.run(Opening { instructions, background, message: Some(message), ..Opening::default() }).await?;
    roles::remember(&scope.named("remember-answer"), "assistant", &answer.text).await?;

    let mut rest = if scope.frame.streaming { String::new() } else { answer.text };
    if !answer.unread.is_empty() {
        rest += &format!("\n\n[The model answered without reading {}.]", answer.unread.join("; "));
    }
    Ok(if rest.is_empty() { Content::default() } else { Content::text(rest) })
}

pub(crate) fn model_access<'a>(agent: &'a AgentSpec, hidden: &'a [ToolId]) -> Access<'a> {
    Access::Agent { tools: &agent.tools, except: hidden }
}
