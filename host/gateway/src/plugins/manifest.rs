//! `plugin.toml`: what a plugin says of itself. It asks; only the operator's config grants.

use std::collections::BTreeMap;

use sandgate_agent::Schema;
use sandgate_core::{FailureKind, Object, Result, abridge};
use sandgate_sandbox::package;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{
    Short, native,
    settings::{self, Strings},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) version: String,
    #[serde(default)]
    pub(crate) description: String,
    /// A script needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) language: Option<Language>,
    /// For the SDK's build driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(default)]
    pub(crate) needs: Needs,
    /// JSON Schema of the plugin's `config`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) config: Option<Object>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
    #[value(alias = "ts")]
    Typescript,
    C,
    Go,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Needs {
    tools: Vec<String>,
    upstreams: Vec<String>,
    llm: bool,
    kv: bool,
    read: Vec<String>,
    write: Vec<String>,
    /// Variables' names.
    env: Vec<String>,
    http: Vec<String>,
    /// By origin. Values name variables, such as `Bearer ${API_TOKEN}`.
    secrets: BTreeMap<String, SecretNames>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SecretNames {
    headers: Strings,
    query: Strings,
}

/// One key of a plugin's table that would grant what it asks for.
pub(crate) struct Ask {
    pub(crate) key: String,
    value: Value,
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let manifest: Self = native::parse(text, None).map_err(|fault| {
            FailureKind::Invalid
                .because(fault.line.map_or(fault.reason.clone(), |line| format!("line {line}: {}", fault.reason)))
        })?;
        require_name(&manifest.name)?;
        manifest
            .needs
            .http
            .iter()
            .chain(manifest.needs.secrets.keys())
            .try_for_each(|origin| origin.parse::<sandgate_net::OriginPattern>().map(drop))?;
        if let Some(Err(reason)) = manifest.config.as_ref().map(|schema| Schema::compile(&json!(schema))) {
            return Err(FailureKind::Invalid.because(format!("[config]: {reason}")));
        }
        Ok(manifest)
    }

    /// A manifest grants nothing, so one that cannot be read is only worth a warning.
    pub(crate) fn embedded_in(component: &[u8]) -> Option<Self> {
        let unread = |failure: &sandgate_core::Failure| {
            tracing::warn!("a plugin's manifest is not used: {}", abridge(&failure.message, 300))
        };
        Self::parse(&package::manifest(component)?).inspect_err(unread).ok()
    }

    /// What is wrong with a config for this plugin, if anything.
    pub(crate) fn fault_in(&self, config: &Value) -> Option<String> {
        Schema::compile(&json!(self.config.as_ref()?)).ok()?.fault_in(config)
    }
}

/// The name becomes a folder's, a file's, a crate's and a table's.
pub(crate) fn require_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Ok(());
    }
    Err(FailureKind::Invalid.because(format!(
        "{:?} is no plugin name; use up to 64 letters, digits, - and _, starting with a letter",
        abridge(name, 70)
    )))
}

impl Needs {
    /// What is asked for and not in `granted`.
    pub(crate) fn beyond(&self, granted: &settings::Plugin) -> Vec<Ask> {
        let allow = &granted.allow;
        // Outside secrets, a stranger's text must not read the operator's variables.
        let missing = |asked: &[String], given: &[String]| -> Value {
            let lacking = asked.iter().filter(|item| !given.iter().any(|given| given == *item || given == "*"));
            lacking.map(|item| item.replace("${", "$${")).collect()
        };
        let env = self
            .env
            .iter()
            .filter(|name| !allow.env.contains_key(*name))
            .map(|name| (name.clone(), format!("${{{name}}}")));
        let grants = [
            ("tools", missing(&self.tools, &allow.tools)),
            ("upstreams", missing(&self.upstreams, &allow.upstreams)),
            ("llm", json!(self.llm && allow.llm == Short::Value(false))),
            ("kv", json!(self.kv && !allow.kv)),
            ("read", missing(&self.read, &[&allow.read[..], &allow.write[..]].concat())),
            ("write", missing(&self.write, &allow.write)),
            ("env", env.collect()),
            ("http", missing(&self.http, &allow.http)),
        ];
        let secrets = self.secrets.iter().filter(|(origin, _)| !granted.secrets.contains_key(*origin)).flat_map(
            |(origin, names)| {
                let origin = json!(abridge(origin, 300));
                [("headers", &names.headers), ("query", &names.query)]
                    .map(|(place, names)| (format!("secrets.{origin}.{place}"), json!(names)))
            },
        );
        let all = grants.into_iter().map(|(key, value)| (format!("allow.{key}"), value)).chain(secrets);
        all.filter(|(_, value)| ![json!([]), json!({}), json!(false)].contains(value))
            .map(|(key, value)| Ask { key, value })
            .collect()
    }
}

impl std::fmt::Display for Ask {
    /// As one line of TOML, whatever the manifest holds.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // TOML reads JSON's strings, lists and flags, except that it wants every control character escaped.
        let inline = |value: &Value| {
            let escape = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
            value.to_string().chars().map(escape).collect::<String>()
        };
        let key = |name: &String| if require_name(name).is_ok() { name.clone() } else { inline(&json!(name)) };
        let value = match &self.value {
            Value::Object(fields) => {
                format!(
                    "{{ {} }}",
                    fields
                        .iter()
                        .map(|(name, value)| format!("{} = {}", key(name), inline(value)))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
            flag => inline(flag),
        };
        write!(f, "{} = {value}", self.key)
    }
}
