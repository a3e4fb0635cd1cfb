//! An agent's card of any version, in the form of 1.0.

use serde_json::{Value, json};

use crate::wire::read::text;

pub(super) fn interfaces(card: &Value) -> Vec<Value> {
    if let Some(listed) = card["supportedInterfaces"].as_array().filter(|listed| !listed.is_empty()) {
        return listed.clone();
    }
    let version = text(&card["protocolVersion"]).unwrap_or("0.2");
    let interface = |url: &Value, transport: &Value| {
        let (url, binding) = (text(url).unwrap_or_default(), text(transport).unwrap_or("JSONRPC"));
        json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
    };
    let further = card["additionalInterfaces"].as_array().into_iter().flatten();
    [interface(&card["url"], &card["preferredTransport"])]
        .into_iter()
        .chain(further.map(|more| interface(&more["url"], &more["transport"])))
        .collect()
}

/// With every field that 1.0 requires, so that a translator need not guess.
pub(super) fn in_v1_form(mut card: Value, interfaces: Vec<Value>) -> Value {
    let filled = |holder: &Value, defaults: Value| {
        let mut holder = if holder.is_object() { holder.clone() } else { json!({}) };
        for (key, default) in defaults.as_object().into_iter().flatten() {
            if std::mem::discriminant(&holder[key]) != std::mem::discriminant(default) {
                holder[key] = default.clone();
            }
        }
        holder
    };
    let skills = card["skills"].as_array().into_iter().flatten().filter_map(|skill| {
        let id = text(&skill["id"]).or(text(&skill["name"]))?;
        Some(filled(skill, json!({"id": id, "name": id, "description": "", "tags": []})))
    });
    card["skills"] = skills.collect();
    card["supportedInterfaces"] = interfaces.into();
    if let Value::Object(fields) = &mut card {
        fields.retain(|key, _| {
            !["url", "protocolVersion", "preferredTransport", "additionalInterfaces"].contains(&key.as_str())
        });
    }
    let modes = ["text/plain"];
    let defaults = json!({
        "description": "",
        "version": "",
        "capabilities": {},
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
    });
    filled(&card, defaults)
}
