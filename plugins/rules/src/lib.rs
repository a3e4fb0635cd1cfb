//! A policy that is set by its config: rename, describe, hide, pin, deny and confirm.

mod config;

use sandgate_sdk::{Changes, Entry, FailureKind, Result, ToolCall, Value, Verdict, policy, runtime, serde_json};

use crate::config::{Action, Config};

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
        let mut pins = config.pins_for(id).peekable();
        if pins.peek().is_some() {
            tool.input_schema = without_pinned(&tool.input_schema, pins)?;
        }
    }
    Ok(entries)
}

fn without_pinned<'a>(schema: &str, pins: impl Iterator<Item = (&'a String, &'a Value)>) -> Result<String> {
    let mut schema: Value = serde_json::from_str(schema)?;
    for (name, _) in pins {
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.shift_remove(name);
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|required| required != name);
        }
    }
    Ok(schema.to_string())
}

fn before_call(entry: &Entry, call: &ToolCall) -> Result<Verdict> {
    let config: Config = runtime::config()?;
    let Value::Object(mut arguments) = call.parse()? else {
        return Err(FailureKind::Invalid.because("the arguments must be a JSON object"));
    };
    let pins: Vec<_> = config.pins_for(&entry.id).map(|(name, value)| (name.clone(), value.clone())).collect();
    let rewritten = !pins.is_empty();
    arguments.extend(pins);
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
