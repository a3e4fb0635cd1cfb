//! Tools, under names that every provider accepts.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use sandgate_core::{Tool, ToolRequest};
use serde_json::{Value, json};

use crate::{
    concessions::Concessions,
    schemas::{self, Detail},
};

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
        (&mut request.arguments, &schemas::for_arguments(&tool.input_schema)["properties"])
    else {
        return;
    };
    for name in properties.keys().filter(|name| argument_alias(name) != **name) {
        let value = arguments.shift_remove(&argument_alias(name));
        arguments.extend(value.map(|value| (name.clone(), value)));
    }
}

/// The tools as the provider is shown them, and the aliases of those that it will not have.
pub(crate) fn acceptable(tools: &[Tool], concessions: &Concessions) -> (Vec<Tool>, Vec<String>) {
    let (mut shown, mut left_out) = (Vec::new(), Vec::new());
    for tool in tools {
        let (name, schema) = (alias(&tool.name).into_owned(), with_aliases(schemas::for_arguments(&tool.input_schema)));
        match concessions.detail_of(&name) {
            Detail::Full => shown.push(Tool::new(name, &tool.description, schema)),
            Detail::Plain => shown.push(Tool::new(name, &tool.description, schemas::plain(&schema))),
            Detail::Bare => {
                let description = format!("{}\n\nThe JSON Schema of its arguments: {schema}", tool.description);
                shown.push(Tool::new(
                    name,
                    description,
                    json!({"type": "object", "properties": {}, "additionalProperties": true}),
                ));
            }
            Detail::None => left_out.push(name),
        }
    }
    (shown, left_out)
}

fn with_aliases(mut schema: Value) -> Value {
    if let Value::Object(properties) = &mut schema["properties"] {
        *properties =
            std::mem::take(properties).into_iter().map(|(name, inner)| (argument_alias(&name), inner)).collect();
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        *name = argument_alias(name.as_str().unwrap_or_default()).into();
    }
    schema
}

#[cfg(test)]
mod tests {
    use sandgate_core::Object;

    use super::*;

    #[test]
    fn names_that_clean_up_alike_get_different_legal_aliases_and_come_back() {
        let names = ["a.b", "a b", "a_b", "1st", "é", &"x".repeat(80)];
        let tools = names.map(|name| Tool::new(name, "", json!({})));
        for (shown, name) in acceptable(&tools, &Concessions::default()).0.into_iter().zip(names) {
            assert_eq!(alias(&shown.name), shown.name, "the alias of {name:?} is itself legal");
            let mut request =
                ToolRequest { id: String::new(), name: shown.name, arguments: json!({}), extra: Object::new() };
            restore(&mut request, &tools);
            assert_eq!(request.name, name);
        }
    }
}
