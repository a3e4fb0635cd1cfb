//! A description's files, and the references between them.
//!
//! They are kept as plain JSON. A typed model of OpenAPI refuses a whole description for one slip, and real ones have many.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

/// How many references in a row are followed.
const MAX_HOPS: usize = 32;

pub(crate) struct Documents {
    /// The URL of the first file.
    pub(crate) url: Url,
    /// Each file by its URL, or what is wrong with it.
    files: HashMap<String, Result<Value, String>>,
}

impl Documents {
    pub(crate) fn new(url: Url, files: HashMap<String, Result<Value, String>>) -> Result<Self, String> {
        let documents = Self { url, files };
        match documents.is_swagger() || version(&documents.root()["openapi"]) == Some('3') {
            true => Ok(documents),
            false => Err("has no `openapi: 3.x` or `swagger: 2.0` line; is that the JSON or YAML file itself?".into()),
        }
    }

    pub(crate) fn root(&self) -> &Value {
        self.files.get(self.url.as_str()).and_then(|root| root.as_ref().ok()).unwrap_or(&Value::Null)
    }

    pub(crate) fn is_swagger(&self) -> bool {
        version(&self.root()["swagger"]) == Some('2')
    }

    /// Whether a server has given it, and not the operator.
    pub(crate) fn is_fetched(&self) -> bool {
        self.url.scheme() != "file"
    }

    /// The value itself, or what it refers to.
    pub(crate) fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference)?,
                None => return Ok(value),
            }
        }
        Err("its references go round in a circle".into())
    }

    /// What an absolute reference names.
    pub(crate) fn target(&self, reference: &str) -> Result<&Value, String> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let folder = self.url.as_str().rsplit_once('/').map_or("", |(folder, _)| folder);
        let name = if file == self.url.as_str() {
            ""
        } else {
            file.strip_prefix(folder).map_or(file, |name| name.trim_start_matches('/'))
        };
        let document = match self.files.get(file) {
            Some(Ok(document)) => document,
            Some(Err(reason)) => return Err(format!("it refers to {name}, which {reason}")),
            None => return Err(format!("it refers to {name}, which is not part of the description")),
        };
        let pointer = percent_decode_str(pointer).decode_utf8_lossy();
        document.pointer(&pointer).ok_or_else(|| format!("it refers to {name}#{pointer}, which is not there"))
    }
}

fn version(written: &Value) -> Option<char> {
    written.to_string().trim_matches('"').chars().next()
}

/// Makes each reference an absolute URL, and notes the other files that they lead to. Those in extensions and in
/// examples are not followed, since nothing here reads them.
pub(crate) fn make_absolute(value: &mut Value, url: &Url, files: &mut Vec<Url>) {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| make_absolute(item, url, files)),
        Value::Object(fields) => fields,
        _ => return,
    };
    for (key, field) in fields {
        match (key.as_str(), field) {
            ("$ref", Value::String(reference)) => join(reference, url, files),
            ("discriminator", Value::Object(discriminator)) => {
                let mapped = discriminator.get_mut("mapping").and_then(Value::as_object_mut).into_iter().flatten();
                for (_, target) in mapped {
                    // A bare name is that of a schema. The branch that it stands for brings its own file.
                    if let Some(reference) = target
                        .as_str()
                        .filter(|name| name.contains(['/', '#']) || name.ends_with("ml") || name.ends_with(".json"))
                    {
                        let mut reference = reference.to_owned();
                        join(&mut reference, url, &mut Vec::new());
                        *target = reference.into();
                    }
                }
            }
            // These keys are names, and so may be any word.
            ("properties" | "schemas" | "definitions" | "$defs" | "parameters" | "headers", Value::Object(named))
                if !named.get("$ref").is_some_and(Value::is_string) =>
            {
                named.values_mut().for_each(|inner| make_absolute(inner, url, files));
            }
            (key, unread)
                if key.starts_with("x-")
                    || matches!(key, "example" | "examples" | "links" | "callbacks" | "webhooks") =>
            {
                make_absolute(unread, url, &mut Vec::new());
            }
            (_, inner) => make_absolute(inner, url, files),
        }
    }
}

fn join(reference: &mut String, url: &Url, files: &mut Vec<Url>) {
    let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let file = if file.is_empty() { Ok(url.clone()) } else { url.join(file) };
    if let Ok(file) = file {
        *reference = format!("{file}#{pointer}");
        files.extend((file != *url).then_some(file));
    }
}
