//! One operation: its tool, and where each argument goes in the request.

use std::collections::HashSet;

use reqwest::{Method, header::HeaderName};
use sandgate_core::{Object, Tool};
use sandgate_net::Headers;
use serde_json::{Value, json};
use url::Url;

use crate::{
    body::{BODY, Body},
    documents::Documents,
    output::Successes,
    schema::Converter,
    security::Security,
    servers::Servers,
    style::Style,
    swagger,
};

/// OpenAPI says to ignore the first three; the others would let an argument redirect or reframe the request.
const RESERVED: [&str; 8] = [
    "accept",
    "content-type",
    "authorization",
    "host",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "connection",
];

/// An operation as the description has it.
pub(crate) struct Spec<'a> {
    pub(crate) documents: &'a Documents,
    pub(crate) path: &'a str,
    /// What all the operations of its path share.
    pub(crate) item: &'a Value,
    pub(crate) method: Method,
    pub(crate) operation: &'a Value,
}

pub(crate) struct Operation {
    pub(crate) method: Method,
    pub(crate) server: Url,
    pub(crate) path: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Body>,
    pub(crate) accept: String,
    /// The names of the security schemes that it is sent with.
    pub(crate) security: Vec<String>,
}

pub(crate) struct Parameter {
    /// Its name among the tool's arguments.
    pub(crate) argument: String,
    /// Its name in the request.
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) style: Style,
    pub(crate) is_required: bool,
    /// Whether its value is sent as JSON text, which is so for one that has a `content`.
    pub(crate) is_json: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// A tool's arguments, as they are gathered.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) properties: Object,
    pub(crate) required: Vec<Value>,
    /// The schema of any further argument. With none, there may be none: it would be dropped without a word.
    pub(crate) others: Option<Value>,
}

impl Operation {
    /// The error says why no right request could be made of it.
    pub(crate) fn new(
        spec: &Spec<'_>,
        name: &str,
        servers: &Servers,
        security: &Security,
        headers: &Headers,
    ) -> Result<(Self, Tool), String> {
        if spec.method == Method::TRACE {
            return Err("TRACE would give the request's secrets back".into());
        }
        let own_servers = [spec.operation, spec.item]
            .into_iter()
            .find_map(|holder| holder["servers"].as_array().filter(|all| !all.is_empty()));
        let server = servers.of(own_servers.map_or(&[], Vec::as_slice))?;
        let schemes = security.chosen_for(spec.operation);
        let (mut declared, body) = spec.request()?;
        declared.retain(|parameter| {
            let (name, place) =
                (parameter["name"].as_str().unwrap_or_default(), parameter["in"].as_str().unwrap_or_default());
            let is_ours = place == "header" && (headers.has(name) || RESERVED.contains(&&*name.to_lowercase()));
            !is_ours && !security.fills(&schemes, place, name)
        });

        let (mut arguments, mut schemas) = (Arguments::default(), Converter::new(spec.documents));
        let parameters = declared
            .iter()
            .map(|parameter| arguments.add_parameter(parameter, &mut schemas))
            .collect::<Result<_, _>>()?;
        let body = Body::new(spec, &body, &mut arguments, &mut schemas)?;
        let successes = Successes::of(spec);
        let mut tool = Tool::new(name, spec.description(), arguments.into_schema(schemas.definitions()?));
        tool.set_hint("readOnlyHint", spec.method.is_safe());
        tool.set_hint("idempotentHint", spec.method.is_idempotent());
        tool.extra.extend(
            successes.schema().filter(|_| spec.method != Method::HEAD).map(|schema| ("outputSchema".into(), schema)),
        );
        let (method, path, accept) = (spec.method.clone(), spec.route(), successes.accept());
        tool.extra.insert(Tool::ROUTE.into(), format!("{method} {path}").into());
        Ok((Self { method, server, path, parameters, body, accept, security: schemes }, tool))
    }
}

impl Spec<'_> {
    /// Some descriptions tell operations apart by a fragment, which is no part of a request.
    fn route(&self) -> String {
        format!("/{}", self.path.split('#').next().unwrap_or_default().trim_start_matches('/'))
    }

    fn description(&self) -> String {
        let said = ["summary", "description"].iter().filter_map(|key| self.operation[key].as_str()).map(str::trim);
        let said = said.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        if said.is_empty() { format!("{} {}", self.method, self.path) } else { said }
    }

    /// Its parameters and its `requestBody`, as OpenAPI 3 has them.
    fn request(&self) -> Result<(Vec<Value>, Value), String> {
        let lists = [self.operation, self.item].map(|holder| self.documents.resolve(&holder["parameters"]));
        let (mut declared, mut seen) = (Vec::new(), HashSet::new());
        for list in lists {
            for parameter in list?.as_array().into_iter().flatten() {
                let parameter = self.documents.resolve(parameter)?;
                // The operation's own parameter overrides the path's.
                declared.extend(
                    seen.insert((parameter["name"].to_string(), parameter["in"].to_string())).then_some(parameter),
                );
            }
        }
        let (mut parameters, body) = match self.documents.is_swagger() {
            true => swagger::request(self, &declared),
            false => (
                declared.into_iter().cloned().collect(),
                self.documents.resolve(&self.operation["requestBody"])?.clone(),
            ),
        };
        // The path itself says which parameters it has.
        let route = self.route();
        let in_path: Vec<_> = route.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
        parameters
            .retain(|parameter| parameter["in"] != "path" || in_path.iter().any(|name| parameter["name"] == *name));
        for name in in_path {
            if !parameters.iter().any(|parameter| parameter["in"] == "path" && parameter["name"] == name) {
                parameters.push(json!({"name": name, "in": "path", "schema": {"type": ["string", "number"]}}));
            }
        }
        Ok((parameters, body))
    }
}

impl Arguments {
    fn add_parameter<'a>(&mut self, spec: &'a Value, schemas: &mut Converter<'a>) -> Result<Parameter, String> {
        let (name, written) =
            spec["name"].as_str().zip(spec["in"].as_str()).ok_or("a parameter has no `name` or no `in`")?;
        let place = match written {
            "path" => Place::Path,
            "query" => Place::Query,
            "cookie" => Place::Cookie,
            "header" if name.parse::<HeaderName>().is_ok() => Place::Header,
            _ => return Err(format!("no request can have the parameter {name:?} in {written:?}")),
        };
        let mut argument = words(name);
        while argument.is_empty() || argument == BODY || self.properties.contains_key(&argument) {
            argument = format!("{written}_{argument}");
        }
        let content = spec["content"].as_object().and_then(|content| content.iter().next());
        let mut schema = schemas.convert(content.map_or(&spec["schema"], |(_, media)| &media["schema"]))?;
        if let Some(description) = spec.get("description").filter(|text| text.is_string()) {
            schema["description"] = description.clone();
        }
        let is_required = spec["required"] == true || place == Place::Path;
        self.add(&argument, schema, is_required);
        let is_json = content.is_some_and(|(media_type, _)| !media_type.starts_with("text/"));
        Ok(Parameter { argument, name: name.into(), place, style: Style::of(spec, place)?, is_required, is_json })
    }

    pub(crate) fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.into(), schema);
        self.required.extend(is_required.then(|| name.into()));
    }

    fn into_schema(self, definitions: Object) -> Value {
        let mut schema = json!({"type": "object", "properties": self.properties, "required": self.required});
        match self.others {
            Some(Value::Bool(true)) => {}
            others => schema["additionalProperties"] = others.unwrap_or(false.into()),
        }
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }
}

/// A name in the characters that every model provider allows.
pub(crate) fn words(text: &str) -> String {
    let pieces = text.split(|c: char| !(c.is_ascii_alphanumeric() || "_-.".contains(c)));
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("_")
}
