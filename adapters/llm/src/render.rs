//! Content as a model reads it: text, and images beside it.

use base64::prelude::*;
use sandgate_core::{Content, File, FileSource, Outcome, Part, Prompt, ToolRequest, Turn};
use serde_json::Value;

use crate::tools::{alias, argument_alias};

/// The most of one tool result that a model is shown.
const MAX_RESULT: usize = 100_000;

pub(crate) struct Rendered {
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
}

pub(crate) struct Image {
    pub(crate) media_type: String,
    pub(crate) base64: String,
}

pub(crate) fn content(content: &Content) -> Rendered {
    Rendered { text: content.to_text(), images: content.parts.iter().filter_map(image).collect() }
}

pub(crate) fn outcome(outcome: &Outcome) -> Rendered {
    let mut rendered = match outcome {
        Ok(result) if result.is_blank() => content(&Content::text("The tool ran, and returned nothing.")),
        Ok(result) => content(result),
        Err(failure) => content(&Content::text(format!("Error ({}): {failure}", failure.kind.as_str()))),
    };
    let length = rendered.text.len();
    if length > MAX_RESULT {
        rendered.text.truncate(rendered.text.floor_char_boundary(MAX_RESULT));
        rendered.text.push_str(&format!("\n[The result was cut here, at {MAX_RESULT} of {length} bytes.]"));
    }
    rendered
}

fn image(part: &Part) -> Option<Image> {
    let (media_type, base64) = match part {
        Part::File(File { media_type, source: FileSource::Bytes(bytes), .. }) => {
            (media_type.as_str(), BASE64_STANDARD.encode(bytes))
        }
        Part::Other(block) => (block["mimeType"].as_str()?, block["data"].as_str()?.into()),
        _ => return None,
    };
    let accepted = ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type);
    accepted.then(|| Image { media_type: media_type.into(), base64 })
}

/// Arguments that were cut off go back as none, since providers refuse a history with broken JSON.
pub(crate) fn arguments(request: &ToolRequest) -> Value {
    let arguments = request.arguments.as_object().into_iter().flatten();
    arguments.map(|(name, value)| (argument_alias(name), value.clone())).collect()
}

/// The alias of the tool that the response in turn `place` answers.
pub(crate) fn tool_of(prompt: &Prompt, place: usize, id: &str) -> String {
    let request = prompt.turns[..place].iter().rev().find_map(|turn| match turn {
        Turn::Assistant(answer) => answer.tool_requests.iter().find(|request| request.id == id),
        _ => None,
    });
    request.map(|request| alias(&request.name).into_owned()).unwrap_or_default()
}
