//! Tools in a form that every provider accepts.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use sandgate_core::{Tool, inline_refs};
use serde_json::json;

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

pub(crate) fn restore_name(name: &mut String, tools: &[Tool]) {
    if let Some(tool) = tools.iter().find(|tool| alias(&tool.name) == *name) {
        name.clone_from(&tool.name);
    }
}

pub(crate) fn acceptable(tools: &[Tool]) -> Vec<Tool> {
    let acceptable = |tool: &Tool| {
        let mut schema = inline_refs(&tool.input_schema, &tool.input_schema).as_object().cloned().unwrap_or_default();
        schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "$defs" | "definitions"));
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        Tool::new(alias(&tool.name), &tool.description, schema.into())
    };
    tools.iter().map(acceptable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_clean_up_alike_get_different_legal_aliases_and_come_back() {
        let names = ["a.b", "a b", "a_b", "1st", "é", &"x".repeat(80)];
        let tools = names.map(|name| Tool::new(name, "", json!({})));
        for (mut shown, name) in acceptable(&tools).into_iter().zip(names) {
            assert_eq!(alias(&shown.name), shown.name, "the alias of {name:?} is itself legal");
            restore_name(&mut shown.name, &tools);
            assert_eq!(shown.name, name);
        }
    }
}
