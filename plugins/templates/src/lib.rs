//! A translator whose tools are sentence templates in its config.

use std::collections::BTreeMap;

use sandgate_sdk::{
    Agent, Content, FailureKind, Result, Tool, ToolCall, Value, json, runtime, serde_json::Map, translator,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    tools: BTreeMap<String, Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    template: String,
    description: Option<String>,
    #[serde(default)]
    defaults: Map<String, Value>,
    schema: Option<Value>,
}

fn tools_for(_: &Agent) -> Result<Vec<Tool>> {
    let tool = |(name, Template { template, description, defaults, schema })| {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        fill(&template, |argument| {
            let default = defaults.get(argument);
            let property = default.map_or_else(|| json!({}), |default| json!({"default": default}));
            if properties.insert(argument.into(), property).is_none() && default.is_none() {
                required.push(argument.to_owned());
            }
            Ok(String::new())
        })?;
        let schema =
            schema.unwrap_or_else(|| json!({"type": "object", "properties": properties, "required": required}));
        Ok(Tool::new(name, description.unwrap_or(template), schema).streaming())
    };
    runtime::config::<Config>()?.tools.into_iter().map(tool).collect()
}

fn message_for(_: &Agent, tool: &Tool, call: &ToolCall) -> Result<Content> {
    let arguments: Value = call.parse()?;
    let Some(Template { template, defaults, .. }) = runtime::config::<Config>()?.tools.remove(&tool.name) else {
        return Ok(Content::text(format!("Execute {} with {arguments}", tool.name)));
    };
    let value = |name: &str| match arguments.get(name).filter(|value| !value.is_null()).or(defaults.get(name)) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(value) => Ok(value.to_string()),
        None => Err(FailureKind::Invalid.because(format!("{} needs the argument `{name}`", tool.name))),
    };
    fill(&template, value).map(Content::text)
}

translator!(tools_for, message_for);

/// One pass, so that braces in an argument stay text.
fn fill(template: &str, mut value: impl FnMut(&str) -> Result<String>) -> Result<String> {
    let (mut sentence, mut rest) = (String::new(), template);
    while let Some(start) = rest.find(['{', '}']) {
        sentence.push_str(&rest[..start]);
        rest = &rest[start..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            sentence.push_str(&rest[..1]);
            rest = &rest[2..];
            continue;
        }
        let unbalanced =
            || FailureKind::Invalid.because(format!("the template {template:?} has a lone brace; write it twice"));
        let (name, after) = rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).ok_or_else(unbalanced)?;
        sentence.push_str(&value(name.trim())?);
        rest = after;
    }
    Ok(sentence + rest)
}
