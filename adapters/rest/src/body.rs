//! A request's body: which of the operation's media types are used, and which arguments make it.

use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use sandgate_core::{FailureKind, FileSource, Object, Part, Result, file_from, file_schema};
use serde_json::{Value, json};

use crate::{
    form::Form,
    operation::{Arguments, Spec, words},
    schema::{Converter, PlainObject},
    style::text,
};

/// The argument that holds a body which cannot be spread among the others.
pub(crate) const BODY: &str = "body";

pub(crate) struct Body {
    usual: Media,
    /// The media type for a value that the usual one cannot carry: a JSON Patch, or a form with a file.
    other: Option<Media>,
    is_required: bool,
    /// If its properties are arguments of their own, those that it must have.
    spread: Option<Vec<Value>>,
}

struct Media {
    /// It may be a range, for a file.
    media_type: String,
    encoding: Encoding,
}

/// How a value is written, the most fitting first.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Kind {
    Json,
    MergePatch,
    OtherJson,
    UrlEncoded,
    Multipart,
    JsonPatch,
    Text,
    Bytes,
}

enum Encoding {
    Json,
    UrlEncoded(Form),
    Multipart(Form),
    Text,
    Bytes,
}

pub(crate) fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}

impl Kind {
    fn of(media_type: &str, schema: &Value) -> Self {
        let is_bytes = schema["format"] == "binary" || schema["type"] == "file";
        match media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "application/json" => Self::Json,
            "application/merge-patch+json" => Self::MergePatch,
            "application/json-patch+json" => Self::JsonPatch,
            "application/x-www-form-urlencoded" => Self::UrlEncoded,
            "multipart/form-data" => Self::Multipart,
            other if is_json(other) => Self::OtherJson,
            _ if is_bytes => Self::Bytes,
            // Of an octet stream, generators say `byte` where they mean raw bytes.
            other if schema["format"] == "byte" && other != "application/octet-stream" => Self::Text,
            "*/*" | "application/*" if !schema.is_null() => Self::OtherJson,
            other
                if other.starts_with("text/")
                    || ["xml", "yaml", "ndjson", "jsonl", "graphql", "sdp"].iter().any(|word| other.contains(word)) =>
            {
                Self::Text
            }
            _ => Self::Bytes,
        }
    }
}

impl Body {
    /// Adds the body's arguments. None if the operation has no body.
    pub(crate) fn new<'a>(
        spec: &Spec<'a>,
        body: &'a Value,
        arguments: &mut Arguments,
        schemas: &mut Converter<'a>,
    ) -> Result<Option<Self>, String> {
        let mut offered = Vec::new();
        for (media_type, media) in body["content"].as_object().into_iter().flatten() {
            offered.push((Kind::of(media_type, spec.documents.resolve(&media["schema"])?), media_type, media));
        }
        offered.sort_by_key(|(kind, ..)| *kind);
        let Some(&(kind, media_type, media)) = offered.first() else { return Ok(None) };
        let (mut usual, mut schema) = Media::new(kind, media_type, media, schemas)?;
        let is_other = |(other, ..): &&(Kind, _, _)| {
            *other != kind && (*other == Kind::Multipart || (*other == Kind::JsonPatch && spec.method == Method::PATCH))
        };
        let other = offered
            .iter()
            .find(is_other)
            .map(|(kind, media_type, media)| Media::new(*kind, media_type, media, schemas))
            .transpose()?;
        let mut other =
            other.filter(|(media, _)| !matches!(&media.encoding, Encoding::Multipart(form) if !form.has_files()));
        // Only the multipart form can carry all that the two have.
        if let Some(whole) =
            other.take_if(|(media, _)| kind == Kind::UrlEncoded && matches!(media.encoding, Encoding::Multipart(_)))
        {
            (usual, schema) = whole;
        }

        let is_required = body["required"] == true;
        let fits = |object: &PlainObject| {
            let is_free = |name: &String| {
                !arguments.properties.contains_key(name) && words(name) == *name && (name != BODY || other.is_none())
            };
            !object.properties.is_empty() && object.properties.keys().all(is_free)
        };
        // Whether the body as a whole may be null says nothing of its properties.
        let whole = if schema["anyOf"][1] == json!({"type": "null"}) && media_is_nullable(spec, media) {
            &schema["anyOf"][0]
        } else {
            &schema
        };
        let spread = PlainObject::of(whole).filter(fits).filter(|_| kind != Kind::Bytes);
        let (other, other_schema) = other.unzip();
        let spread = match (spread, other_schema) {
            (Some(PlainObject { properties, required, others }), other_schema) => {
                arguments.properties.extend(properties);
                arguments.required.extend(required.iter().filter(|_| is_required && other.is_none()).cloned());
                arguments.others = others.or(Some(true.into()));
                arguments.properties.extend(other_schema.map(|schema| (BODY.into(), schema)));
                Some(required)
            }
            (None, other_schema) => {
                let mut schema = other_schema.map_or(schema.clone(), |other| json!({"anyOf": [schema, other]}));
                if let Some(text) =
                    body.get("description").filter(|text| text.is_string() && schema.get("description").is_none())
                {
                    schema["description"] = text.clone();
                }
                arguments.add(BODY, schema, is_required);
                None
            }
        };
        Ok(Some(Self { usual, other, is_required, spread }))
    }

    /// Adds the body that the remaining arguments make, if they make one. `message` has the caller's files.
    pub(crate) fn write(
        &self,
        request: RequestBuilder,
        mut arguments: Object,
        message: &[Part],
    ) -> Result<RequestBuilder> {
        let invalid = |reason: String| FailureKind::Invalid.because(reason);
        let whole = if self.spread.is_none() || self.other.is_some() { arguments.shift_remove(BODY) } else { None };
        let (media, value) = match (whole, &self.spread, &self.other) {
            (Some(_), Some(_), _) if !arguments.is_empty() => {
                return Err(invalid(format!("give either `{BODY}`, or the body's properties")));
            }
            (Some(value), spread, Some(other)) if spread.is_some() || other.alone_carries(&value) => (other, value),
            (Some(value), ..) => (&self.usual, value),
            (None, Some(required), _) if self.is_required || !arguments.is_empty() => {
                if let Some(name) =
                    required.iter().filter_map(Value::as_str).find(|name| !arguments.contains_key(*name))
                {
                    return Err(invalid(format!("a body must have `{name}`")));
                }
                (&self.usual, arguments.into())
            }
            (None, ..) => return Ok(request),
        };
        media.write(request, &value, message)
    }
}

fn media_is_nullable(spec: &Spec<'_>, media: &Value) -> bool {
    spec.documents
        .resolve(&media["schema"])
        .is_ok_and(|schema| schema["nullable"] == true && schema.get("type").is_none())
}

impl Media {
    /// It comes with the schema of the value that it carries.
    fn new<'a>(
        kind: Kind,
        media_type: &str,
        media: &'a Value,
        schemas: &mut Converter<'a>,
    ) -> Result<(Self, Value), String> {
        if media_type.parse::<mime::Mime>().is_err() {
            return Err(format!("its body's media type, {media_type:?}, is not valid"));
        }
        if kind == Kind::Bytes && media_type.starts_with("multipart/") {
            return Err(format!("its body is {media_type}, and only multipart/form-data can be made"));
        }
        let mut schema = if kind == Kind::Bytes { file_schema() } else { schemas.convert(&media["schema"])? };
        let encoding = match kind {
            Kind::Json | Kind::MergePatch | Kind::OtherJson => Encoding::Json,
            Kind::JsonPatch => {
                schema = if schema["type"] == "array" { schema } else { patch_schema() };
                Encoding::Json
            }
            Kind::UrlEncoded => Encoding::UrlEncoded(Form::new(media)?),
            Kind::Multipart => Encoding::Multipart(Form::new(media)?.with_files_of(&mut schema)),
            Kind::Text => {
                let about = format!("The body, as {media_type}.");
                schema =
                    if schema["type"] == "string" { schema } else { json!({"type": "string", "description": about}) };
                Encoding::Text
            }
            Kind::Bytes => Encoding::Bytes,
        };
        let media_type = match (media_type.contains('*'), kind) {
            (true, Kind::OtherJson) => "application/json",
            (true, Kind::Text) => "text/plain",
            _ => media_type,
        };
        Ok((Self { media_type: media_type.into(), encoding }, schema))
    }

    fn alone_carries(&self, value: &Value) -> bool {
        match &self.encoding {
            Encoding::Multipart(form) => form.has_file_in(value),
            _ => value.is_array(),
        }
    }

    fn write(&self, request: RequestBuilder, value: &Value, message: &[Part]) -> Result<RequestBuilder> {
        let (media_type, bytes) = match &self.encoding {
            Encoding::Json => (self.media_type.clone(), value.to_string().into()),
            Encoding::Text => (self.media_type.clone(), in_charset(&text(value), &self.media_type)?),
            Encoding::UrlEncoded(form) => (self.media_type.clone(), form.url_encoded(value)?.into()),
            Encoding::Multipart(form) => return Ok(request.multipart(form.multipart(value, message)?)),
            Encoding::Bytes => {
                let file = file_from(value, message).map_err(|failure| failure.about(format_args!("`{BODY}`")))?;
                let is_open = self.media_type.contains('*');
                let own = Some(file.media_type)
                    .filter(|own| !own.is_empty())
                    .unwrap_or_else(|| "application/octet-stream".into());
                let bytes = if let FileSource::Bytes(bytes) = file.source { bytes } else { Vec::new() };
                (if is_open { own } else { self.media_type.clone() }, bytes)
            }
        };
        let bytes: Vec<u8> = bytes;
        Ok(request.header(CONTENT_TYPE, media_type).body(bytes))
    }
}

fn in_charset(text: &str, media_type: &str) -> Result<Vec<u8>> {
    let media_type = media_type.parse::<mime::Mime>().ok();
    let named = media_type
        .and_then(|kind| encoding_rs::Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let wanted = named.unwrap_or(encoding_rs::UTF_8);
    match wanted.encode(text) {
        (bytes, used, false) if used == wanted => Ok(bytes.into()),
        _ => Err(FailureKind::Invalid
            .because(format!("`{BODY}` cannot be written in {}, as the API wants it", wanted.name()))),
    }
}

/// Descriptions often give a JSON Patch the schema of the thing that is patched.
fn patch_schema() -> Value {
    let properties = json!({
        "op": {"enum": ["add", "remove", "replace", "move", "copy", "test"]},
        "path": {"type": "string"},
        "from": {"type": "string"},
        "value": {},
    });
    let step = json!({"type": "object", "properties": properties, "required": ["op", "path"]});
    json!({"type": "array", "description": "A JSON Patch.", "items": step})
}
