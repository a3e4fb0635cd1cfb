//! Other systems' config files. Each has one translator into the native form.

mod buyer;
mod cleverchatty;
mod desktop;
mod hivemind;
mod reader;

use std::path::Path;

use sandgate_core::{FailureKind, Result};
use serde_json::Value;

use self::reader::Reader;
pub(super) use self::{buyer::settings as buyer_settings, desktop::set_aside};

pub(super) struct Converted {
    /// The native keys. A null stands for a key that is left out.
    native: Value,
    pub(super) warnings: Vec<String>,
}

impl Converted {
    pub(super) fn to_toml(&self) -> Result<String> {
        let native = pruned(&self.native).unwrap_or_else(|| Value::Object(Default::default()));
        let unconvertible =
            |error: &dyn std::fmt::Display| FailureKind::Invalid.because(format!("it cannot be converted: {error}"));
        let text = toml::to_string(&as_toml(native)).map_err(|error| unconvertible(&error))?;
        let mut document: toml_edit::DocumentMut = text.parse().map_err(|error| unconvertible(&error))?;
        use_dotted_keys(&mut document);
        Ok(document.to_string())
    }
}

/// Writes `env.NAME = …` in place of a table of its own, so that a key added at the end belongs to the upstream.
fn use_dotted_keys(document: &mut toml_edit::DocumentMut) {
    let Some(upstreams) = document.get_mut("upstreams").and_then(|all| all.as_table_mut()) else { return };
    for upstream in upstreams.iter_mut().filter_map(|(_, upstream)| upstream.as_table_mut()) {
        for key in ["env", "headers"] {
            if let Some(table) = upstream.get_mut(key).and_then(|value| value.as_table_mut()) {
                table.set_dotted(!table.is_empty());
            }
        }
    }
}

/// Written directly, a number would come out as the table in which `serde_json` keeps its digits.
fn as_toml(value: Value) -> toml::Value {
    match value {
        Value::Bool(flag) => flag.into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::Array(items) => toml::Value::Array(items.into_iter().map(as_toml).collect()),
        Value::Object(fields) => {
            toml::Value::Table(fields.into_iter().map(|(key, field)| (key, as_toml(field))).collect())
        }
        Value::Null => "".into(),
    }
}

/// Without nulls, and without the tables that held nothing else.
fn pruned(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(table) if !table.is_empty() => {
            let kept: sandgate_core::Object =
                table.iter().filter_map(|(key, value)| Some((key.clone(), pruned(value)?))).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        other => Some(other.clone()),
    }
}

/// A table, or null if it has no entries.
fn table(entries: impl IntoIterator<Item = (String, impl Into<Value>)>) -> Value {
    let table: sandgate_core::Object = entries.into_iter().map(|(key, value)| (key, value.into())).collect();
    if table.is_empty() { Value::Null } else { table.into() }
}

/// No TOML file starts with a brace or a slash.
pub(super) fn looks_like_json(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with(['{', '/']))
}

/// Files are told apart by their keys, since people name them as they like.
pub(super) fn from_json(text: &str, directory: &Path) -> Result<Converted> {
    let json = parse(text)?;
    let root = Reader::new(&json);
    let has = |keys: &[&str]| keys.iter().any(|key| root.has(key));
    let native =
        if has(&["tools_servers", "a2a_settings", "reverse_mcp_settings", "message_window", "system_instruction"]) {
            cleverchatty::convert(&root)?
        } else if has(&["hivemind", "agent_protocol", "a2a_agent", "agent_url", hivemind::PLUGIN]) {
            hivemind::convert(&root)?
        } else if has(&["mcpServers", "servers", "mcp", "mcp.servers"]) {
            desktop::convert(&root, directory)?
        } else if has(&["model"]) {
            cleverchatty::convert(&root)?
        } else if desktop::is_bare(&json) {
            desktop::convert_lists(&root, [root.clone()], directory)?
        } else {
            let keys = "`tools_servers`, `agent_url`, `mcpServers` or `servers`";
            return Err(
                FailureKind::Invalid.because(format!("this JSON is no config that Sandgate knows: it has no {keys}"))
            );
        };
    Ok(Converted { native, warnings: root.finish() })
}

fn parse(text: &str) -> Result<Value> {
    // OVOS allows whole lines of # comments. No line of JSON can start so.
    let text = text
        .lines()
        .map(|line| if line.trim_start().starts_with('#') { "" } else { line })
        .collect::<Vec<_>>()
        .join("\n");
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_hexadecimal_numbers: false,
        ..Default::default()
    };
    jsonc_parser::parse_to_serde_value(&text, &options)
        .map_err(|error| FailureKind::Invalid.because(format!("this is not valid JSON: {error}")))
}
