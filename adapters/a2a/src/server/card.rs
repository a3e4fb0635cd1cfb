//! The agent's card.

use sandgate_core::{CHAT_SKILL, Object};
use serde_json::{Value, json};

use super::Visit;

/// The extension by which a message's `skill` calls a tool directly.
const SKILLS_EXTENSION: &str = "urn:sandgate:skills:v1";

/// The card of the agent at `url`: the pure 1.0 form if the visit asks for that, else one that every version accepts.
pub fn card(visit: &Visit, url: &str, needs_key: bool) -> Value {
    let (profile, tools) = (visit.agent.profile(), visit.agent.tools(&visit.caller));
    let chat =
        json!({"id": CHAT_SKILL, "name": profile.chat_name, "description": profile.chat_description, "tags": ["chat"]});
    let skills = tools.iter().map(|tool| {
        let name = tool.extra.get("title").and_then(Value::as_str).unwrap_or(&tool.name);
        let description = if tool.description.is_empty() { name } else { &tool.description };
        json!({"id": tool.name, "name": name, "description": description, "tags": ["tool"]})
    });
    let schemas: Object = tools.iter().map(|tool| (tool.name.clone(), tool.input_schema.clone())).collect();
    let extension = json!({
        "uri": SKILLS_EXTENSION,
        "description": "A message with a skill's id as `skill` in its metadata calls that skill directly. Its data part is the arguments.",
        "params": {"schemas": schemas},
    });
    let interface = |version: &str| json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version});
    let modes = ["text/plain", "application/json"];
    let mut card = json!({
        "name": profile.name,
        "description": profile.description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("1.0"), interface("0.3")],
        "capabilities": {"streaming": true, "pushNotifications": false, "extensions": [extension]},
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": std::iter::once(chat).chain(skills).collect::<Value>(),
    });
    if let Some(organization) = profile.organization {
        card["provider"] = json!({"organization": organization, "url": url});
    }
    if needs_key {
        card["securitySchemes"] = json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {"list": []}}}]);
    }
    if !visit.version.as_deref().is_some_and(|version| version.trim().starts_with('1')) {
        add_older_fields(&mut card, url, needs_key);
    }
    card
}

fn add_older_fields(card: &mut Value, url: &str, needs_key: bool) {
    card["url"] = url.into();
    card["protocolVersion"] = "0.3.0".into();
    card["preferredTransport"] = "JSONRPC".into();
    if needs_key {
        card["securitySchemes"]["bearer"]["type"] = "http".into();
        card["securitySchemes"]["bearer"]["scheme"] = "bearer".into();
        card["security"] = json!([{"bearer": []}]);
        card["authentication"] = json!({"schemes": ["Bearer"]});
    }
}
