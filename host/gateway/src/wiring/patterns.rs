//! Patterns in the config that match no tool. One that is meant to hold or deny a call would let it through.

use sandgate_core::{Object, Patterns, Result, ToolId};
use serde_json::Value;

use super::{Deployment, rules};
use crate::{
    Config,
    config::{native::misspelt, settings::Settings},
    plugins::policy_names,
};

/// A pattern, and where it is written.
type Written<'a> = (String, &'a str);

/// Refuses a pattern that could match nothing, whatever tools the sources turn out to have.
pub(super) fn check(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let sources: Vec<_> = settings.upstreams.keys().chain(settings.plugins.keys()).map(String::as_str).collect();
    let fits =
        |pattern: &str| pattern == "*" || sources.iter().any(|source| may_start_with(pattern, &format!("{source}__")));
    let Some((place, pattern)) = selectors(settings).into_iter().find(|(_, pattern)| !fits(pattern)) else {
        return Ok(());
    };
    let meant = match (pattern.split_once("__"), sources.as_slice()) {
        (Some((source, tool)), _) => {
            misspelt(source, sources.iter().copied()).map(|source| format!("{source}__{tool}"))
        }
        (None, _) if sources.contains(&pattern) => Some(format!("{pattern}__*")),
        (None, [only]) => Some(format!("{only}__{pattern}")),
        (None, _) => Some(format!("SOURCE__{pattern}")),
    };
    let meant = meant.map(|meant| format!("write it like {meant:?}; ")).unwrap_or_default();
    let known = if sources.is_empty() { "there are none".into() } else { format!("those are {}", sources.join(", ")) };
    Err(config.fault(place, format!("{pattern:?} matches no tool, since it fits no source; {meant}a tool's id starts with its upstream or plugin, and {known}; add that source, or delete the pattern")))
}

/// Whether the pattern matches anything that goes on from `start`.
pub(super) fn may_start_with(pattern: &str, start: &str) -> bool {
    let mut pattern = pattern.chars();
    for letter in start.chars() {
        match pattern.next() {
            Some('*') => return true,
            Some(own) if own == '?' || own == letter => {}
            _ => return false,
        }
    }
    pattern.next().is_some()
}

impl Deployment {
    /// A sentence for each, once every source has had its first try. While one is down, nothing can be said.
    pub(crate) async fn idle_patterns(&self) -> Vec<String> {
        self.generation.settled().await;
        if self.generation.sources().iter().any(|source| !source.ready) {
            return Vec::new();
        }
        let (ids, settings) = (self.generation.offered(), &self.config.settings);
        let first_match = |pattern: &str| -> Option<&ToolId> {
            let pattern = Patterns::new([pattern]);
            ids.iter().find(|id| pattern.contains(id))
        };
        let all = selectors(settings).into_iter().chain(grants(settings));
        let sentence = |(place, pattern): Written<'_>| {
            let meant = first_match(&format!("*__{pattern}")).map(ToolId::as_str);
            let meant = meant.or_else(|| misspelt(pattern, ids.iter().map(ToolId::as_str)));
            let meant = meant.map(|id| format!("; the nearest is {id}"));
            format!("{place}: {pattern:?} matches no tool{}", meant.unwrap_or_default())
        };
        all.filter(|(_, own)| *own != "*" && first_match(own).is_none())
            .map(sentence)
            .chain(self.idle_arguments())
            .collect()
    }

    /// A sentence for each of `destinations` that none of its tools has.
    pub(crate) fn idle_destinations(&self) -> Vec<String> {
        if self.generation.sources().iter().any(|source| !source.ready) {
            return Vec::new();
        }
        let mut sentences = Vec::new();
        for (pattern, hints) in &self.config.settings.tools {
            for path in hints.destinations.iter().flatten() {
                if !self.generation.has_argument(&Patterns::new([pattern]), path) {
                    sentences.push(format!("tools.{pattern:?}.destinations: no such tool has the argument {path:?}; `sandgate tools --json` has their schemas"));
                }
            }
        }
        sentences
    }

    /// A sentence for each argument that a rule goes by, and that no tool has and no policy pins.
    fn idle_arguments(&self) -> Vec<String> {
        let (tools, settings) = (self.generation.tools(), &self.config.settings);
        let declared =
            tools.iter().filter_map(|tool| tool.input_schema["properties"].as_object()).flat_map(Object::keys);
        let known: Vec<_> = declared.chain(rules::configs(settings).flat_map(|(_, own)| rules::pinned(own))).collect();
        let mut sentences = Vec::new();
        for (policy, config) in rules::configs(settings) {
            // `$resource`, `$prompt` and `$message` have no schema.
            let on_tools =
                rules::rules(config).filter(|rule| !rules::patterns(&rule["tools"]).any(|id| id.contains('$')));
            for path in on_tools.filter_map(|rule| rule["arguments"].as_object()).flat_map(Object::keys) {
                let name = path.split('.').next().unwrap_or(path);
                if !known.iter().any(|known| *known == name || *known == path) {
                    let meant = misspelt(name, known.iter().map(|known| known.as_str()));
                    let meant = meant.map(|meant| format!("; the nearest is {meant}")).unwrap_or_default();
                    sentences.push(format!("policy {policy}: no tool declares the argument {name:?}{meant}"));
                }
            }
        }
        sentences
    }
}

/// The patterns that choose what each policy and hint is about, what is published, and what the model may call.
fn selectors(settings: &Settings) -> Vec<Written<'_>> {
    let mut found = Vec::new();
    for (name, policy) in policy_names(&settings.policies).into_iter().zip(&settings.policies) {
        found.extend(at(format!("policy {name}"), policy.tools.iter().flatten()));
    }
    for (name, config) in rules::configs(settings) {
        found.extend(rules::tools(config).map(|pattern| (format!("policy {name}"), pattern)));
    }
    for (name, policy) in policy_names(&settings.policies).into_iter().zip(&settings.policies) {
        let trusted = policy.config.get("trusted_destinations").filter(|_| policy.source == "builtin:flow");
        found.extend(at(
            format!("policy {name}"),
            trusted.and_then(Value::as_object).into_iter().flat_map(Object::keys),
        ));
    }
    let others = settings.agents.iter().map(|(name, agent)| (format!("agents.{name}"), agent));
    for (table, agent) in [("agent".into(), &settings.agent)].into_iter().chain(others) {
        found.extend(at(format!("{table}.tools"), &agent.tools));
        found.extend(at(format!("{table}.publish"), &agent.publish));
    }
    for (place, webhook) in settings.approvals.webhooks.iter().enumerate() {
        found.extend(at(format!("approvals.webhooks[{place}].tools"), &webhook.tools));
    }
    found.extend(at("tools".into(), settings.tools.keys()));
    found
}

/// The patterns that give a caller or a plugin a right. One that matches nothing only gives less.
fn grants(settings: &Settings) -> Vec<Written<'_>> {
    let mut found = Vec::new();
    for (name, caller) in &settings.callers {
        found.extend(at(format!("callers.{name}"), caller.tools.iter().flatten().chain(&caller.approve)));
    }
    for (name, role) in &settings.roles {
        found.extend(at(format!("roles.{name}"), role.tools.iter().flatten().chain(&role.approve)));
    }
    for (name, plugin) in &settings.plugins {
        found.extend(at(format!("plugins.{name}.allow.tools"), &plugin.allow.tools));
    }
    found
}

fn at<'a>(place: String, patterns: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = Written<'a>> {
    patterns.into_iter().map(move |pattern| (place.clone(), pattern.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_fits_a_source_only_if_some_tool_of_it_could_match() {
        for pattern in ["*", "*delete*", "fi*", "files__*", "files__x", "f?les__?"] {
            assert!(may_start_with(pattern, "files__"), "{pattern}");
        }
        for pattern in ["", "files", "files__", "files_x*", "delete_file", "delete*", "Files__*", "file__*"] {
            assert!(!may_start_with(pattern, "files__"), "{pattern}");
        }
    }
}
