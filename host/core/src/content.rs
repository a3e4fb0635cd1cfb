//! What messages and results are made of.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cause, TaskState};

/// A JSON object.
pub type Object = serde_json::Map<String, Value>;

/// Metadata under such a key is an adapter's note on how to write the wire. Adapters neither read nor send one.
pub const INTERNAL_PREFIX: &str = "sandgate.";

/// A message or a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Its pieces, in order.
    pub parts: Vec<Part>,
    /// A2A's `metadata`, MCP's `_meta`.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
    /// What the host has put around it. No guest and no peer sees or writes this.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Box<Envelope>>,
}

/// What one part of the host tells another along with a [`Content`]. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are those of `AgentReply`")]
pub enum Envelope {
    /// The rest of an upstream agent's reply.
    Reply { state: TaskState, task_id: Option<String>, context_id: Option<String> },
    /// The tools that a search has found, and so made callable.
    Found(Vec<String>),
    /// It is only the start of a result, whose text has this many bytes and is stored apart.
    Excerpt(usize),
    /// A client's responses to an upstream's [relayed](crate::Relayed) requests, by name.
    Responses(Object),
    /// That of the failure which a task's status tells of.
    Cause(Cause),
}

/// One piece of a [`Content`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Text.
    Text(String),
    /// Any JSON value.
    Data(Value),
    /// A file, by value or by URL.
    File(File),
    /// An MCP content block that the other cases would lose something of.
    Other(Value),
}

/// A file in a [`Part`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Its file name.
    pub name: Option<String>,
    /// Its media type, such as `image/png`.
    pub media_type: String,
    /// Where its bytes are.
    pub source: FileSource,
    /// What the fields above do not name.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

/// Where a [`File`]'s bytes are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileSource {
    /// Here.
    Bytes(#[serde(with = "as_base64")] Vec<u8>),
    /// Elsewhere. The gateway never fetches it.
    Url(String),
}

impl Content {
    /// These parts, with this metadata.
    pub fn new(parts: Vec<Part>, metadata: Object) -> Self {
        Self { parts, metadata, envelope: None }
    }

    /// The content in this envelope.
    #[must_use]
    pub fn enveloped(self, envelope: Envelope) -> Self {
        Self { envelope: Some(Box::new(envelope)), ..self }
    }

    /// One text part.
    pub fn text(text: impl Into<String>) -> Self {
        Part::Text(text.into()).into()
    }

    /// One data part.
    pub fn data(value: Value) -> Self {
        Part::Data(value).into()
    }

    /// The text parts alone, a line apart.
    pub fn only_text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The first data part.
    pub fn first_data(&self) -> Option<&Value> {
        self.parts.iter().find_map(|part| match part {
            Part::Data(value) => Some(value),
            _ => None,
        })
    }

    /// Every part as a person or a model would read it, a line apart.
    pub fn to_text(&self) -> String {
        self.parts.iter().map(Part::to_text).collect::<Vec<_>>().join("\n")
    }

    /// Whether there is nothing here but white space.
    pub fn is_blank(&self) -> bool {
        self.parts.iter().all(|part| part.as_text().is_some_and(|text| text.trim().is_empty()))
    }

    /// Adds a streamed chunk. Text continues the text before it.
    pub fn append(&mut self, chunk: Part) {
        match (self.parts.last_mut(), chunk) {
            (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
            (Some(_), Part::Text(nothing)) if nothing.is_empty() => {}
            (_, chunk) => self.parts.push(chunk),
        }
    }

    /// Adds the rest of a streamed result. Only the seam is closed: the rest's own parts stay apart.
    pub fn extend(&mut self, rest: Self) {
        let mut parts = rest.parts.into_iter();
        if let Some(first) = parts.next() {
            self.append(first);
        }
        self.parts.extend(parts);
        self.metadata.extend(rest.metadata);
    }

    /// The parts that have come since it was `before`, or none if it did more than grow.
    pub fn since(&self, before: &Self) -> Option<Vec<Part>> {
        let kept = self.parts.iter().zip(&before.parts).take_while(|(now, before)| now == before).count();
        match (&before.parts[kept..], &self.parts[kept..]) {
            ([], new) => Some(new.into()),
            ([Part::Text(start)], [Part::Text(text), new @ ..]) => {
                Some([&[Part::Text(text.strip_prefix(start)?.into())], new].concat())
            }
            _ => None,
        }
    }

    /// Roughly the bytes that it takes on the wire.
    pub fn size(&self) -> usize {
        self.parts.iter().map(Part::size).sum::<usize>() + object_size(&self.metadata)
    }

    /// The size of a text that would take as much memory. A parsed value takes far more than its digits do.
    pub fn weight(&self) -> usize {
        const VALUE: usize = 32;
        let data = self.parts.iter().filter_map(|part| match part {
            Part::Data(value) | Part::Other(value) => Some(value),
            Part::Text(_) | Part::File(_) => None,
        });
        self.size() + VALUE * data.chain(self.metadata.values()).map(count_values).sum::<usize>()
    }
}

impl From<Part> for Content {
    fn from(part: Part) -> Self {
        vec![part].into()
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self::new(parts, Object::new())
    }
}

impl Part {
    /// Its text, if it is text. An MCP text block with annotations counts.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Other(block) => block["text"].as_str().or(block["resource"]["text"].as_str()),
            Self::Data(_) | Self::File(_) => None,
        }
    }

    /// The part as a person or a model would read it. Binary content is only named.
    pub fn to_text(&self) -> Cow<'_, str> {
        match (self.as_text(), self) {
            (Some(text), _) => text.into(),
            (None, Self::File(file)) => file.to_text(),
            (None, Self::Other(block)) => {
                let kind = block["type"].as_str().unwrap_or("content");
                let about = [&block["uri"], &block["resource"]["uri"], &block["mimeType"]];
                format!("[{kind} {}]", about.into_iter().find_map(Value::as_str).unwrap_or_default()).into()
            }
            (None, Self::Data(value)) => value.to_string().into(),
            (None, Self::Text(text)) => text.into(),
        }
    }

    /// Roughly the bytes that it takes on the wire. No part is free, so that a limit on bytes bounds their number.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 16;
        FRAMING
            + match self {
                Self::Text(text) => text.len(),
                Self::Data(value) | Self::Other(value) => json_size(value),
                Self::File(file) => {
                    let source = match &file.source {
                        FileSource::Bytes(bytes) => bytes.len(),
                        FileSource::Url(url) => url.len(),
                    };
                    source
                        + file.name.as_ref().map_or(0, String::len)
                        + file.media_type.len()
                        + object_size(&file.extra)
                }
            }
    }
}

impl File {
    fn to_text(&self) -> Cow<'_, str> {
        let name = self.name.as_deref().unwrap_or("file");
        match &self.source {
            FileSource::Url(url) => format!("[{name}, {}, at {url}]", self.media_type).into(),
            FileSource::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) if self.media_type.starts_with("text/") || self.media_type.ends_with("json") => text.into(),
                _ => format!("[{name}, {}, {} bytes]", self.media_type, bytes.len()).into(),
            },
        }
    }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    }
}

fn json_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(json_size).sum::<usize>() + 2,
        Value::Object(object) => object_size(object) + 2,
        Value::Number(number) => number.as_str().len().max(4),
        Value::Bool(_) | Value::Null => 4,
    }
}

fn object_size(object: &Object) -> usize {
    object.iter().map(|(key, value)| key.len() + json_size(value)).sum()
}

/// Outside text made fit to quote in a sentence or a log: one line, of at most `limit` characters.
pub fn abridge(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut short: String = line.by_ref().take(limit).collect();
    if line.next().is_some() {
        short.push('…');
    }
    short
}

/// The text with a space at each hump, so that `listFiles` splits into two words.
pub fn space_camel_case(text: &str) -> String {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
}

pub(crate) mod as_base64 {
    use base64::prelude::*;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn streamed_text_joins_but_data_keeps_it_apart() {
        let mut content = Content::default();
        for part in [Part::Text("a".into()), Part::Text("b".into()), Part::Data(json!(1)), Part::Text("c".into())] {
            content.append(part);
        }
        assert_eq!(content.to_text(), "ab\n1\nc");
    }

    #[test]
    fn abridging_gives_one_line_and_cuts_on_a_character() {
        assert_eq!(abridge(" a\r\n\u{1b}b  c ", 20), "a b c");
        assert_eq!(abridge("ééééé", 3), "ééé…");
    }
}
