//! One reader for every dialect. Their forms differ in tags and wrappers, and never contradict each other.

use base64::{
    alphabet,
    engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig},
};
use sandgate_core::{Content, FailureKind, File, FileSource, Object, Part, Result, TaskState, require_label};
use serde_json::{Number, Value};

/// How the official Python SDK marks a value that had to be wrapped, since before 1.0 data is always an object.
pub(super) const WRAPPED: &str = "data_part_compat";

const MAX_PARTS: usize = 100_000;

/// Text that is set. Several peers write an empty string for none.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Text that is set, and fit for a header or a log.
pub(crate) fn label(value: &Value, what: &str, most: usize) -> Result<Option<String>> {
    let text = if value.is_null() { "" } else { require_label(value.as_str(), what, most)? };
    Ok((!text.is_empty()).then(|| text.into()))
}

/// The `parts` and `metadata` of a message or an artifact.
pub(crate) fn content(holder: &Value) -> Result<Content> {
    let parts = match &holder["parts"] {
        Value::Null => &[][..],
        Value::Array(parts) if parts.len() <= MAX_PARTS => parts,
        _ => return Err(FailureKind::Invalid.because(format!("`parts` must be a list of at most {MAX_PARTS}"))),
    };
    let metadata = holder["metadata"].as_object().cloned().unwrap_or_default();
    let is_users = holder["role"] == "ROLE_USER" || holder["role"] == "user";
    let part = |own| text_file(own).filter(|_| is_users).map_or_else(|| part(own), Ok);
    Ok(Content::new(parts.iter().map(part).collect::<Result<_>>()?, super::metadata::public(metadata)))
}

/// Text that has a file name is an attachment, and not what its sender says.
fn text_file(part: &Value) -> Option<Part> {
    let (name, source) = (text(&part["filename"])?.into(), FileSource::Bytes(part["text"].as_str()?.into()));
    let media_type = text(&part["mediaType"]).unwrap_or("text/plain").into();
    Some(Part::File(File { name: Some(name), media_type, source, extra: Object::new() }))
}

fn part(part: &Value) -> Result<Part> {
    if let Some(text) = part["text"].as_str() {
        return Ok(Part::Text(text.into()));
    }
    let file = part.get("file").filter(|file| file.is_object()).unwrap_or(part);
    let either = |new: &str, old: &str| file[new].as_str().or(file[old].as_str());
    let source = match (either("raw", "bytes"), either("url", "uri"), part.get("data")) {
        (Some(base64), ..) => FileSource::Bytes(bytes(base64)?),
        (None, Some(url), _) => FileSource::Url(url.into()),
        (.., Some(data)) if part["metadata"][WRAPPED] == true => return Ok(Part::Data(data["value"].clone())),
        (.., Some(data)) if part.get("kind").or(part.get("type")).is_some() => return Ok(Part::Data(data.clone())),
        (.., Some(data)) => return Ok(Part::Data(with_whole_numbers(data))),
        _ => return Err(FailureKind::Invalid.because("a part must hold text, data, or a file's bytes or URL")),
    };
    let media_type = either("mediaType", "mimeType").unwrap_or("application/octet-stream").into();
    Ok(Part::File(File { name: either("filename", "name").map(Into::into), media_type, source, extra: Object::new() }))
}

/// Protobuf's JSON may use either alphabet, with or without padding.
fn bytes(base64: &str) -> Result<Vec<u8>> {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let alphabet = if base64.contains(['-', '_']) { &alphabet::URL_SAFE } else { &alphabet::STANDARD };
    let decoded = GeneralPurpose::new(alphabet, config).decode(base64.replace(['\r', '\n'], ""));
    decoded.map_err(|error| FailureKind::Invalid.because(format!("a file's bytes are not base64: {error}")))
}

/// Protobuf has only floats, so a 1.0 peer's 2 arrives as 2.0, which many tools refuse for an integer.
pub(super) fn with_whole_numbers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(with_whole_numbers).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), with_whole_numbers(field))).collect(),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2f64.powi(53));
            whole.filter(|_| is_double(number)).map_or_else(|| value.clone(), |whole| (whole as i64).into())
        }
        _ => value.clone(),
    }
}

/// Whether the number comes out of a double as it went in. Beyond 2⁵³, an integer comes out as a float.
pub(crate) fn is_double(number: &Number) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    number.as_f64().is_some_and(|float| match number.is_f64() {
        true => digits(number.as_str()) == digits(&format!("{float:e}")),
        false => float.abs() < 2f64.powi(53),
    })
}

/// Protobuf's JSON lets a field go by its name in the proto, such as `page_size`. Users' own data is left alone.
pub(crate) fn with_json_names(params: &mut Value) {
    let fields = match params {
        Value::Array(items) => return items.iter_mut().for_each(with_json_names),
        Value::Object(fields) => fields,
        _ => return,
    };
    if fields.keys().any(|key| key.contains('_')) {
        let capital = |word: &str| {
            word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
        };
        let camel = |key: &str| {
            key.split('_')
                .enumerate()
                .map(|(place, word)| if place == 0 { word.into() } else { capital(word) })
                .collect()
        };
        *fields = std::mem::take(fields).into_iter().map(|(key, value)| (camel(&key), value)).collect();
    }
    fields
        .iter_mut()
        .filter(|(key, _)| !["metadata", "data"].contains(&key.as_str()))
        .for_each(|(_, inner)| with_json_names(inner));
}

pub(crate) fn state(state: &Value) -> Option<TaskState> {
    let name = state
        .as_str()?
        .trim_start_matches("TASK_STATE_")
        .to_lowercase()
        .replace('_', "-")
        .replace("cancelled", "canceled");
    TaskState::ALL.into_iter().find(|state| state.as_str() == name)
}

/// What an agent's reply or event is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Task,
    Message,
    Status,
    Artifact,
}

/// The shape of a `result`, and the thing itself without 1.0's wrapper.
pub(crate) fn shape(result: &Value) -> Option<(Shape, &Value)> {
    let has = |key: &str| !result[key].is_null();
    let wrappers = [
        ("task", Shape::Task),
        ("message", Shape::Message),
        ("statusUpdate", Shape::Status),
        ("artifactUpdate", Shape::Artifact),
    ];
    let bare = match result["kind"].as_str() {
        Some("task") => Shape::Task,
        Some("status-update") => Shape::Status,
        _ if has("artifact") || has("delta") => Shape::Artifact,
        _ if has("status") && has("final") => Shape::Status,
        _ if has("status") || has("artifacts") => Shape::Task,
        _ if has("parts") => Shape::Message,
        _ => match wrappers.into_iter().find(|(key, _)| result[key].is_object()) {
            Some((key, shape)) => return Some((shape, &result[key])),
            None if has("id") => Shape::Task,
            None => return None,
        },
    };
    Some((bare, result))
}
