//! A file as a tool's argument: given in full, or by the name of a file in the caller's message.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::{Content, FailureKind, File, FileSource, Object, Part, Result, abridge};

const FORMAT: &str = "file";
const ATTACHED: &str = "attached";

/// The schema of such an argument.
pub fn file_schema() -> Value {
    let text = |about: &str| json!({"type": "string", "description": about});
    json!({
        "type": "object",
        "format": FORMAT,
        "properties": {
            "text": text("Its content, if that is text. Give one of text, base64 and attached."),
            "base64": text("Its content, in base64."),
            ATTACHED: text("The name of a file that is attached to the user's message."),
            "name": text("Its file name."),
            "mediaType": text("Its media type."),
        },
        "minProperties": 1,
        "additionalProperties": false,
    })
}

/// Whether a schema is a [`file_schema`].
pub fn is_file_schema(schema: &Value) -> bool {
    schema["format"] == FORMAT && schema["properties"][ATTACHED].is_object()
}

/// The file that an argument stands for, which has its bytes. `message` has the caller's parts.
pub fn file_from(argument: &Value, message: &[Part]) -> Result<File> {
    let invalid = |reason: &str| FailureKind::Invalid.because(reason);
    let given =
        |bytes| File { name: None, media_type: String::new(), source: FileSource::Bytes(bytes), extra: Object::new() };
    let mut file = match ["text", "base64", ATTACHED].map(|key| argument[key].as_str()) {
        [Some(text), None, None] => given(text.into()),
        [None, Some(base64), None] => {
            let base64: String = base64.split_ascii_whitespace().collect();
            given(BASE64_STANDARD.decode(base64).map_err(|_| invalid("its `base64` is not valid base64"))?)
        }
        [None, None, Some(name)] => attached(name, message)?.clone(),
        _ => return Err(invalid("a file has exactly one of `text`, `base64` and `attached`")),
    };
    file.name = argument["name"].as_str().map(Into::into).or(file.name);
    file.media_type = argument["mediaType"].as_str().map_or(file.media_type, Into::into);
    Ok(file)
}

fn files(parts: &[Part]) -> Vec<&File> {
    parts.iter().filter_map(|part| if let Part::File(file) = part { Some(file) } else { None }).collect()
}

/// By its name, or by its number from 1.
fn attached<'a>(name: &str, message: &'a [Part]) -> Result<&'a File> {
    let all = files(message);
    let named: Vec<_> = all.iter().filter(|file| file.name.as_deref() == Some(name)).collect();
    let numbered = name.parse::<usize>().ok().and_then(|number| all.get(number.checked_sub(1)?));
    let reason = match (named.as_slice(), numbered) {
        (&[file], _) | (&[], Some(file)) if matches!(file.source, FileSource::Bytes(_)) => return Ok(file),
        ([_], _) | ([], Some(_)) => "is only a link, which the gateway does not fetch".into(),
        ([], None) => format!("is not among the {} files of the message that is being answered", all.len()),
        _ => "is the name of several files; give its number, from 1".into(),
    };
    Err(FailureKind::Invalid.because(format!("{:?} {reason}", abridge(name, 100))))
}

/// Gives a tool's file arguments the files of a message: each the one with its name, and an only one all of them.
pub(crate) fn attach(arguments: &mut Value, schema: &Value, message: &Content) {
    let (all, Value::Object(arguments)) = (files(&message.parts), arguments) else { return };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let wanted: Vec<_> =
        properties.filter(|(_, inner)| is_file_schema(inner) || is_file_schema(&inner["items"])).collect();
    for (name, inner) in &wanted {
        let is_meant =
            |file: &File| wanted.len() == 1 || file.name.as_deref().and_then(|own| own.split('.').next()) == Some(name);
        let meant = all.iter().zip(1..).filter(|(file, _)| is_meant(file));
        let mut meant: Vec<_> = meant
            .map(|(file, number): (_, u32)| {
                let is_unique = all.iter().filter(|other| other.name == file.name).count() == 1;
                json!({ATTACHED: file.name.clone().filter(|_| is_unique).unwrap_or_else(|| number.to_string())})
            })
            .collect();
        match meant.len() {
            0 => {}
            1 if is_file_schema(inner) => drop(arguments.entry(*name).or_insert(meant.remove(0))),
            // Several for one file do not fit the schema, which says so.
            _ => drop(arguments.entry(*name).or_insert(meant.into())),
        }
    }
}
