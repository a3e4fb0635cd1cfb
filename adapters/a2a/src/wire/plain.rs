//! A part, as it is written.

use base64::prelude::*;
use sandgate_core::{File, FileSource, Part, object};
use serde_json::{Value, json};

use super::{read::WRAPPED, sparse};

/// A part, reduced to what A2A has.
pub(crate) enum Plain<'a> {
    Text(&'a str),
    Data(&'a Value),
    File { name: Option<&'a str>, media_type: Option<&'a str>, base64: Option<String>, url: Option<&'a str> },
}

impl<'a> Plain<'a> {
    pub(super) fn of(part: &'a Part) -> Self {
        match (part.as_text(), part) {
            (Some(text), _) => Self::Text(text),
            (None, Part::Text(text)) => Self::Text(text),
            (None, Part::Data(data)) => Self::Data(data),
            (None, Part::File(File { name, media_type, source, .. })) => {
                let (base64, url) = match source {
                    FileSource::Bytes(bytes) => (Some(BASE64_STANDARD.encode(bytes)), None),
                    FileSource::Url(url) => (None, Some(url.as_str())),
                };
                Self::File { name: name.as_deref(), media_type: Some(media_type), base64, url }
            }
            (None, Part::Other(block)) => {
                let file = block.get("resource").unwrap_or(block);
                let (media_type, uri) = (file["mimeType"].as_str(), file["uri"].as_str());
                match file["blob"].as_str().or(file["data"].as_str()) {
                    Some(base64) => Self::File { name: uri, media_type, base64: Some(base64.into()), url: None },
                    None if uri.is_some() => {
                        Self::File { name: file["name"].as_str(), media_type, base64: None, url: uri }
                    }
                    None => Self::Data(block),
                }
            }
        }
    }

    /// The form before 1.0, which differs only in the name of its tag.
    pub(super) fn tagged(self, tag: &str) -> Value {
        match self {
            Self::Text(text) => json!({tag: "text", "text": text}),
            Self::Data(data) if data.is_object() => object! {tag: "data", "data": data.clone()},
            Self::Data(data) => json!({tag: "data", "data": {"value": data}, "metadata": {WRAPPED: true}}),
            Self::File { name, media_type, base64, url } => {
                let file = sparse(json!({"name": name, "mimeType": media_type, "bytes": base64, "uri": url}));
                json!({tag: "file", "file": file})
            }
        }
    }
}
