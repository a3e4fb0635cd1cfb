//! The skill template's tool and nine more, so that 100 plugins have 1,000 tools.

use sandgate_sdk::{skill, tool};

/// Counts the words in a text.
#[tool(read_only)]
fn count_words(text: &str) -> String {
    text.split_whitespace().count().to_string()
}

/// Counts the lines in a text.
#[tool(read_only)]
fn count_lines(text: &str) -> String {
    text.lines().count().to_string()
}

/// Counts how often a word occurs in a text.
#[tool(read_only)]
fn occurrences(text: &str, word: &str) -> String {
    text.matches(word).count().to_string()
}

/// Puts a text in capitals.
#[tool(read_only)]
fn upper(text: &str) -> String {
    text.to_ascii_uppercase()
}

/// Puts a text in small letters.
#[tool(read_only)]
fn lower(text: &str) -> String {
    text.to_ascii_lowercase()
}

/// Takes the spaces off a text's ends.
#[tool(read_only)]
fn trim(text: &str) -> String {
    text.trim().into()
}

/// Writes a text backwards.
#[tool(read_only)]
fn reverse(text: &str) -> String {
    text.chars().rev().collect()
}

/// Repeats a text.
#[tool(read_only)]
fn repeat(text: &str, times: usize) -> String {
    text.repeat(times)
}

/// Replaces each occurrence of one text with another.
#[tool(read_only)]
fn replace(text: &str, old: &str, new: &str) -> String {
    text.replace(old, new)
}

/// Gives the start of a text.
#[tool(read_only)]
fn truncate(text: &str, characters: usize) -> String {
    text.chars().take(characters).collect()
}

skill!(count_words, count_lines, occurrences, upper, lower, trim, reverse, repeat, replace, truncate);
