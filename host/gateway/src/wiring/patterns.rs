//! Patterns in the config that match no tool. One that is meant to hold or deny a call would let it through.

use sandgate_core::{Object, Patterns, ToolId};
use serde_json::Value;

use super::Generation;
use crate::{config::settings::Settings, plugins::policy_names};

impl Generation {
    /// A sentence for each, once every source has had its first try. While one is down, nothing can be said.
    pub(crate) async fn idle_patterns(&self) -> Vec<String> {
        self.toolbox.settled().await;
        if self.toolbox.sources().iter().any(|source| !source.ready) {
            return Vec::new();
        }
        let ids = self.toolbox.offered();
        let first_match = |pattern: &str| -> Option<&ToolId> {
            let pattern = Patterns::new([pattern]);
            ids.iter().find(|id| pattern.contains(id))
        };
        let idle =
            written(&self.config.settings).into_iter().filter(|(_, own)| *own != "*" && first_match(own).is_none());
        let sentence = |(place, pattern): (String, &str)| {
            let meant = first_match(&format!("*__{pattern}")).map(|id| format!("; the nearest is {id}"));
            format!("{place}: {pattern:?} matches no tool{}", meant.unwrap_or_default())
        };
        idle.map(sentence).collect()
    }
}

/// The patterns that choose what is published, what the model may call, and what each policy is about.
fn written(settings: &Settings) -> Vec<(String, &str)> {
    let mut found = Vec::new();
    for (name, policy) in policy_names(&settings.policies).into_iter().zip(&settings.policies) {
        let own = (policy.source == "builtin:rules").then(|| of_rules(&policy.config)).into_iter().flatten();
        let patterns = policy.tools.iter().flatten().map(String::as_str).chain(own);
        found.extend(patterns.map(|pattern| (format!("policy {name}"), pattern)));
    }
    let others = settings.agents.iter().map(|(name, agent)| (format!("agents.{name}"), agent));
    for (table, agent) in [("agent".into(), &settings.agent)].into_iter().chain(others) {
        for (key, patterns) in [("tools", &agent.tools), ("publish", &agent.publish)] {
            found.extend(patterns.iter().map(|pattern| (format!("{table}.{key}"), pattern.as_str())));
        }
    }
    found
}

/// Each of these keys takes one pattern or a list.
fn of_rules(config: &Object) -> impl Iterator<Item = &str> {
    let in_rules = config.get("rules").and_then(Value::as_array).into_iter().flatten().map(|rule| &rule["tools"]);
    let keys = ["hide", "deny", "confirm"].into_iter().filter_map(|key| config.get(key)).chain(in_rules);
    keys.flat_map(|key| key.as_array().map_or(std::slice::from_ref(key), Vec::as_slice)).filter_map(Value::as_str)
}
