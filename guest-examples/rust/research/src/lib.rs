//! A whole agent loop on `llm.complete`. Unlike the host's, it offers only read-only tools, has a budget of calls,
//! and ends with the calls that the answer rests on.

use sandgate_sdk::{
    Content, FailureKind, Part, Result, ToolCall,
    llm::{self, Prompt, ToolResponse, Turn},
    skill, task, tool, tools,
};

const INSTRUCTIONS: &str = "Answer from what your tools return. Say so if they do not settle the question.";

/// Researches a question with the read-only tools, and gives the answer with its sources.
#[tool]
fn investigate(
    question: &str,
    /// The most tool calls to spend; 8 by default.
    budget: Option<usize>,
) -> Result<Content> {
    let readers: Vec<_> = tools::list_tools().into_iter().filter(|tool| tool.is_read_only()).collect();
    let mut prompt = Prompt { instructions: Some(INSTRUCTIONS.into()), ..Prompt::text(question) };
    let (mut left, mut sources) = (budget.unwrap_or(8), Vec::new());
    loop {
        // With the budget spent the model is offered nothing, and so has to answer.
        let answer = llm::complete(&prompt, if left > 0 { &readers } else { &[] })?;
        if answer.tool_requests.is_empty() || left == 0 {
            task::emit(&Part::Text(answer.text))?;
            return Ok(Content::text(format!(
                "\n\nSources:{}",
                if sources.is_empty() { " none".into() } else { sources.concat() }
            )));
        }
        let requests = answer.tool_requests.clone();
        prompt.turns.push(Turn::Assistant(answer));
        for request in requests {
            let outcome = if left > 0 && readers.iter().any(|tool| tool.name == request.name) {
                task::progress(&format!("Consulting {}", request.name));
                tools::call(&ToolCall {
                    name: request.name.clone(),
                    arguments: request.arguments.clone(),
                    protocol: None,
                    extra: None,
                })
            } else {
                Err(FailureKind::Denied.because("that tool is not on offer, or the budget is spent"))
            };
            left = left.saturating_sub(1);
            sources.extend(outcome.is_ok().then(|| format!("\n- {} {}", request.name, request.arguments)));
            prompt.turns.push(Turn::Tool(ToolResponse { id: request.id, outcome }));
        }
    }
}

skill!(investigate);
