//! `sandgate plugin list`.

use sandgate_core::Object;
use serde::Serialize;
use serde_json::json;

use super::unexpanded;
use crate::{
    cli::{
        Common, Done,
        terminal::{put_json, put_table},
    },
    config::{Settings, settings},
    plugins::policy_names,
};

/// Each plugin and policy, with its name and which of the two it is.
pub(super) fn entries(settings: &Settings) -> impl Iterator<Item = (String, &'static str, &settings::Plugin)> {
    let policies = policy_names(&settings.policies)
        .into_iter()
        .zip(&settings.policies)
        .map(|(name, policy)| (name, "policy", policy));
    settings.plugins.iter().map(|(name, plugin)| (name.clone(), "plugin", plugin)).chain(policies)
}

#[derive(Serialize)]
struct Listed<'a> {
    name: String,
    kind: &'static str,
    source: &'a str,
    sha256: Option<&'a str>,
    allow: Object,
}

pub(super) fn run(common: &Common) -> Done {
    let config = unexpanded(common)?;
    let listed = entries(&config.settings).map(|(name, kind, plugin)| Listed {
        name,
        kind,
        source: &plugin.source,
        sha256: plugin.sha256.as_deref(),
        allow: granted(&plugin.allow),
    });
    match common.json {
        true => put_json(&json!({"plugins": listed.collect::<Vec<_>>()})),
        false => put_table(listed.map(row)),
    }
    Ok(())
}

/// The keys that grant something.
fn granted(allow: &settings::Allow) -> Object {
    let (mut keys, nothing) = (json!(allow), json!(settings::Allow::default()));
    // The variables' values may be secrets.
    if !allow.env.is_empty() {
        keys["env"] = json!(allow.env.keys().collect::<Vec<_>>());
    }
    keys.as_object().cloned().into_iter().flatten().filter(|(key, grant)| *grant != nothing[key]).collect()
}

fn row(Listed { name, kind, source, sha256, allow }: Listed<'_>) -> [String; 5] {
    let pin = sha256.unwrap_or("unpinned").chars().take(12).collect();
    let grants: Vec<_> = allow.iter().map(|(key, grant)| format!("{key}={grant}")).collect();
    [name, kind.into(), source.into(), pin, if grants.is_empty() { "no grants".into() } else { grants.join(" ") }]
}
