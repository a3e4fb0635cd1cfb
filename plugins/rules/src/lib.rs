//! A policy that is set by its config: rename, describe, hide, pin, deny and confirm.

mod argument;
mod config;
mod reading;

use sandgate_sdk::{
    Changes, Entry, FailureKind, Result, Tool, ToolCall, Value, Verdict, json, policy, runtime,
    serde_json::{self, Map},
};

use crate::config::{Action, Config};

const PINNED: &str = "sandgate/pinned";

fn check() -> Result<()> {
    runtime::config::<Config>().map(drop)
}

fn map_tools(mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
    let config: Config = runtime::config()?;
    entries.retain(|entry| !config.hide.matches(&entry.id));
    for Entry { id, tool } in &mut entries {
        if let Some(name) = config.rename.get(id) {
            tool.name.clone_from(name);
        }
        if let Some(description) = config.describe.get(id) {
            tool.description.clone_from(description);
        }
        let pinned: Vec<_> = config.pins_for(id).map(|(name, _)| name).collect();
        if !pinned.is_empty() {
            take_out(&pinned, tool)?;
        }
    }
    Ok(entries)
}

/// Moves the pinned arguments that a tool has from its schema to its `_meta`, where `before_call` finds them.
fn take_out(pinned: &[&String], tool: &mut Tool) -> Result<()> {
    let (mut schema, mut extra) = (serde_json::from_str::<Value>(&tool.input_schema)?, extra(tool)?);
    let mut taken = extra["_meta"][PINNED].as_array().cloned().unwrap_or_default();
    for name in pinned {
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            taken.extend(properties.shift_remove(*name).map(|_| json!(name)));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|required| required != *name);
        }
    }
    if !extra["_meta"].is_object() {
        extra["_meta"] = json!({});
    }
    extra["_meta"][PINNED] = taken.into();
    (tool.input_schema, tool.extra) = (schema.to_string(), Some(extra.to_string()));
    Ok(())
}

/// A tool takes any argument, unless its schema says otherwise.
fn takes(tool: &Tool, name: &str) -> Result<bool> {
    let is_closed = serde_json::from_str::<Value>(&tool.input_schema)?["additionalProperties"] == false;
    Ok(!is_closed
        || extra(tool)?["_meta"][PINNED].as_array().is_none_or(|taken| taken.iter().any(|taken| taken == name)))
}

fn extra(tool: &Tool) -> Result<Value> {
    Ok(serde_json::from_str(tool.extra.as_deref().unwrap_or("{}"))?)
}

fn before_call(entry: &Entry, call: &ToolCall) -> Result<Verdict> {
    let config: Config = runtime::config()?;
    if !call.arguments.trim_start().starts_with('{') {
        return Err(FailureKind::Invalid.because("the arguments must be a JSON object"));
    }
    // They may be megabytes, and most configs never look at them.
    let mut arguments: Map<String, Value> = if config.reads_arguments() { call.parse()? } else { Map::new() };
    let mut rewritten = false;
    for (name, value) in config.pins_for(&entry.id) {
        if takes(&entry.tool, name)? {
            arguments.insert(name.clone(), value.clone());
            rewritten = true;
        }
    }
    let arguments = Value::Object(arguments);

    let (action, reason) = config.decide(entry, &arguments);
    Ok(match action {
        Action::Deny => Verdict::Deny(reason.unwrap_or("the operator's rules forbid this call").into()),
        Action::Allow | Action::Confirm => Verdict::Proceed(Changes {
            arguments: rewritten.then(|| arguments.to_string()),
            confirm: (action == Action::Confirm)
                .then(|| reason.map_or_else(|| format!("Call {}", entry.id), Into::into)),
            ..Changes::default()
        }),
    })
}

policy!(check, map_tools, before_call);
