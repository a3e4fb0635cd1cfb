use sandgate_sdk::{skill, tool};

/// Counts the words in a text.
#[tool(read_only)]
fn count_words(text: &str) -> String {
    text.split_whitespace().count().to_string()
}

skill!(count_words);
