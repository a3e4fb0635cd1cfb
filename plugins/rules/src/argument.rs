//! A rule's test of one argument.

use std::cmp::Ordering;

use sandgate_sdk::{Value, serde_json::Number};
use serde::Deserialize;

use crate::{config::Action, reading::Reading};

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "an argument's test is text, a number, true, false, a list, { above = N } or { below = N }"
)]
pub enum Test {
    Pattern(String),
    Number(Number),
    Flag(bool),
    Any(Vec<Test>),
    Range(Range),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    above: Option<Number>,
    below: Option<Number>,
}

impl Test {
    /// What is in doubt counts for a rule that stops a call, and against one that allows it.
    pub fn holds(&self, value: &Value, action: Action, reading: Reading) -> bool {
        let allows = action == Action::Allow;
        match (self, value) {
            // One bad item is enough to stop a list, and only a list of good ones goes through.
            (_, Value::Array(items)) if allows => {
                !items.is_empty() && items.iter().all(|item| self.holds(item, action, reading))
            }
            (_, Value::Array(items)) => items.iter().any(|item| self.holds(item, action, reading)),
            (Self::Any(tests), _) => tests.iter().any(|test| test.holds(value, action, reading)),
            (_, Value::Null) => false,
            (Self::Pattern(pattern), Value::String(text)) if allows => reading.is_within(text, pattern),
            (Self::Pattern(pattern), Value::String(text)) => reading.may_be_within(text, pattern),
            (Self::Pattern(pattern), other) => Reading::Literal.may_be_within(&other.to_string(), pattern),
            (Self::Flag(flag), _) => value == flag,
            (Self::Number(wanted), _) => compare(value, wanted, reading) == Some(Ordering::Equal),
            (Self::Range(Range { above, below }), _) => {
                let bounds = [(above, Ordering::Greater), (below, Ordering::Less)];
                bounds.into_iter().all(|(bound, side)| {
                    bound.as_ref().is_none_or(|bound| compare(value, bound, reading).map_or(!allows, |own| own == side))
                })
            }
        }
    }
}

/// None for what is no number. Many tools take "50000" for 50000, and a lenient one rounds a large integer.
fn compare(value: &Value, bound: &Number, reading: Reading) -> Option<Ordering> {
    let text = match value {
        Value::Number(number) => number.as_str(),
        other => other.as_str()?.trim(),
    };
    match (text.parse::<i128>(), bound.as_i128()) {
        (Ok(whole), Some(bound)) if !reading.is_lenient() => Some(whole.cmp(&bound)),
        _ => text.parse::<f64>().ok()?.partial_cmp(&bound.as_f64()?),
    }
}
