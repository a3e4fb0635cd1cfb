//! The config of `builtin:rules`, and what it decides.

use std::{borrow::Cow, cell::LazyCell, collections::BTreeMap};

use sandgate_sdk::{Entry, Value, serde_json::Map, task};
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{argument::Test, reading::Reading};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub rename: BTreeMap<String, String>,
    pub describe: BTreeMap<String, String>,
    pub hide: Patterns,
    pin: BTreeMap<String, Map<String, Value>>,
    deny: Patterns,
    confirm: Patterns,
    rules: Vec<Rule>,
    default: Action,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Allow,
    Confirm,
    Deny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    tools: Option<Patterns>,
    callers: Option<Patterns>,
    roles: Option<Patterns>,
    read_only: Option<bool>,
    #[serde(default)]
    arguments: BTreeMap<String, Test>,
    action: Action,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a pattern or a list of patterns")]
pub enum Patterns {
    One(String),
    Any(Vec<String>),
}

impl Config {
    /// The pinned arguments of a tool. Where patterns overlap, the longer one comes last, and so wins.
    pub fn pins_for(&self, id: &str) -> impl Iterator<Item = (&String, &Value)> {
        let mut matching: Vec<_> = self.pin.iter().filter(|(pattern, _)| WildMatch::new(pattern).matches(id)).collect();
        matching.sort_by_key(|(pattern, _)| pattern.len());
        matching.into_iter().flat_map(|(_, pins)| pins)
    }

    /// Whether any pin or rule depends on a call's arguments.
    pub fn reads_arguments(&self) -> bool {
        !self.pin.is_empty() || self.rules.iter().any(|rule| !rule.arguments.is_empty())
    }

    /// The action for a call, and the operator's reason for it: the strictest that any reading of its arguments gets.
    pub fn decide(&self, entry: &Entry, arguments: &Value) -> (Action, Option<&str>) {
        let caller = LazyCell::new(task::current_caller);
        let is_about_call = |rule: &&Rule| {
            rule.tools.as_ref().is_none_or(|tools| tools.matches(&entry.id))
                && rule.callers.as_ref().is_none_or(|callers| callers.matches(&caller.id))
                && rule.roles.as_ref().is_none_or(|roles| caller.roles.iter().any(|role| roles.matches(role)))
                && rule.read_only.is_none_or(|read_only| read_only == entry.tool.is_read_only())
        };
        let under = |reading| {
            let fits = |rule: &&Rule| {
                rule.arguments.iter().all(|(path, test)| test.holds(&at(arguments, path), rule.action, reading))
            };
            self.action_of(&entry.id, self.rules.iter().filter(is_about_call).find(fits))
        };
        if !self.reads_arguments() {
            return under(Reading::Literal);
        }
        Reading::ALL.into_iter().map(under).max_by_key(|(action, _)| *action).unwrap_or((Action::Deny, None))
    }

    /// `rule` is the first that matches.
    fn action_of<'a>(&self, id: &str, rule: Option<&'a Rule>) -> (Action, Option<&'a str>) {
        match rule {
            _ if self.deny.matches(id) => (Action::Deny, None),
            Some(rule) if rule.action != Action::Allow => (rule.action, rule.reason.as_deref()),
            _ if self.confirm.matches(id) => (Action::Confirm, None),
            Some(_) => (Action::Allow, None),
            None => (self.default, None),
        }
    }
}

/// What `a.b` names. Where `a` is a list, it is the list of each item's `b`.
fn at<'a>(value: &'a Value, path: &str) -> Cow<'a, Value> {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => Cow::Owned(items.iter().map(|item| at(item, path).into_owned()).collect()),
        (_, Some((name, rest))) if value.get(path).is_none() => at(&value[name], rest),
        _ => Cow::Borrowed(&value[path]),
    }
}

impl Default for Patterns {
    fn default() -> Self {
        Self::Any(Vec::new())
    }
}

impl Patterns {
    pub fn matches(&self, text: &str) -> bool {
        let patterns = match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Any(patterns) => patterns,
        };
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
    }
}

#[cfg(test)]
mod tests;
