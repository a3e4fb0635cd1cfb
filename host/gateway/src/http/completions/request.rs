//! What a front end sends. The agent has its own model, options and tools, so those of the request are not read.

use base64::prelude::*;
use sandgate_core::{Content, Failure, FailureKind, File, FileSource, Part, Result, abridge};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_MESSAGES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct ChatRequest {
    pub(super) model: String,
    messages: Vec<Message>,
    pub(super) stream: Option<bool>,
    /// The front end's own user, where several share its key.
    pub(super) user: Option<String>,
    #[serde(default)]
    stream_options: Value,
    n: Option<u32>,
    #[serde(default)]
    tool_choice: Value,
    #[serde(default)]
    response_format: Value,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

/// One message, as it is compared with earlier ones.
#[derive(Clone, Serialize)]
pub(super) enum Said {
    /// The front end's instructions, or the result of a tool of its own.
    Aside(String),
    User(Content),
    /// Trimmed, since front ends do that.
    Assistant(String),
}

impl ChatRequest {
    pub(super) fn wants_usage(&self) -> bool {
        self.stream_options["include_usage"] == true
    }

    /// Its messages. It fails if it demands what no agent can promise.
    pub(super) fn read(&self) -> Result<Vec<Said>> {
        let fault = if self.n.is_some_and(|n| n != 1) {
            "`n` must be 1, since each answer may have effects"
        } else if self.tool_choice == "required" || self.tool_choice.is_object() {
            "an agent calls its own tools and never the client's; leave out `tool_choice`"
        } else if self.response_format["type"].as_str().is_some_and(|kind| kind != "text") {
            "an agent answers in text; leave out `response_format`"
        } else if self.messages.len() > MAX_MESSAGES {
            "a request may have 2,000 messages; start a new chat"
        } else {
            return self.messages.iter().map(Message::read).collect();
        };
        Err(invalid(fault))
    }
}

impl Message {
    fn read(&self) -> Result<Said> {
        let content = Content::from(match &self.content {
            Value::Null => Vec::new(),
            Value::String(text) => vec![Part::Text(text.clone())],
            Value::Array(parts) => parts.iter().map(part).collect::<Result<_>>()?,
            _ => return Err(invalid("a message's `content` is text, or a list of parts")),
        });
        Ok(match self.role.as_str() {
            "user" => Said::User(content),
            "assistant" => Said::Assistant(content.only_text().trim().into()),
            "system" | "developer" | "tool" | "function" => Said::Aside(content.only_text()),
            other => return Err(invalid(format!("there is no role {:?}", abridge(other, 40)))),
        })
    }
}

fn part(part: &Value) -> Result<Part> {
    let read = match part["type"].as_str() {
        Some("text") => part["text"].as_str().map(|text| Part::Text(text.into())),
        Some("refusal") => part["refusal"].as_str().map(|text| Part::Text(text.into())),
        Some("image_url") => file(part["image_url"].get("url").unwrap_or(&part["image_url"]), &Value::Null, "image/*"),
        Some("file") => file(&part["file"]["file_data"], &part["file"]["filename"], "application/octet-stream"),
        _ => None,
    };
    read.ok_or_else(|| {
        invalid("a part is `text`, an `image_url`, or a `file` with `file_data`; a data URL must be in Base64")
    })
}

/// `usual` is the media type of one that does not say.
fn file(url: &Value, name: &Value, usual: &str) -> Option<Part> {
    let url = url.as_str()?;
    let (media_type, source) = match url.strip_prefix("data:") {
        Some(data) => {
            let (media_type, base64) = data.split_once(";base64,")?;
            (media_type, FileSource::Bytes(BASE64_STANDARD.decode(base64).ok()?))
        }
        None => (usual, FileSource::Url(sandgate_net::web_url(url)?.into())),
    };
    Some(Part::File(File {
        name: name.as_str().map(Into::into),
        media_type: media_type.into(),
        source,
        extra: Default::default(),
    }))
}

pub(super) fn invalid(reason: impl std::fmt::Display) -> Failure {
    FailureKind::Invalid.because(reason)
}
