//! A translator makes an A2A agent callable as tools. Export a third function to change what comes back.

use sandgate_sdk::{Agent, Content, Result, Tool, ToolCall, Value, json, translator};

/// Offers the whole agent as one tool.
fn tools_for(agent: &Agent) -> Result<Vec<Tool>> {
    let schema = json!({"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]});
    Ok(vec![Tool::new("ask", format!("Asks {}.", agent.name), schema)])
}

/// Words the call as a message.
fn message_for(_: &Agent, _: &Tool, call: &ToolCall) -> Result<Content> {
    let arguments: Value = call.parse()?;
    Ok(Content::text(format!("Answer briefly: {}", arguments["question"].as_str().unwrap_or_default())))
}

translator!(tools_for, message_for);
