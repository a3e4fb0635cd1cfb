//! A text that is too large for the prompt is cut, and the model gets a tool to read on in it.

use std::sync::atomic::{AtomicBool, Ordering};

use sandgate_core::{
    Content, Envelope, FailureKind, Outcome, Part, Piece, Reading, Result, Tool, estimate_tokens, within_tokens,
};
use serde_json::{Value, json};

pub(super) const READER: &str = "read_result";

/// The most of one result that a model is shown at once, and that the history holds.
const MAX_BYTES: usize = 100_000;

/// A text this small is no larger than the note that would stand for it.
const NEVER_CUT: usize = 50;

/// Cuts the texts of one prompt. What it makes of a text depends only on the budget, so that prompts begin alike.
pub(super) struct Excerpts<'a> {
    budget: usize,
    /// The name of the tool that reads on.
    reader: &'a str,
    has_cut: AtomicBool,
}

impl<'a> Excerpts<'a> {
    pub(super) fn new(budget: usize, reader: &'a str) -> Self {
        Self { budget, reader, has_cut: AtomicBool::new(false) }
    }

    pub(super) fn has_cut(&self) -> bool {
        self.has_cut.load(Ordering::Relaxed)
    }

    /// The tokens for the results of one turn together.
    pub(super) fn for_results(&self) -> usize {
        self.budget / 4
    }

    /// A question often comes after the text that it is about, so a message keeps its end too.
    pub(super) fn message(&self, id: &str, message: &Content) -> Content {
        let text = Reading::of(message).text;
        let start = within_tokens(&text, self.budget / 2);
        if start.len() == text.len() {
            return message.clone();
        }
        let start = &text[..text.floor_char_boundary(start.len() * 2 / 3)];
        let end = &text[text.ceil_char_boundary(text.len() - start.len() / 3)..];
        // The caller's own words come before its files, which then cannot push them out.
        let words = message.only_text();
        let words =
            if start.contains(&words) || end.contains(&words) { "" } else { within_tokens(&words, self.budget / 8) };
        let words = if text.starts_with(words) { String::new() } else { format!("\n{words}") };
        with_text(message, format!("{start}\n{}\n…{end}{words}", self.note(id, start.len(), text.len())))
    }

    /// With no tokens, a result loses its images too.
    pub(super) fn result(&self, id: &str, outcome: &Outcome, tokens: usize) -> Outcome {
        let Reading { text, media, .. } = Reading::of_outcome(outcome);
        let length = whole_length(outcome).unwrap_or(text.len());
        let start = within_tokens(&text[..text.floor_char_boundary(MAX_BYTES)], tokens.max(NEVER_CUT));
        if start.len() == length && (tokens > 0 || media.is_empty()) {
            return outcome.clone();
        }
        let text = match start.len() == length {
            true => format!("{start}\n[Its images and documents no longer fit.]"),
            false => format!("{start}\n{}", self.note(id, start.len(), length)),
        };
        match outcome {
            Ok(content) if tokens > 0 => Ok(with_text(content, text)),
            _ => Ok(Content::text(text)),
        }
    }

    fn note(&self, id: &str, offset: usize, length: usize) -> String {
        self.has_cut.store(true, Ordering::Relaxed);
        let reader = self.reader;
        format!(
            "[To read on, call {reader} with id \"{id}\" and offset {offset}. The text was cut here; it has {length} bytes.]"
        )
    }

    /// The part of a text that a call of the reader asks for.
    pub(super) fn page(&self, id: &str, text: &str, arguments: &Value) -> Outcome {
        let offset = match &arguments["offset"] {
            Value::Null => Some(0),
            given => {
                given.as_u64().and_then(|offset| usize::try_from(offset).ok()).filter(|offset| *offset < text.len())
            }
        };
        let wrong = || FailureKind::Invalid.because(format!("`offset` must be a number below {}", text.len()));
        let rest = &text[text.floor_char_boundary(offset.ok_or_else(wrong)?)..];
        // With its note, a page must fit where any result does.
        let page = within_tokens(
            &rest[..rest.floor_char_boundary(MAX_BYTES * 9 / 10)],
            (self.for_results() * 3 / 4).max(NEVER_CUT),
        );
        let end = text.len() - rest.len() + page.len();
        let after = if end == text.len() { "[The text ends here.]".into() } else { self.note(id, end, text.len()) };
        Ok(Content::text(format!("{page}\n{after}")))
    }
}

/// The content with this text in place of its own.
fn with_text(content: &Content, text: String) -> Content {
    let files = content.parts.iter().filter(|part| !matches!(Piece::of(part), Piece::Text(_))).cloned();
    [Part::Text(text)].into_iter().chain(files).collect::<Vec<_>>().into()
}

/// The length of a result's whole text, if this is only its start.
pub(super) fn whole_length(outcome: &Outcome) -> Option<usize> {
    match outcome.as_ref().ok()?.envelope.as_deref()? {
        Envelope::Excerpt(length) => Some(*length),
        _ => None,
    }
}

/// An outcome as the history holds it, and its whole text if that is more.
pub(super) fn for_history(outcome: &Outcome) -> (Outcome, Option<String>) {
    let text = Reading::of_outcome(outcome).text;
    if text.len() <= MAX_BYTES {
        return (outcome.clone(), None);
    }
    let start = text[..text.floor_char_boundary(MAX_BYTES)].to_owned();
    let start = with_text(outcome.as_ref().unwrap_or(&Content::default()), start);
    (Ok(start.enveloped(Envelope::Excerpt(text.len()))), Some(text))
}

/// The tokens of as much of an outcome's text as could be shown.
pub(super) fn tokens_of(outcome: &Outcome) -> usize {
    let text = Reading::of_outcome(outcome).text;
    estimate_tokens(&text[..text.floor_char_boundary(MAX_BYTES)])
}

/// The most that each may have, for all to have `total` together. What the small ones leave goes to the large ones.
pub(super) fn fair_share(mut sizes: Vec<usize>, total: usize) -> usize {
    sizes.sort_unstable();
    let mut left = total;
    for (place, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - place);
        if *size > share {
            return share;
        }
        left -= size;
    }
    total
}

pub(super) fn reader(name: &str) -> Tool {
    let properties = json!({
        "id": {"type": "string", "description": "The id in the note where the text was cut."},
        "offset": {"type": "integer", "description": "The byte to start at."},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    Tool::new(name, "Reads on in a result or a message that was cut because it is too long.", schema)
}

/// The `id` of a call of the reader.
pub(super) fn wanted(arguments: &Value) -> Result<&str> {
    arguments["id"]
        .as_str()
        .ok_or_else(|| FailureKind::Invalid.because("`id` must be the one in the note where the text was cut"))
}
