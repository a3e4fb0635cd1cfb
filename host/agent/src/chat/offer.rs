//! Which tools a model is offered: all if they fit, and otherwise a search and what that has found.

use std::sync::Arc;

use sandgate_core::{Object, Tool, abridge, estimate_tokens, self_contained, within_tokens};
use serde_json::Value;

use super::{excerpts::fair_share, search};
use crate::catalog::CatalogTool;

/// Tools have half of a prompt, and no more than this however large that is.
const MAX_TOKENS: usize = 40_000;

/// A schema is trimmed to make room for others, but not to less than this part of the room.
const LEAST_SHARE: usize = 8;

/// The tools that one loop could offer.
pub(super) struct Choice<'a> {
    pub(super) items: Vec<Arc<CatalogTool>>,
    /// How many it may offer.
    pub(super) most: usize,
    /// The name of the tool that searches.
    pub(super) search: &'a str,
}

impl Choice<'_> {
    /// `mentioned` are the tools that the conversation has found or called, the latest first.
    pub(super) fn offer(&self, budget: usize, mentioned: &[String]) -> Vec<Tool> {
        let room = MAX_TOKENS.min(budget / 2);
        let least = room / LEAST_SHARE;
        if self.items.len() <= self.most {
            let share = fair_share(self.items.iter().map(|item| whole_tokens(item)).collect(), room);
            if share >= least {
                return self.items.iter().map(|item| trimmed(item, share)).collect();
            }
        }
        let search = search::tool(self.search, &self.items);
        let mut left = room.saturating_sub(tokens(&search));
        let places =
            mentioned.iter().filter_map(|name| self.items.iter().position(|item| item.entry.tool.name == *name));
        let fits = |place: &usize| {
            left.checked_sub(whole_tokens(&self.items[*place]).min(least)).map(|rest| left = rest).is_some()
        };
        let mut places: Vec<_> =
            places.take(self.most.saturating_sub(1).max(crate::ranking::HITS)).take_while(fits).collect();
        // In the catalog's order, so that calling one does not change the prompt's start.
        places.sort_unstable();
        let sizes = places.iter().map(|place| whole_tokens(&self.items[*place])).collect();
        let share = fair_share(sizes, room.saturating_sub(tokens(&search)));
        [search].into_iter().chain(places.into_iter().map(|place| trimmed(&self.items[place], share))).collect()
    }
}

/// A name for a tool of the loop's own, which no tool of the catalog has.
pub(super) fn unused_name(wanted: &str, items: &[Arc<CatalogTool>]) -> String {
    let mut name = wanted.to_owned();
    while items.iter().any(|item| item.entry.tool.name == name) {
        name.push('_');
    }
    name
}

/// The tokens of a tool whose schema has no references.
pub(super) fn tokens(tool: &Tool) -> usize {
    const FRAMING: usize = 20;
    FRAMING
        + estimate_tokens(&tool.name)
        + estimate_tokens(&tool.description)
        + estimate_tokens(&tool.input_schema.to_string())
}

fn whole_tokens(item: &CatalogTool) -> usize {
    *item.tokens.get_or_init(|| tokens(&whole(&item.entry.tool)))
}

fn whole(tool: &Tool) -> Tool {
    Tool::new(&tool.name, &tool.description, self_contained(&tool.input_schema))
}

fn trimmed(item: &CatalogTool, limit: usize) -> Tool {
    let (limit, mut last) = (limit.min(whole_tokens(item)), item.trimmed.lock());
    let made = last.take().filter(|(own, _)| *own == limit).unwrap_or_else(|| {
        let tool = whole(&item.entry.tool);
        (limit, if limit == whole_tokens(item) { tool } else { trim(tool, limit) })
    });
    last.insert(made).1.clone()
}

/// The tool with as many levels of its schema as fit. A call is still checked against all of them.
pub(super) fn trim(tool: Tool, limit: usize) -> Tool {
    const LEVELS: usize = 8;
    let with = |schema| Tool::new(&tool.name, within_tokens(&tool.description, limit / 3), schema);
    // What comes first is worth more: the arguments' names, then their descriptions, then what is inside them.
    let forms = [(1, 0), (1, 60), (1, 200)].into_iter().chain((2..=LEVELS).map(|levels| (levels, 200)));
    let fitting = forms
        .map(|(levels, words)| with(outline(&tool.input_schema, levels, words)))
        .take_while(|form| tokens(form) <= limit);
    fitting.last().unwrap_or_else(|| {
        let mut bare = with(outline(&tool.input_schema, 0, 0));
        let (required, mut left) = (&tool.input_schema["required"], limit.saturating_sub(tokens(&bare)));
        let mut properties: Vec<_> = tool.input_schema["properties"].as_object().into_iter().flatten().collect();
        properties.sort_by_key(|(name, _)| !required.as_array().is_some_and(|all| all.iter().any(|one| one == *name)));
        let outlined = properties.into_iter().map(|(name, inner)| (name.clone(), outline(inner, 0, 0)));
        let size = |(name, inner): &(String, Value)| estimate_tokens(&format!("\"{name}\":{inner},"));
        bare.input_schema["properties"] =
            outlined.take_while(|one| left.checked_sub(size(one)).map(|rest| left = rest).is_some()).collect();
        bare
    })
}

/// A schema down to this many levels of properties, with descriptions of at most this many letters.
fn outline(schema: &Value, levels: usize, words: usize) -> Value {
    const CHOICES: usize = 30;
    let keep = |(key, value): (&String, &Value)| {
        let kept = match (key.as_str(), value) {
            ("type" | "format", _) => value.clone(),
            ("description", Value::String(text)) if words > 0 => abridge(text, words).into(),
            ("enum", Value::Array(choices)) if words > 0 && choices.len() <= CHOICES => value.clone(),
            ("const", _) if words > 0 => value.clone(),
            ("required", _) if levels > 0 => value.clone(),
            ("properties", Value::Object(all)) if levels > 0 => {
                all.iter().map(|(name, inner)| (name.clone(), outline(inner, levels - 1, words))).collect()
            }
            ("items" | "additionalProperties", Value::Object(_)) => outline(value, levels, words),
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) if levels > 0 || all.len() == 1 => {
                all.iter().map(|inner| outline(inner, levels, words)).collect()
            }
            _ => return None,
        };
        Some((key.clone(), kept))
    };
    schema.as_object().into_iter().flatten().filter_map(keep).collect::<Object>().into()
}
