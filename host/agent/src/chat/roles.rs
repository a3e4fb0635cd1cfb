//! Memory and knowledge: tools that the host calls around a message, and the model never sees.
//!
//! They only add to an answer, so a failure is logged and the message goes on without them.

use sandgate_core::{Content, Progress, Prompt, ToolCall, ToolId, Turn, Update};
use serde_json::{Value, json};

use crate::{
    AgentSpec,
    journal::{Flow, ended},
    pipeline::{self, Access, Errand, Scope, found_text},
};

const RECALL: &str = "recall";
const REMEMBER: &str = "remember";
const SEARCH: &str = "knowledge_search";
const PASSAGES: usize = 3;

pub(crate) fn tools(agent: &AgentSpec) -> Vec<ToolId> {
    let memory = agent.memory.iter().flat_map(|source| [RECALL, REMEMBER].map(|tool| ToolId::new(source, tool)));
    memory.chain(agent.knowledge.iter().map(|knowledge| ToolId::new(&knowledge.source, SEARCH))).collect()
}

pub(super) async fn recall(scope: &Scope, query: &str) -> Flow<Option<String>> {
    let Some(source) = &scope.agent().memory else { return Ok(None) };
    announce(scope, Progress::Recalling);
    consult(scope, source, Errand::Recall, json!({ "query": query }), query).await
}

pub(super) async fn remember(scope: &Scope, role: &str, contents: &str) -> Flow<()> {
    if let Some(source) = &scope.agent().memory {
        let arguments = json!({"role": role, "contents": contents});
        consult(scope, source, Errand::Remember, arguments, &format!("{role}: {contents}")).await?;
    }
    Ok(())
}

pub(super) async fn search(scope: &Scope, model: &str, text: &str) -> Flow<Vec<String>> {
    let Some(knowledge) = &scope.agent().knowledge else { return Ok(Vec::new()) };
    announce(scope, Progress::Searching);
    let mut query = text.to_owned();
    if knowledge.rewrite.is_some() {
        let turns = vec![Turn::User(Content::text(text))];
        let prompt = Prompt { instructions: knowledge.rewrite.clone(), turns, ..Prompt::default() };
        match scope.step().model_turn(model, &prompt, &[], &|_| ()).await {
            Ok(answer) if !answer.text.trim().is_empty() => query = answer.text.trim().into(),
            Ok(_) => {}
            Err(failure) => tracing::warn!("the search keeps its first query: {failure}"),
        }
    }
    let found =
        consult(scope, &knowledge.source, Errand::Search, json!({"query": query, "num": PASSAGES}), &query).await?;
    let found = found.unwrap_or_default().replace("\r\n", "\n");
    let passages = found.split("\n\n").map(str::trim).filter(|passage| !passage.is_empty());
    Ok(passages.map(|passage| format!("{}{passage}", knowledge.prefix)).collect())
}

fn announce(scope: &Scope, step: Progress) {
    if !scope.cursor.had_begun("0") {
        scope.frame.watcher.update(Update::Progress(step));
    }
}

/// The tool's text, unless it has nothing to say. An A2A skill takes one `message`, so it gets `in_words`.
async fn consult(
    scope: &Scope,
    source: &str,
    errand: Errand,
    arguments: Value,
    in_words: &str,
) -> Flow<Option<String>> {
    let tool = match errand {
        Errand::Recall => RECALL,
        Errand::Remember => REMEMBER,
        Errand::Search => SEARCH,
    };
    let calling = async {
        let item = scope.generation().by_id(ToolId::new(source, tool).as_str()).await?;
        let shown = &item.entry.tool;
        let takes_words = shown.input_schema["properties"].as_object().is_some_and(|all| all.keys().eq(["message"]));
        let arguments = if takes_words { json!({ "message": in_words }) } else { arguments };
        let mut step = scope.step();
        step.frame.errand = Some(errand);
        pipeline::run(&step, &Access::Chosen, &item, ToolCall::new(shown.name.clone(), arguments)).await
    };
    Ok(match ended(calling.await)? {
        Ok(content) => found_text(&content),
        Err(failure) => {
            tracing::warn!("{tool} was left out: {failure}");
            None
        }
    })
}
