//! A policy exports any of `map_tools`, `before_call` and `after_call`.

use sandgate_sdk::{Entry, Result, ToolCall, Value, Verdict, policy, runtime};

/// Denies a call whose arguments mention a blocked word.
fn before_call(entry: &Entry, call: &ToolCall) -> Result<Verdict> {
    let config: Value = runtime::config()?;
    let blocked =
        config["blocked"].as_array().map_or(vec!["password"], |words| words.iter().filter_map(Value::as_str).collect());
    let arguments = call.arguments.to_lowercase();
    Ok(match blocked.iter().find(|word| arguments.contains(&word.to_lowercase())) {
        Some(word) => Verdict::Deny(format!("The arguments of {} may not mention {word}.", entry.id)),
        None => Verdict::allow(),
    })
}

policy!(before_call);
