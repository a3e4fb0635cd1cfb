//! A form's fields, URL-encoded or as parts.

use std::collections::{HashMap, HashSet};

use reqwest::multipart;
use sandgate_core::{FailureKind, FileSource, Object, Part, Result, file_from, file_schema};
use serde_json::Value;

use crate::{
    operation::Place,
    style::{Style, escape, text},
};

pub(crate) struct Form {
    /// For the fields that the description gives one.
    styles: HashMap<String, Style>,
    media_types: HashMap<String, String>,
    /// The fields that are files, or lists of them.
    files: HashSet<String>,
}

impl Form {
    pub(crate) fn new(media: &Value) -> Result<Self, String> {
        let mut form = Self { styles: HashMap::new(), media_types: HashMap::new(), files: HashSet::new() };
        for (field, encoding) in media["encoding"].as_object().into_iter().flatten() {
            if ["style", "explode", "allowReserved"].iter().any(|key| encoding.get(key).is_some()) {
                form.styles.insert(field.clone(), Style::of(encoding, Place::Query)?);
            }
            let first = encoding["contentType"].as_str().and_then(|listed| listed.split(',').next()).map(str::trim);
            form.media_types.extend(first.filter(|kind| !kind.contains('*')).map(|kind| (field.clone(), kind.into())));
        }
        Ok(form)
    }

    /// Finds the fields that are files, and gives them a file's schema.
    pub(crate) fn with_files_of(mut self, schema: &mut Value) -> Self {
        for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            if as_file(field) {
                self.files.insert(name.clone());
            }
        }
        for key in ["allOf", "anyOf", "oneOf"] {
            for branch in schema.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
                self = self.with_files_of(branch);
            }
        }
        self
    }

    pub(crate) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(crate) fn has_file_in(&self, value: &Value) -> bool {
        self.files.iter().any(|name| each(&value[name]).iter().any(is_file))
    }

    /// Without a style, a list is a pair for each item, and an object is JSON.
    pub(crate) fn url_encoded(&self, value: &Value) -> Result<String> {
        let mut pairs = Vec::new();
        for (name, field) in fields(value)? {
            match self.styles.get(name) {
                Some(style) => pairs.extend(style.pairs(name, field)?),
                None => pairs.extend(
                    self.items(name, field).iter().map(|item| format!("{}={}", escape(name), escape(&text(item)))),
                ),
            }
        }
        Ok(pairs.join("&"))
    }

    pub(crate) fn multipart(&self, value: &Value, message: &[Part]) -> Result<multipart::Form> {
        if fields(value)?.all(|(name, field)| self.items(name, field).is_empty()) {
            return Err(FailureKind::Invalid.because("a multipart form must have at least one field"));
        }
        // Servers read a name as browsers write it, which is not percent-encoded.
        let mut form = multipart::Form::new().percent_encode_noop();
        for (name, field) in fields(value)? {
            if let Some(style) = self.styles.get(name).filter(|_| !self.files.contains(name)) {
                let pairs = url::form_urlencoded::parse(style.pairs(name, field)?.join("&").as_bytes())
                    .into_owned()
                    .collect::<Vec<_>>();
                form = pairs.into_iter().fold(form, |form, (name, text)| form.text(quotable(&name), text));
                continue;
            }
            for item in self.items(name, field) {
                let part = self.part(name, item, message).map_err(|failure| failure.about(format_args!("`{name}`")))?;
                form = form.part(quotable(name), part);
            }
        }
        Ok(form)
    }

    /// A list is a field for each item, unless the description wants it as one piece of JSON.
    fn items<'a>(&self, name: &str, field: &'a Value) -> &'a [Value] {
        let is_whole =
            self.media_types.get(name).is_some_and(|kind| crate::body::is_json(kind)) && !self.files.contains(name);
        if is_whole { std::slice::from_ref(field) } else { each(field) }
    }

    fn part(&self, name: &str, item: &Value, message: &[Part]) -> Result<multipart::Part> {
        let described = self.media_types.get(name).map(String::as_str);
        let (part, media_type) = match item {
            _ if self.files.contains(name) && is_file(item) => {
                let file = file_from(item, message)?;
                let bytes = if let FileSource::Bytes(bytes) = file.source { bytes } else { Vec::new() };
                let own = Some(file.media_type).filter(|own| !own.is_empty());
                let part = multipart::Part::bytes(bytes).file_name(quotable(file.name.as_deref().unwrap_or(name)));
                (part, own.or(described.map(Into::into)).or(Some("application/octet-stream".into())))
            }
            Value::Object(_) | Value::Array(_) => {
                (multipart::Part::text(text(item)), Some(described.unwrap_or("application/json").into()))
            }
            _ => (multipart::Part::text(text(item)), described.map(Into::into)),
        };
        let Some(media_type): Option<String> = media_type else { return Ok(part) };
        part.mime_str(&media_type).map_err(|_| FailureKind::Invalid.because("its media type is not valid"))
    }
}

/// A form has no way to say null, so such a field is left out.
fn fields(value: &Value) -> Result<impl Iterator<Item = (&String, &Value)>> {
    let all: &Object =
        value.as_object().ok_or_else(|| FailureKind::Invalid.because("a form's body must be an object"))?;
    Ok(all.iter().filter(|(_, field)| !field.is_null()))
}

fn each(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}

fn is_file(value: &Value) -> bool {
    ["text", "base64", "attached", "name", "mediaType"].iter().any(|key| value.get(key).is_some())
}

/// Gives a field, its items and its branches a file's schema wherever they are bytes. Says whether any are.
fn as_file(schema: &mut Value) -> bool {
    let is_raw = schema.get("contentMediaType").is_some_and(|kind| kind != "application/json")
        && schema.get("contentEncoding").is_none();
    if schema["format"] == "binary" || is_raw {
        let about = schema.get("description").cloned();
        *schema = file_schema();
        schema["description"] = about.unwrap_or_else(|| "A file.".into());
        return true;
    }
    let inner = schema.as_object_mut().into_iter().flatten().flat_map(|(key, value)| match (key.as_str(), value) {
        ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => branches.iter_mut().collect(),
        ("items", items) => vec![items],
        _ => Vec::new(),
    });
    inner.map(as_file).filter(|is_file| *is_file).count() > 0
}

/// As browsers write a name between quotes.
fn quotable(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
