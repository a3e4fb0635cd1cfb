//! What the config of `builtin:rules` names. The policy itself cannot know which tools, callers and roles there are.

use sandgate_core::Object;
use serde_json::Value;

use crate::{config::settings::Settings, plugins::policy_names};

/// The name and the config of each policy that is `builtin:rules`.
pub(super) fn configs(settings: &Settings) -> impl Iterator<Item = (String, &Object)> {
    let named = policy_names(&settings.policies).into_iter().zip(&settings.policies);
    named.filter(|(_, policy)| policy.source == "builtin:rules").map(|(name, policy)| (name, &policy.config))
}

pub(super) fn rules(config: &Object) -> impl Iterator<Item = &Value> {
    config.get("rules").and_then(Value::as_array).into_iter().flatten()
}

/// A key takes one pattern or a list.
pub(super) fn patterns(key: &Value) -> impl Iterator<Item = &str> {
    key.as_array().map_or(std::slice::from_ref(key), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// Every pattern of tools.
pub(super) fn tools(config: &Object) -> impl Iterator<Item = &str> {
    let lists = ["hide", "deny", "confirm"].into_iter().filter_map(|key| config.get(key));
    let tables = ["pin", "rename", "describe"].into_iter().filter_map(|key| config.get(key)?.as_object());
    let listed = lists.chain(rules(config).map(|rule| &rule["tools"])).flat_map(patterns);
    listed.chain(tables.flat_map(Object::keys).map(String::as_str))
}

/// The name of every pinned argument.
pub(super) fn pinned(config: &Object) -> impl Iterator<Item = &String> {
    let pins = config.get("pin").and_then(Value::as_object).into_iter().flat_map(Object::values);
    pins.filter_map(Value::as_object).flat_map(Object::keys)
}
