//! What an operation answers with: the media types to ask for, and its tool's `outputSchema`.
//!
//! Clients refuse a result that does not fit that schema, and APIs stray from their descriptions. So it has only
//! names, types and descriptions, and requires nothing.

use sandgate_core::{Object, abridge};
use serde_json::{Value, json};

use crate::{body::is_json, documents::Documents, operation::Spec, swagger};

/// The schema goes as deep as it can with this many properties.
const MAX_PROPERTIES: usize = 150;
const MAX_LEVELS: usize = 3;
const MAX_WORDS: usize = 150;

/// The media types of one response, each with its schema.
type Content<'a> = Vec<(&'a str, &'a Value)>;

pub(crate) struct Successes<'a> {
    documents: &'a Documents,
    responses: Vec<Content<'a>>,
}

impl<'a> Successes<'a> {
    pub(crate) fn of(spec: &Spec<'a>) -> Self {
        let all = spec.operation["responses"].as_object().into_iter().flatten();
        let content = |response: &'a Value| match spec.documents.is_swagger() {
            false => response["content"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(kind, media)| (kind.as_str(), &media["schema"]))
                .collect(),
            true => {
                let mut types = swagger::media_types(spec, "produces");
                types.extend(types.is_empty().then_some("application/json"));
                response
                    .get("schema")
                    .iter()
                    .flat_map(|schema| types.iter().map(move |kind| (*kind, *schema)))
                    .collect()
            }
        };
        let successes = all
            .filter(|(status, _)| status.starts_with('2'))
            .map(|(_, response)| spec.documents.resolve(response).unwrap_or(&Value::Null));
        Self { documents: spec.documents, responses: successes.map(content).collect() }
    }

    /// The `Accept` header: JSON wherever there is any, and nothing is refused.
    pub(crate) fn accept(&self) -> String {
        let mut offered = self
            .responses
            .iter()
            .flatten()
            .map(|(kind, _)| *kind)
            .filter(|kind| kind.parse::<mime::Mime>().is_ok() && !kind.contains('*'));
        let plain_json = offered.clone().find(|kind| kind.starts_with("application/json")).map(|_| "application/json");
        let best = plain_json.or(offered.clone().find(|kind| is_json(kind))).or(offered.next());
        format!("{}, */*;q=0.5", best.unwrap_or("application/json"))
    }

    /// MCP's results are objects, so a list is described as the one property `result`.
    pub(crate) fn schema(&self) -> Option<Value> {
        let json = |content: &Content<'a>| {
            content.iter().find(|(kind, _)| is_json(kind) || *kind == "*/*").map(|(_, schema)| *schema)
        };
        let schemas: Vec<_> =
            self.responses.iter().filter(|content| !content.is_empty()).map(json).collect::<Option<_>>()?;
        let outlines = (1..=MAX_LEVELS).map(|levels| {
            let mut outliner = Outliner { documents: self.documents, properties: 0, visits: 0 };
            (outliner.outline(&schemas, levels, Place::Top), outliner.properties <= MAX_PROPERTIES || levels == 1)
        });
        let (outline, _) = outlines.take_while(|(_, fits)| *fits).last()?;
        match outline["type"].as_str()? {
            "object" => Some(outline),
            "array" => Some(json!({"type": "object", "properties": {"result": outline}})),
            _ => None,
        }
    }
}

/// Where in a result a value is. A list within a list is not gone into.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Property,
    Item,
}

struct Outliner<'a> {
    documents: &'a Documents,
    properties: usize,
    visits: usize,
}

impl<'a> Outliner<'a> {
    /// What a value may be that fits any of these schemas.
    fn outline(&mut self, schemas: &[&'a Value], levels: usize, place: Place) -> Value {
        let mut parts = Vec::new();
        schemas.iter().for_each(|schema| self.flatten(schema, &mut parts));
        let mut outline = Object::new();
        outline.extend(types(&parts, place == Place::Top).map(|kinds| ("type".into(), kinds)));
        let lists: Vec<_> = parts.iter().filter_map(|part| part.get("items")).collect();
        if !lists.is_empty() && place != Place::Item {
            outline.insert("items".into(), self.outline(&lists, levels, Place::Item));
        }
        let mut named = Vec::<(&String, Vec<&Value>)>::new();
        for (name, inner) in
            parts.iter().filter(|_| levels > 0).filter_map(|part| part["properties"].as_object()).flatten()
        {
            match named.iter().position(|(known, _)| *known == name) {
                Some(place) => named[place].1.push(inner),
                None if named.len() < 2 * MAX_PROPERTIES && inner["writeOnly"] != true => {
                    named.push((name, vec![inner]))
                }
                None => {}
            }
        }
        self.properties += named.len();
        if !named.is_empty() && self.properties <= 2 * MAX_PROPERTIES {
            let described = |(name, schemas): (&String, Vec<&'a Value>)| {
                let mut inner = self.outline(&schemas, levels - 1, Place::Property);
                if let Some(text) = schemas[0]["description"].as_str() {
                    inner["description"] = abridge(text, MAX_WORDS).into();
                }
                (name.clone(), inner)
            };
            outline.insert("properties".into(), named.into_iter().map(described).collect());
        }
        outline.into()
    }

    /// The schema and all of its branches, each once.
    fn flatten(&mut self, schema: &'a Value, parts: &mut Vec<&'a Value>) {
        const MAX_VISITS: usize = 20_000;
        self.visits += 1;
        let schema = self.documents.resolve(schema).unwrap_or(&Value::Null);
        if self.visits < MAX_VISITS && parts.len() < 100 && !parts.iter().any(|known| std::ptr::eq(*known, schema)) {
            parts.push(schema);
            let branches = ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
            branches.for_each(|branch| self.flatten(branch, parts));
        }
    }
}

fn types(parts: &[&Value], is_top: bool) -> Option<Value> {
    const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
    let allows = |part: &&Value, kind: &str| match (&part["type"], kind) {
        (_, "null") if part["nullable"] == true || part["x-nullable"] == true => true,
        (Value::Array(kinds), _) => kinds.iter().any(|own| own == kind),
        (Value::Null, "object") => part.get("properties").is_some(),
        (own, _) => own == kind,
    };
    let kinds: Vec<_> = TYPES
        .into_iter()
        .filter(|kind| !(is_top && *kind == "null") && parts.iter().any(|part| allows(part, kind)))
        .collect();
    match kinds[..] {
        [] | ["null"] => None,
        [only] => Some(only.into()),
        _ => Some(kinds.into()),
    }
}
