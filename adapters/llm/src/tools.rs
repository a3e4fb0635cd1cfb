//! Tools in a form that every provider accepts.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use sandgate_core::{Object, Tool, ToolRequest, inline_refs};
use serde_json::{Value, json};

const MAX_NAME: usize = 64;

/// A legal name that depends on the tool's name alone, so that the history needs no table.
pub(crate) fn alias(name: &str) -> Cow<'_, str> {
    let legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let leading = |c: char| c.is_ascii_alphabetic() || c == '_';
    if name.len() <= MAX_NAME && name.starts_with(leading) && name.chars().all(legal) {
        return name.into();
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let start = (!name.starts_with(leading)).then_some('_');
    let readable = start.into_iter().chain(name.chars().map(|c| if legal(c) { c } else { '_' }));
    format!("{}_{:08x}", readable.take(MAX_NAME - 9).collect::<String>(), hasher.finish() as u32).into()
}

/// Whether every provider takes this id for a call, since a conversation may go on with another.
pub(crate) fn is_portable_id(id: &str) -> bool {
    (1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// The name of an argument as Anthropic takes it, which `filter[id]` and `$top` are not.
pub(crate) fn argument_alias(name: &str) -> String {
    let is_legal =
        (1..=MAX_NAME).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if is_legal { name.into() } else { alias(name).into() }
}

/// Gives a request the tool's own name, and its arguments theirs.
pub(crate) fn restore(request: &mut ToolRequest, tools: &[Tool]) {
    let Some(tool) = tools.iter().find(|tool| alias(&tool.name) == request.name) else { return };
    request.name.clone_from(&tool.name);
    let (Value::Object(arguments), Value::Object(properties)) =
        (&mut request.arguments, &flattened(tool)["properties"])
    else {
        return;
    };
    for name in properties.keys().filter(|name| argument_alias(name) != **name) {
        let value = arguments.shift_remove(&argument_alias(name));
        arguments.extend(value.map(|value| (name.clone(), value)));
    }
}

pub(crate) fn acceptable(tools: &[Tool]) -> Vec<Tool> {
    let acceptable = |tool: &Tool| {
        let mut schema = flattened(tool);
        if let Value::Object(properties) = &mut schema["properties"] {
            *properties =
                std::mem::take(properties).into_iter().map(|(name, inner)| (argument_alias(&name), inner)).collect();
        }
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            *name = argument_alias(name.as_str().unwrap_or_default()).into();
        }
        Tool::new(alias(&tool.name), &tool.description, schema)
    };
    tools.iter().map(acceptable).collect()
}

/// One plain object. It allows more than the tool's own schema, against which the call is still checked.
fn flattened(tool: &Tool) -> Value {
    let mut schema = inline_refs(&tool.input_schema, &tool.input_schema);
    mend(&mut schema);
    let mut fields = schema.as_object().cloned().unwrap_or_default();
    let (mut properties, mut required) = (Object::new(), Vec::new());
    let branches = |key: &str| schema[key].as_array().into_iter().flatten();
    for branch in [&schema].into_iter().chain(["allOf", "anyOf", "oneOf"].into_iter().flat_map(branches)) {
        for (name, inner) in branch["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| inner.clone());
        }
    }
    for name in
        [&schema].into_iter().chain(branches("allOf")).filter_map(|branch| branch["required"].as_array()).flatten()
    {
        if !required.contains(name) {
            required.push(name.clone());
        }
    }
    fields.retain(|key, _| {
        !["$schema", "$defs", "definitions", "allOf", "anyOf", "oneOf", "enum", "not"].contains(&key.as_str())
    });
    fields.extend([("type".into(), json!("object")), ("properties".into(), properties.into())]);
    if !required.is_empty() {
        fields.insert("required".into(), required.into());
    }
    fields.into()
}

/// Rewrites the forms that JSON Schema or its drafts allow, and some provider refuses.
fn mend(schema: &mut Value) {
    let Value::Object(fields) = schema else { return *schema = json!({}) };
    fields.retain(|key, value| key != "required" || value.is_array());
    if fields
        .get("type")
        .is_some_and(|kind| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array"))))
    {
        fields.entry("items").or_insert(json!({}));
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(mend),
            ("properties", other) => *other = json!({}),
            ("allOf" | "anyOf" | "oneOf" | "items", Value::Array(branches)) => branches.iter_mut().for_each(mend),
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => mend(inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_clean_up_alike_get_different_legal_aliases_and_come_back() {
        let names = ["a.b", "a b", "a_b", "1st", "é", &"x".repeat(80)];
        let tools = names.map(|name| Tool::new(name, "", json!({})));
        for (shown, name) in acceptable(&tools).into_iter().zip(names) {
            assert_eq!(alias(&shown.name), shown.name, "the alias of {name:?} is itself legal");
            let mut request =
                ToolRequest { id: String::new(), name: shown.name, arguments: json!({}), extra: Object::new() };
            restore(&mut request, &tools);
            assert_eq!(request.name, name);
        }
    }
}
