//! With too many tools to show, the model is given one that finds the others.

use std::{collections::HashSet, sync::Arc};

use sandgate_core::{Content, Envelope, FailureKind, Outcome, Tool, abridge};
use serde_json::{Value, json};

use super::exchange::{Exchange, Round};
use crate::{catalog::CatalogTool, ranking};

pub(super) const NAME: &str = "search_tools";

/// The tools that these exchanges have found or called, the latest first, and then the `earlier` ones.
pub(super) fn mentioned<'a>(
    exchanges: impl DoubleEndedIterator<Item = &'a Exchange>,
    earlier: &'a [String],
) -> Vec<String> {
    let in_round = |round: &'a Round| {
        let found = round.outcomes.iter().flatten().flat_map(|outcome| {
            match outcome.as_ref().map(|result| result.envelope.as_deref()) {
                Ok(Some(Envelope::Found(names))) => &names[..],
                _ => &[],
            }
        });
        found.chain(round.answer.tool_requests.iter().map(|request| &request.name))
    };
    let mut seen = HashSet::new();
    let names = exchanges.flat_map(|exchange| &exchange.rounds).rev().flat_map(in_round).chain(earlier);
    names.filter(|name| seen.insert(*name)).cloned().collect()
}

pub(super) fn tool(name: &str, items: &[Arc<CatalogTool>]) -> Tool {
    let mut sources: Vec<_> = items.iter().map(|item| item.source.name.as_str()).collect();
    sources.dedup();
    let description = format!(
        "Finds tools by keywords, and makes those that it finds callable. There are {} tools, from: {}.",
        items.len(),
        abridge(&sources.join(", "), 600)
    );
    let query = json!({"type": "string", "description": "Words for what the tool should do."});
    Tool::new(name, description, json!({"type": "object", "properties": {"query": query}, "required": ["query"]}))
}

pub(super) fn search(items: &[Arc<CatalogTool>], arguments: &Value) -> Outcome {
    let query = arguments["query"].as_str().ok_or_else(|| FailureKind::Invalid.because("`query` must be text"))?;
    let hits = ranking::best_matches(items, query);
    let lines: Vec<_> =
        hits.iter().map(|tool| format!("- {}: {}", tool.name, abridge(&tool.description, 200))).collect();
    let result = Content::text(match lines.is_empty() {
        true => "No tool matches; try other words.".into(),
        false => format!("You can now call:\n{}", lines.join("\n")),
    });
    Ok(result.enveloped(Envelope::Found(hits.iter().map(|tool| tool.name.clone()).collect())))
}
