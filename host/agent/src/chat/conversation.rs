//! A message to the model: its history, memory and knowledge, then the loop.

use chrono::Utc;
use sandgate_core::{Content, ContextKey, Outcome, Part, Prompt, Result, StepKind, Store, ToolId, Turn};

use super::{Loop, Offered, roles};
use crate::{
    AgentSpec,
    call::{Reach, Scope},
};

pub(super) async fn continue_with(scope: &Scope, model: &str, content: Content) -> Outcome {
    let agent = &scope.agent;
    let context = scope.context.as_deref();
    let text = content.only_text();
    let mut turns = match context {
        Some(context) => {
            let scope = scope.named("history");
            scope
                .read(scope.begin(StepKind::Store, "read history", &()), || {
                    history(&*scope.services.store, agent, context)
                })
                .await?
        }
        None => Vec::new(),
    };
    let instructions = agent.instructions.as_ref().map(|template| template.fill(&scope.caller)).transpose()?;
    let instructions: Vec<_> =
        instructions.into_iter().chain(roles::recall(&scope.named("recall"), &text).await).collect();
    scope.unless_parked()?;
    let instructions = Some(instructions.join("\n\n")).filter(|text| !text.is_empty());
    // Passages serve this message alone, so they stay out of the stored history.
    let passages = roles::search(&scope.named("search"), model, &text).await;
    scope.unless_parked()?;
    turns.extend(passages.into_iter().map(|passage| Turn::User(Content::text(passage))));
    turns.push(Turn::User(Content::from(content.parts)));
    roles::remember(&scope.named("remember"), "user", &text).await;
    scope.unless_parked()?;

    let hidden = roles::tools(agent);
    let model_loop = Loop {
        scope,
        model,
        reach: model_reach(agent, &hidden),
        tools: Offered::All,
        keep: context,
        charge: &|_| Ok(()),
    };
    let answer = model_loop.run(Prompt { instructions, turns, ..Prompt::default() }, 1).await?;
    roles::remember(&scope.named("remember-answer"), "assistant", &answer.only_text()).await;
    Ok(if scope.streaming { Vec::<Part>::new().into() } else { answer })
}

pub(crate) fn model_reach<'a>(agent: &'a AgentSpec, hidden: &'a [ToolId]) -> Reach<'a> {
    Reach::Agent { tools: &agent.tools, except: hidden }
}

/// The history window. It opens with the caller's turn, so it never parts a result from its call.
pub(crate) async fn history(store: &dyn Store, agent: &AgentSpec, context: &ContextKey) -> Result<Vec<Turn>> {
    let age = agent.history_timeout.and_then(|timeout| chrono::Duration::from_std(timeout).ok());
    let since = age.and_then(|age| Utc::now().checked_sub_signed(age));
    let turns = store.turns(context, agent.history_window, since).await?;
    Ok(turns.into_iter().skip_while(|turn| !matches!(turn, Turn::User(_))).collect())
}
