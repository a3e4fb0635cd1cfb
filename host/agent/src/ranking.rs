//! Finding tools by keywords.

use std::{collections::HashSet, sync::Arc};

use sandgate_core::{Tool, abridge, space_camel_case};

use crate::catalog::CatalogTool;

pub(crate) const HITS: usize = 10;

/// Ranks by the query's words that a tool has. A rare word counts for more, and so does one in the name.
pub(crate) fn best_matches<'a>(items: &'a [Arc<CatalogTool>], query: &str) -> Vec<&'a Tool> {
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
    ranked.iter().take(HITS).filter(|(score, ..)| *score > 0.0).map(|(_, tool, ..)| *tool).collect()
}

/// In lower case and without a plural's s. `listFiles` is two.
fn words(text: &str) -> HashSet<String> {
    let spaced = space_camel_case(text);
    let words =
        spaced.split(|c: char| !c.is_alphanumeric()).map(|word| word.to_lowercase().trim_end_matches('s').into());
    words.filter(|word: &String| !word.is_empty()).collect()
}
