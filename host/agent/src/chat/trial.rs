//! Trying a model as its agent would use it, for `sandgate check`.

use sandgate_core::{Answer, Content, ModelOptions, Prompt, Result, TokenMeter, Tool, ToolRequest, ToolResponse, Turn};
use serde_json::json;

use super::{model_access, offer::Choice, roles, search};
use crate::pipeline::Scope;

const REQUEST: &str = "This is a test of the connection. Call any one tool, which will not be run. Then say OK.";

/// Makes a turn with the agent's tools, and a second that returns a result. No tool is run. Gives what the operator
/// should know.
pub(crate) async fn try_model(scope: &Scope, model: &str) -> Result<Vec<String>> {
    let (agent, models) = (scope.agent(), &scope.generation().models);
    let items = model_access(agent, &roles::tools(agent)).list(scope.generation(), scope.caller());
    let choice = Choice { items, most: agent.max_tools, search: search::NAME };
    let tools = choice.offer(models.prompt_budget(model, &ModelOptions::default())?, &[]);
    let mut notes = Vec::new();
    if tools.len() < choice.items.len() {
        notes.push(format!(
            "its {} tools are too many or too large to offer at once, so it searches for them",
            choice.items.len()
        ));
    }
    let has_tools = !tools.is_empty();
    let mut prompt = Prompt {
        instructions: agent.instructions.as_ref().map(|template| template.bare()),
        turns: vec![Turn::User(Content::text(if has_tools { REQUEST } else { "Say OK." }))],
        ..Prompt::default()
    };
    let mut ask = async |prompt: &Prompt, tools: &[Tool]| {
        let answer = models.complete(model, prompt, tools, &|_| (), &TokenMeter::default()).await?;
        notes.extend(answer.concessions.iter().cloned());
        Ok::<Answer, sandgate_core::Failure>(answer)
    };
    let mut answer = ask(&prompt, &tools).await?;
    let Some(first) = tools.first() else { return Ok(notes) };

    if answer.tool_requests.is_empty() {
        let (id, name) = ("call_0".into(), first.name.clone());
        answer.tool_requests.push(ToolRequest { id, name, arguments: json!({}), extra: Default::default() });
    }
    let result = |request: &ToolRequest| {
        Turn::Tool(ToolResponse { id: request.id.clone(), outcome: Ok(Content::text("The test has passed.")) })
    };
    let results: Vec<_> = answer.tool_requests.iter().map(result).collect();
    prompt.turns.extend([Turn::Assistant(answer)].into_iter().chain(results));
    ask(&prompt, &tools).await.map_err(|failure| failure.about("after a tool's result"))?;
    Ok(notes)
}
