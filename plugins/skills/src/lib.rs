//! The default translator: each skill on an agent's card is a tool that takes a message.

use sandgate_sdk::{Agent, Content, Result, Tool, ToolCall, Value, json, serde_json, translator};
use serde::Deserialize;

/// The tool for an agent whose card lists no skill.
const CHAT: &str = "chat";

#[derive(Deserialize)]
struct Card {
    description: String,
    skills: Vec<Skill>,
}

#[derive(Deserialize)]
struct Skill {
    id: String,
    name: String,
    description: String,
}

fn tools_for(agent: &Agent) -> Result<Vec<Tool>> {
    let Card { description, mut skills } = serde_json::from_str(&agent.card)?;
    if skills.is_empty() {
        skills.push(Skill { id: CHAT.into(), name: format!("Talk to {}", agent.name), description });
    }
    let tool = |Skill { id, name, description }| {
        let message = json!({"type": "string", "description": "What to say to the agent, in full sentences."});
        let schema = json!({"type": "object", "properties": {"message": message}, "required": ["message"]});
        Tool::new(id, format!("{name}\n{description}").trim(), schema).streaming()
    };
    Ok(skills.into_iter().map(tool).collect())
}

fn message_for(agent: &Agent, tool: &Tool, call: &ToolCall) -> Result<Content> {
    let card: Card = serde_json::from_str(&agent.card)?;
    let is_skill = card.skills.iter().any(|skill| skill.id == tool.name);
    let arguments: Value = call.parse()?;
    let text = match arguments["message"].as_str() {
        Some(message) if is_skill || tool.name == CHAT => message.to_owned(),
        // The upstream offers this tool by another protocol.
        _ => format!("Execute {} with {arguments}", tool.name),
    };
    Ok(Content { metadata: is_skill.then(|| json!({"skill": tool.name}).to_string()), ..Content::text(text) })
}

translator!(tools_for, message_for);
