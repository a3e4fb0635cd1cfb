//! The default translator: each skill on an agent's card is a tool that takes a message, or what its schema says.

use sandgate_sdk::{Agent, Content, Result, Tool, ToolCall, Value, json, serde_json, translator};
use serde::Deserialize;

/// The tool for an agent whose card lists no skill.
const CHAT: &str = "chat";

/// The extension in which a gateway's card has its skills' schemas.
const SCHEMAS: &str = "urn:sandgate:skills:v1";

#[derive(Deserialize)]
struct Card {
    description: String,
    skills: Vec<Skill>,
    #[serde(default)]
    capabilities: Value,
}

#[derive(Deserialize)]
struct Skill {
    id: String,
    name: String,
    description: String,
}

fn schema_of<'a>(skill: &str, capabilities: &'a Value) -> Option<&'a Value> {
    let extension = capabilities["extensions"].as_array()?.iter().find(|extension| extension["uri"] == SCHEMAS)?;
    extension["params"]["schemas"].get(skill)
}

fn tools_for(agent: &Agent) -> Result<Vec<Tool>> {
    let Card { description, mut skills, capabilities } = serde_json::from_str(&agent.card)?;
    if skills.is_empty() {
        skills.push(Skill { id: CHAT.into(), name: format!("Talk to {}", agent.name), description });
    }
    let tool = |Skill { id, name, description }| {
        if let Some(schema) = schema_of(&id, &capabilities) {
            return Tool::new(id, description, schema.clone()).streaming();
        }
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
    let content = match arguments["message"].as_str() {
        _ if is_skill && schema_of(&tool.name, &card.capabilities).is_some() => Content::data(arguments),
        Some(message) if is_skill || tool.name == CHAT => Content::text(message),
        // The upstream offers this tool by another protocol.
        _ => Content::text(format!("Execute {} with {arguments}", tool.name)),
    };
    Ok(Content { metadata: is_skill.then(|| json!({"skill": tool.name}).to_string()), ..content })
}

translator!(tools_for, message_for);
