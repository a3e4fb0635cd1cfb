//! One operation: its tool, and where each argument goes in the request.

use std::collections::{HashMap, HashSet};

use reqwest::Method;
use sandgate_core::{Object, Tool, inline_refs};
use sandgate_net::Headers;
use serde_json::{Value, json};

use crate::{description::server_address, schema, style::Style};

const METHODS: [Method; 7] =
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::HEAD, Method::OPTIONS];
/// The argument that holds a body which cannot be spread among the others.
pub(crate) const BODY: &str = "body";

pub(crate) struct Operation {
    pub(crate) tool: Tool,
    pub(crate) method: Method,
    pub(crate) path: String,
    /// Its own server, in place of the API's.
    pub(crate) server: Option<String>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Body>,
}

pub(crate) struct Parameter {
    /// Its name among the tool's arguments.
    pub(crate) argument: String,
    /// Its name in the request.
    pub(crate) name: String,
    pub(crate) place: Place,
    /// Whether its value is sent as JSON text, which is so for one that has a `content`.
    pub(crate) is_json: bool,
}

/// Where a parameter goes.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Path,
    Header,
    Cookie,
    Query(Style),
}

pub(crate) struct Body {
    pub(crate) media_type: String,
    pub(crate) required: bool,
    /// Whether its properties are arguments of their own.
    pub(crate) spread: bool,
    /// For a form, the `style` of each field.
    pub(crate) styles: HashMap<String, Style>,
}

#[derive(Default)]
struct Arguments {
    properties: Object,
    required: Vec<Value>,
}

impl Operation {
    pub(crate) fn all_in(document: &Value, headers: &Headers) -> Vec<Self> {
        let (mut operations, mut names) = (Vec::new(), HashSet::new());
        for (path, item) in
            document["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/'))
        {
            let item = item["$ref"].as_str().and_then(|to| document.pointer(to.strip_prefix('#')?)).unwrap_or(item);
            for method in METHODS {
                let Some(spec) = item.get(method.as_str().to_lowercase()) else { continue };
                match Self::new(document, headers, path, item, method.clone(), spec) {
                    Some(mut operation) => {
                        while !names.insert(operation.tool.name.clone()) {
                            operation.tool.name.push('_');
                        }
                        operations.push(operation);
                    }
                    None => {
                        tracing::warn!("{method} {path} is no tool, because its body is neither JSON, a form nor text")
                    }
                }
            }
        }
        operations
    }

    fn new(
        document: &Value,
        headers: &Headers,
        path: &str,
        item: &Value,
        method: Method,
        spec: &Value,
    ) -> Option<Self> {
        let mut arguments = Arguments::default();
        let declared = [&spec["parameters"], &item["parameters"]].map(|list| inline_refs(list, document));
        let mut seen = HashSet::new();
        let parameters = (declared.iter().filter_map(Value::as_array).flatten())
            // The operation's own parameter overrides the path's.
            .filter(|spec| seen.insert((spec["name"].to_string(), spec["in"].to_string())))
            .filter(|spec| !(spec["in"] == "header" && spec["name"].as_str().is_some_and(|name| headers.has(name))))
            .filter_map(|spec| arguments.add_parameter(spec))
            .collect();
        let body = match inline_refs(&spec["requestBody"], document) {
            Value::Null => None,
            body => match arguments.add_body(&body) {
                None if body["required"] == true => return None,
                added => added,
            },
        };

        let fallback = || words(&format!("{method} {path}").to_lowercase());
        let name = spec["operationId"].as_str().map(words).filter(|name| !name.is_empty()).unwrap_or_else(fallback);
        let said: Vec<_> =
            ["summary", "description"].iter().filter_map(|key| spec[key].as_str()).map(str::trim).collect();
        let description = if said.is_empty() { format!("{method} {path}") } else { said.join("\n") };
        let mut schema = json!({"type": "object", "properties": arguments.properties, "required": arguments.required});
        // An unknown argument has somewhere to go only in a spread body. Elsewhere it would be dropped without a word.
        if !body.as_ref().is_some_and(|body| body.spread) {
            schema["additionalProperties"] = false.into();
        }
        let mut tool = Tool::new(name, description, schema);
        tool.set_hint("readOnlyHint", method.is_safe());
        tool.set_hint("idempotentHint", method.is_idempotent());
        let server = [spec, item].into_iter().find_map(|holder| holder["servers"].get(0)).map(server_address);
        Some(Self { tool, method, path: path.into(), server, parameters, body })
    }
}

impl Arguments {
    fn add_parameter(&mut self, spec: &Value) -> Option<Parameter> {
        let (name, place) = (spec["name"].as_str()?, spec["in"].as_str()?);
        // OpenAPI says to ignore the first three; the others would let an argument redirect or reframe the request.
        let reserved = ["accept", "content-type", "authorization", "host", "content-length", "transfer-encoding"];
        if place == "header" && reserved.contains(&name.to_lowercase().as_str()) {
            return None;
        }
        let mut argument = words(name);
        while argument.is_empty() || argument == BODY || self.properties.contains_key(&argument) {
            argument = format!("{place}_{argument}");
        }
        let in_content = || spec["content"].as_object()?.values().next()?.get("schema");
        let mut schema =
            spec.get("schema").or_else(in_content).filter(|schema| schema.is_object()).cloned().unwrap_or(json!({}));
        if let Some(description) = spec.get("description") {
            schema["description"] = description.clone();
        }
        self.add(&argument, schema, spec["required"] == true || place == "path");
        let place = match place {
            "path" => Place::Path,
            "header" => Place::Header,
            "cookie" => Place::Cookie,
            _ => Place::Query(Style::of(spec)),
        };
        Some(Parameter { argument, name: name.into(), place, is_json: spec.get("content").is_some() })
    }

    fn add_body(&mut self, spec: &Value) -> Option<Body> {
        let content = spec["content"].as_object()?;
        let find = |kind: &&str| content.iter().find(|(media_type, _)| media_type.contains(kind));
        let (media_type, media) = ["json", "x-www-form-urlencoded", "text/", "xml", "*/*"].iter().find_map(find)?;
        let required = spec["required"] == true;
        let mut schema = media.get("schema").cloned().unwrap_or(json!({}));
        schema::for_request(&mut schema);
        let media_type = if media_type.contains('*') { "application/json" } else { media_type };
        let structured = media_type.contains("json") || media_type.contains("urlencoded");
        let fits = |(properties, _): &(Object, _)| {
            !properties.is_empty()
                && properties.keys().all(|name| !self.properties.contains_key(name) && words(name) == *name)
        };
        let spread = schema::plain_object(&schema).filter(|object| structured && fits(object));
        let encodings = media["encoding"].as_object().into_iter().flatten();
        let styles = encodings.map(|(field, spec)| (field.clone(), Style::of(spec))).collect();
        let body = Body { media_type: media_type.into(), required, spread: spread.is_some(), styles };
        match spread {
            Some((properties, needed)) => {
                self.properties.extend(properties);
                self.required.extend(needed.into_iter().filter(|_| required));
            }
            None => self.add(BODY, if structured { schema } else { json!({"type": "string"}) }, required),
        }
        Some(body)
    }

    fn add(&mut self, name: &str, mut schema: Value, required: bool) {
        schema::for_request(&mut schema);
        self.properties.insert(name.into(), schema);
        if required {
            self.required.push(name.into());
        }
    }
}

/// A name in the characters that every model provider allows.
fn words(text: &str) -> String {
    let pieces = text.split(|c: char| !(c.is_ascii_alphanumeric() || "_-.".contains(c)));
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("_")
}
