//! Matching names: wildcard patterns over tool ids, and whole words.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
};

use wildmatch::WildMatch;

use crate::ToolId;

/// Each place where the text has the word, with no letter or digit right before or after it.
pub fn find_word<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(word).map(|(start, _)| start..start + word.len()).filter(|place| {
        !text[..place.start].ends_with(char::is_alphanumeric) && !text[place.end..].starts_with(char::is_alphanumeric)
    })
}

/// A set of tools, written as patterns with `*` and `?`. The default is the empty set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns {
    any_of: Arc<[WildMatch]>,
    /// A second set, outside which nothing matches.
    bound: Option<Arc<Patterns>>,
}

impl Patterns {
    /// Every tool.
    pub fn all() -> Self {
        static ALL: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(["*"]));
        ALL.clone()
    }

    /// The tools that any of these patterns match.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { any_of: patterns.into_iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect(), bound: None }
    }

    /// What is in both sets.
    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        let bound = match self.bound {
            Some(bound) => Self::clone(&bound).intersection(other),
            None => other,
        };
        Self { any_of: self.any_of, bound: Some(Arc::new(bound)) }
    }

    /// Whether the tool is in the set.
    pub fn contains(&self, id: &ToolId) -> bool {
        self.matches(id.as_str())
    }

    /// Whether any pattern matches the text.
    pub fn matches(&self, text: &str) -> bool {
        // Most sets are everything, and a call is looked up in several.
        let fits = |pattern: &WildMatch| pattern.pattern_chars() == ['*'] || pattern.matches(text);
        self.any_of.iter().any(fits) && self.bound.iter().all(|bound| bound.matches(text))
    }

    /// Whether one of the patterns is this very text.
    pub fn spells_out(&self, text: &str) -> bool {
        self.any_of.iter().any(|pattern| pattern.pattern_chars().iter().copied().eq(text.chars()))
            && self.bound.iter().all(|bound| bound.spells_out(text))
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.any_of.is_empty() || self.bound.iter().any(|bound| bound.is_empty())
    }
}
