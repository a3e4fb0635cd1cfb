//! The config of `builtin:rules`, and what it decides.

use std::{cell::LazyCell, collections::BTreeMap};

use sandgate_sdk::{Entry, Value, serde_json::Map, task};
use serde::Deserialize;
use wildmatch::WildMatch;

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

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Allow,
    Deny,
    Confirm,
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

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "an argument's test is text, a number, true, false, a list, { above = N } or { below = N }"
)]
enum Test {
    Pattern(String),
    Number(f64),
    Flag(bool),
    Any(Vec<Test>),
    Range(Range),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    above: Option<f64>,
    below: Option<f64>,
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

    /// The action for a call, and the operator's reason for it.
    pub fn decide(&self, entry: &Entry, arguments: &Value) -> (Action, Option<&str>) {
        let caller = LazyCell::new(task::current_caller);
        let rule = self.rules.iter().find(|rule| {
            rule.tools.as_ref().is_none_or(|tools| tools.matches(&entry.id))
                && rule.callers.as_ref().is_none_or(|callers| callers.matches(&caller.id))
                && rule.roles.as_ref().is_none_or(|roles| caller.roles.iter().any(|role| roles.matches(role)))
                && rule.read_only.is_none_or(|read_only| read_only == entry.tool.is_read_only())
                && rule.arguments.iter().all(|(path, test)| test.holds(at(arguments, path), rule.action))
        });
        match rule {
            _ if self.deny.matches(&entry.id) => (Action::Deny, None),
            Some(rule) if rule.action != Action::Allow => (rule.action, rule.reason.as_deref()),
            _ if self.confirm.matches(&entry.id) => (Action::Confirm, None),
            Some(_) => (Action::Allow, None),
            None => (self.default, None),
        }
    }
}

fn at<'a>(arguments: &'a Value, path: &str) -> &'a Value {
    arguments.get(path).unwrap_or_else(|| path.split('.').fold(arguments, |value, name| &value[name]))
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

impl Test {
    fn holds(&self, value: &Value, action: Action) -> bool {
        // Many tools take "50000" for 50000, so a rule must too.
        let number = || value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        match (self, value) {
            // One bad item is enough to stop a list, and only a list of good ones goes through.
            (_, Value::Array(items)) if action == Action::Allow => {
                !items.is_empty() && items.iter().all(|item| self.holds(item, action))
            }
            (_, Value::Array(items)) => items.iter().any(|item| self.holds(item, action)),
            (Self::Any(tests), _) => tests.iter().any(|test| test.holds(value, action)),
            (_, Value::Null) => false,
            (Self::Pattern(pattern), Value::String(text)) => WildMatch::new(pattern).matches(text),
            (Self::Pattern(pattern), other) => WildMatch::new(pattern).matches(&other.to_string()),
            (Self::Flag(flag), _) => value == flag,
            (Self::Number(wanted), _) => number() == Some(*wanted),
            (Self::Range(Range { above, below }), _) => match number().filter(|number| !number.is_nan()) {
                Some(number) => above.is_none_or(|above| number > above) && below.is_none_or(|below| number < below),
                // What is no number cannot be shown to be within bounds.
                None => action != Action::Allow,
            },
        }
    }
}
