//! JSON as servers really write it.

/// Reads the JSON, mended if it must be.
pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&mended(json)))
}

/// The JSON without the half of a character that JavaScript leaves in a cut string, and without Python's `NaN`.
pub fn mended(json: &str) -> String {
    let surrogate = |text: &str| {
        u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok().filter(|unit| (0xd800..0xe000).contains(unit))
    };
    let (mut whole, mut rest, mut quoted) = (String::new(), json, false);
    while let Some(first) = rest.chars().next() {
        let not_a_number = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !quoted && rest.starts_with(word));
        let (length, replacement) = match (surrogate(rest), not_a_number) {
            (Some(..0xdc00), _) if matches!(surrogate(&rest[6..]), Some(0xdc00..)) => (12, None),
            (Some(_), _) => (6, Some("\u{fffd}")),
            (_, Some(word)) => (word.len(), Some("null")),
            _ if rest.starts_with("\\\\") || rest.starts_with("\\\"") => (2, None),
            _ => (first.len_utf8(), None),
        };
        quoted ^= first == '"';
        whole.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    whole
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn half_a_character_and_a_nan_are_mended_and_nothing_else_is() {
        let sent = r#"["cut \ud83d", "\ud83d\ude00 \\ud83d \"NaN", NaN, -Infinity]"#;
        assert_eq!(
            serde_json::from_str::<Value>(&mended(sent)).unwrap(),
            json!(["cut \u{fffd}", "😀 \\ud83d \"NaN", null, null])
        );
    }
}
