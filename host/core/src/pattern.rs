//! Wildcard patterns over tool ids.

use std::sync::Arc;

use wildmatch::WildMatch;

use crate::ToolId;

/// A set of tools, written as patterns with `*` and `?`. The default is the empty set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns(Arc<[WildMatch]>);

impl Patterns {
    /// Every tool.
    pub fn all() -> Self {
        Self::new(["*"])
    }

    /// The tools that any of these patterns match.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(patterns.into_iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect())
    }

    /// Whether the tool is in the set.
    pub fn contains(&self, id: &ToolId) -> bool {
        self.matches(id.as_str())
    }

    /// Whether any pattern matches the text.
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }

    /// Whether one of the patterns is this very text.
    pub fn spells_out(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.pattern_chars().iter().copied().eq(text.chars()))
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
