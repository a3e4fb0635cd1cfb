//! With too many tools to show, the model is given one that finds the others.

use std::{collections::HashSet, sync::Arc};

use sandgate_core::{Content, Envelope, FailureKind, Outcome, Tool, abridge, space_camel_case};
use serde_json::{Value, json};

use super::exchange::{Exchange, Round};
use crate::catalog::CatalogTool;

pub(super) const NAME: &str = "search_tools";

pub(super) const HITS: usize = 10;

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

/// Ranks by the query's words that a tool has. A rare word counts for more, and so does one in the name.
pub(super) fn search(items: &[Arc<CatalogTool>], arguments: &Value) -> Outcome {
    let query = arguments["query"].as_str().ok_or_else(|| FailureKind::Invalid.because("`query` must be text"))?;
    let tools = items.iter().map(|item| &item.entry.tool);
    let mut ranked: Vec<_> = tools.map(|tool| (0.0, tool, words(&tool.name), words(&tool.description))).collect();
    for word in words(&abridge(query, 1000)) {
        let holders = ranked.iter().filter(|(.., name, about)| name.contains(&word) || about.contains(&word)).count();
        let rarity = (1.0 + ranked.len() as f64 / holders.max(1) as f64).ln();
        for (score, _, name, about) in &mut ranked {
            *score += rarity * f64::from(2 * u8::from(name.contains(&word)) + u8::from(about.contains(&word)));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let hits: Vec<_> = ranked.iter().take(HITS).filter(|(score, ..)| *score > 0.0).map(|(_, tool, ..)| tool).collect();
    let lines: Vec<_> =
        hits.iter().map(|tool| format!("- {}: {}", tool.name, abridge(&tool.description, 200))).collect();
    let result = Content::text(match lines.is_empty() {
        true => "No tool matches; try other words.".into(),
        false => format!("You can now call:\n{}", lines.join("\n")),
    });
    Ok(result.enveloped(Envelope::Found(hits.iter().map(|tool| tool.name.clone()).collect())))
}

/// In lower case and without a plural's s. `listFiles` is two.
fn words(text: &str) -> HashSet<String> {
    let spaced = space_camel_case(text);
    let words =
        spaced.split(|c: char| !c.is_alphanumeric()).map(|word| word.to_lowercase().trim_end_matches('s').into());
    words.filter(|word: &String| !word.is_empty()).collect()
}
