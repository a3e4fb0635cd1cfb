//! Finding tools by keywords.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use sandgate_core::{Tool, abridge, space_camel_case};

use crate::catalog::CatalogTool;

pub(crate) const HITS: usize = 10;

/// A tool's words, and how it stands to a query.
struct Candidate<'a> {
    tool: &'a Tool,
    /// Of its name, and of its description's first line.
    titles: [HashSet<String>; 2],
    about: HashSet<String>,
    score: f64,
}

/// Ranks by the query's words that a tool has. A rare word counts for more, and so does one in a title. Of two titles
/// with the same words, the one that has little else wins: `get_repo` comes before `get_repo_secret`.
pub(crate) fn best_matches<'a>(items: &'a [Arc<CatalogTool>], query: &str) -> Vec<&'a Tool> {
    let candidate = |tool: &'a Tool| Candidate {
        tool,
        titles: [words(&tool.name), words(tool.description.lines().next().unwrap_or_default())],
        about: words(&tool.description),
        score: 0.0,
    };
    let (mut ranked, query) =
        (items.iter().map(|item| candidate(&item.entry.tool)).collect::<Vec<_>>(), words(&abridge(query, 1000)));
    // In order, so that the sums round alike in every process.
    for word in BTreeSet::from_iter(&query) {
        let weight = |each: &Candidate<'_>| {
            2 * u8::from(each.titles.iter().any(|title| title.contains(word))) + u8::from(each.about.contains(word))
        };
        let holders = ranked.iter().filter(|each| weight(each) > 0).count();
        let rarity = (1.0 + ranked.len() as f64 / holders.max(1) as f64).ln();
        ranked.iter_mut().for_each(|each| each.score += rarity * f64::from(weight(each)));
    }
    for each in &mut ranked {
        let matched = |title: &HashSet<String>| title.intersection(&query).count() as f64 / title.len().max(1) as f64;
        each.score *= 1.0 + each.titles.iter().map(matched).fold(0.0, f64::max);
    }
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked.iter().take(HITS).filter(|each| each.score > 0.0).map(|each| each.tool).collect()
}

/// In lower case and without a plural's s. `listFiles` is two.
fn words(text: &str) -> HashSet<String> {
    let spaced = space_camel_case(text);
    let words =
        spaced.split(|c: char| !c.is_alphanumeric()).map(|word| word.to_lowercase().trim_end_matches('s').into());
    words.filter(|word: &String| !word.is_empty()).collect()
}
