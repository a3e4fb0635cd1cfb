//! Memory and knowledge: tools that the host calls around a message, and the model never sees.
//!
//! They only add to an answer, so a failure is logged and the message goes on without them.

use sandgate_core::{Content, Progress, Prompt, ToolCall, ToolId, Turn, Update};
use serde_json::{Value, json};

use crate::{
    AgentSpec,
    call::{self, Reach, Scope},
};

const RECALL: &str = "recall";
const REMEMBER: &str = "remember";
const SEARCH: &str = "knowledge_search";
const PASSAGES: usize = 3;

pub(crate) fn tools(agent: &AgentSpec) -> Vec<ToolId> {
    let memory = agent.memory.iter().flat_map(|source| [RECALL, REMEMBER].map(|tool| ToolId::new(source, tool)));
    memory.chain(agent.knowledge.iter().map(|knowledge| ToolId::new(&knowledge.source, SEARCH))).collect()
}

pub(super) async fn recall(scope: &Scope, query: &str) -> Option<String> {
    let source = scope.agent.memory.as_ref()?;
    announce(scope, Progress::Recalling);
    consult(scope, source, RECALL, json!({ "query": query }), query).await
}

pub(super) async fn remember(scope: &Scope, role: &str, contents: &str) {
    if let Some(source) = &scope.agent.memory {
        consult(scope, source, REMEMBER, json!({"role": role, "contents": contents}), &format!("{role}: {contents}"))
            .await;
    }
}

pub(super) async fn search(scope: &Scope, model: &str, text: &str) -> Vec<String> {
    let Some(knowledge) = &scope.agent.knowledge else { return Vec::new() };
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
    let found = consult(scope, &knowledge.source, SEARCH, json!({"query": query, "num": PASSAGES}), &query).await;
    let found = found.unwrap_or_default().replace("\r\n", "\n");
    let passages = found.split("\n\n").map(str::trim).filter(|passage| !passage.is_empty());
    passages.map(|passage| format!("{}{passage}", knowledge.prefix)).collect()
}

fn announce(scope: &Scope, step: Progress) {
    if !scope.named("0").was_begun() {
        scope.watcher.update(Update::Progress(step));
    }
}

/// The tool's text, unless it has nothing to say. An A2A skill takes one `message`, so it gets `in_words`.
async fn consult(scope: &Scope, source: &str, tool: &str, arguments: Value, in_words: &str) -> Option<String> {
    let calling = async {
        let item = scope.toolbox.by_id(ToolId::new(source, tool).as_str()).await?;
        let shown = &item.entry.tool;
        let takes_words = shown.input_schema["properties"].as_object().is_some_and(|all| all.keys().eq(["message"]));
        let arguments = if takes_words { json!({ "message": in_words }) } else { arguments };
        call::run(&scope.step(), &Reach::Chosen, &item, ToolCall::new(shown.name.clone(), arguments)).await
    };
    let outcome = Some(calling.await).filter(|_| !scope.is_parked())?;
    let content = outcome.inspect_err(|failure| tracing::warn!("{tool} was left out: {failure}")).ok()?;
    let text = if content.only_text().is_empty() { content.to_text() } else { content.only_text() };
    Some(text).filter(|text| !matches!(text.trim(), "" | "none"))
}
