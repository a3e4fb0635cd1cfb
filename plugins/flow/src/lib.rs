//! A policy that asks a person before a stranger's text can lead to an effect, or to a leak.

mod arguments;
mod vouching;

use std::collections::BTreeMap;

use sandgate_sdk::{
    Changes, Entry, Result, ToolCall, Value, Verdict,
    conversation::{self, EarlierCall, Source, State},
    json, policy,
    runtime::{self, Level},
    serde_json,
};
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::{arguments::Leaf, vouching::Vouchers};

/// How many values are looked for in the untrusted results, and their sizes. A shorter one is there by chance.
const MAX_SOUGHT: usize = 32;
const SOUGHT_BYTES: std::ops::RangeInclusive<usize> = 4..=4096;

/// The most sentences of each kind that an approver gets.
const MAX_SENTENCES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    action: Action,
    /// Patterns of destinations, by a pattern of tools.
    #[serde(deserialize_with = "table_of_lists")]
    trusted_destinations: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    Confirm,
    Deny,
    Record,
}

fn table_of_lists<'de, D: Deserializer<'de>>(table: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let shape =
        r#"`trusted_destinations` has a list for each pattern of tools, as in { "mail__send" = ["*@corp.example"] }"#;
    Deserialize::deserialize(table).map_err(|_| serde::de::Error::custom(shape))
}

fn check() -> Result<()> {
    runtime::config::<Config>().map(drop)
}

fn before_call(entry: &Entry, call: &ToolCall) -> Result<Verdict> {
    let State { untrusted: Some(untrusted), private, .. } = conversation::current()? else {
        return Ok(Verdict::allow());
    };
    let (id, reach) = (&entry.id, conversation::current_reach()?);
    let leaked = private.filter(|_| reach.outward && !reach.has_effect);
    if !reach.has_effect && leaked.is_none() {
        return Ok(Verdict::allow());
    }

    let (config, arguments): (Config, Value) = (runtime::config()?, call.parse()?);
    let leaves = arguments::leaves(&arguments);
    let mut doubts = Vec::new();
    if !reach.destinations.is_empty() {
        let vouchers = Vouchers { words: conversation::words()?, trusted: config.trusted_for(id) };
        let schema = serde_json::from_str(&entry.tool.input_schema)?;
        doubts = vouchers.doubts(&leaves, &reach.destinations, &schema);
        if doubts.is_empty() {
            return Ok(Verdict::allow());
        }
    }

    let has_read = format!("this conversation has read a stranger's text, from {}", config.describe(untrusted));
    let danger = match leaked.map(|private| config.describe(private)) {
        None => format!("{id} has an effect, and {has_read}."),
        Some(private) => format!("{id} sends its arguments out, and {has_read}, and private data, from {private}."),
    };
    let lines = [vec![danger], first_few(copied(&leaves, &config)?), first_few(doubts)].concat();
    Ok(match config.action {
        Action::Confirm => Verdict::Proceed(Changes { confirm: Some(lines.join("\n")), ..Changes::default() }),
        Action::Deny => Verdict::Deny(lines.join(" ")),
        Action::Record => {
            let note = format!("would hold: {}", lines.join(" "));
            runtime::log(Level::Warn, &note);
            Verdict::Proceed(Changes { extra: Some(json!({ "note": note }).to_string()), ..Changes::default() })
        }
    })
}

policy!(check, before_call);

impl Config {
    fn describe(&self, Source { description, call, .. }: Source) -> String {
        call.map_or(description, |call| self.quote(call))
    }

    /// What is recorded goes to the log and to the audit, which have no arguments.
    fn quote(&self, EarlierCall { tool, arguments, .. }: EarlierCall) -> String {
        match arguments.filter(|_| !matches!(self.action, Action::Record)) {
            Some(json) if json.chars().count() > 200 => {
                format!("{tool} {}…", json.chars().take(200).collect::<String>())
            }
            Some(json) => format!("{tool} {json}"),
            None => tool,
        }
    }

    fn trusted_for(&self, tool: &str) -> Vec<String> {
        let own = self.trusted_destinations.iter().filter(|(tools, _)| WildMatch::new(tools).matches(tool));
        own.flat_map(|(_, patterns)| patterns.clone()).collect()
    }
}

/// A sentence for each argument that an untrusted result has, whole or by a link. It names no value, since a policy
/// before this one may have put in what the caller must not see.
fn copied(leaves: &[Leaf<'_>], config: &Config) -> Result<Vec<String>> {
    let in_leaf = |leaf: &Leaf<'_>| {
        let (name, text) = (leaf.name(), leaf.text().unwrap_or_default());
        let links = arguments::links(&text).into_iter().filter(|link| *link != text);
        let links: Vec<_> = links.map(|link| (format!("A link in `{name}`"), link)).collect();
        [(format!("`{name}`"), text)].into_iter().chain(links)
    };
    let sought = leaves.iter().flat_map(in_leaf).filter(|(_, text)| SOUGHT_BYTES.contains(&text.len()));
    let (subjects, texts): (Vec<_>, Vec<_>) = sought.take(MAX_SOUGHT).unzip();
    let found = subjects.into_iter().zip(conversation::find_untrusted(&texts)?);
    let sentence = |subject, call| format!("{subject} appears in the result of {}.", config.quote(call));
    Ok(found.filter_map(|(subject, call)| Some(sentence(subject, call?))).collect())
}

fn first_few(sentences: Vec<String>) -> Vec<String> {
    let mut distinct = Vec::new();
    for sentence in sentences {
        if distinct.len() < MAX_SENTENCES && !distinct.contains(&sentence) {
            distinct.push(sentence);
        }
    }
    distinct
}
