//! From OpenAPI's schemas to the JSON Schema of a tool's arguments.

use std::collections::{HashSet, VecDeque};

use sandgate_core::Object;
use serde_json::{Value, json};

use crate::documents::Documents;

/// References can multiply a small description. After this many schemas in one tool, or this deep, they are no longer
/// written out in place.
const MAX_IN_PLACE: usize = 3000;
const MAX_DEPTH: usize = 16;

/// After this many, what a reference leads to may be anything.
const MAX_SCHEMAS: usize = 12_000;

/// The same below this many levels, however they come about.
const MAX_LEVELS: usize = 60;

/// After this many bytes of choices, defaults and patterns in one tool, further ones are left out.
const MAX_COPIED: usize = 400_000;

/// A description deep inside a large schema is read by nobody, and would take the tool over its limit.
const MAX_PROSE: usize = 200_000;

const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Converts the schemas of one tool.
pub(crate) struct Converter<'a> {
    documents: &'a Documents,
    /// The references that are being written out.
    open: Vec<&'a str>,
    /// The references that have a place in `$defs`, and those of them that are yet to be converted.
    defined: Vec<&'a str>,
    pending: VecDeque<&'a str>,
    schemas: usize,
    prose: usize,
    copied: usize,
    levels: usize,
}

/// The names of the properties that only responses have, in all the parts of one object.
type ReadOnly<'a> = HashSet<&'a str>;

impl<'a> Converter<'a> {
    pub(crate) fn new(documents: &'a Documents) -> Self {
        Self {
            documents,
            open: Vec::new(),
            defined: Vec::new(),
            pending: VecDeque::new(),
            schemas: 0,
            prose: 0,
            copied: 0,
            levels: 0,
        }
    }

    pub(crate) fn convert(&mut self, schema: &'a Value) -> Result<Value, String> {
        self.part(schema, &ReadOnly::new())
    }

    /// The `$defs` that the converted schemas refer to.
    pub(crate) fn definitions(mut self) -> Result<Object, String> {
        let mut definitions = Object::new();
        while let Some(reference) = self.pending.pop_front() {
            let schema =
                if self.schemas < MAX_SCHEMAS { self.convert(self.documents.target(reference)?)? } else { json!({}) };
            definitions.insert(self.name_of(reference), schema);
        }
        Ok(definitions)
    }

    fn part(&mut self, schema: &'a Value, outer: &ReadOnly<'a>) -> Result<Value, String> {
        let Value::Object(keys) = schema else {
            return Ok(if *schema == false { json!({"not": {}}) } else { json!({}) });
        };
        if self.levels >= MAX_LEVELS {
            return Ok(json!({}));
        }
        self.schemas += 1;
        self.levels += 1;
        let mut read_only = outer.clone();
        self.find_read_only(schema, &mut read_only, &mut 100);
        let mut converted = Object::new();
        for (key, value) in keys {
            converted.extend(self.keyword(schema, key, value, &read_only)?);
        }
        if let Some(reference) = schema["$ref"].as_str() {
            converted = both(self.referred(reference, &read_only)?, converted);
        }
        self.levels -= 1;
        self.discriminate(schema, &mut converted);
        // Descriptions say `oneOf` of branches that overlap, and their APIs take a value that fits two.
        if !converted.contains_key("anyOf")
            && let Some(branches) = converted.shift_remove("oneOf")
        {
            converted.insert("anyOf".into(), branches);
        }
        Ok(if schema["nullable"] == true || schema["x-nullable"] == true {
            or_null(converted)
        } else {
            converted.into()
        })
    }

    /// None for a keyword that says nothing of a request, or that is not well formed.
    fn keyword(
        &mut self,
        schema: &'a Value,
        key: &str,
        value: &'a Value,
        read_only: &ReadOnly<'a>,
    ) -> Result<Option<(String, Value)>, String> {
        let is_sent = |name: &str| !read_only.contains(name);
        if matches!(
            key,
            "enum" | "default" | "const" | "title" | "format" | "pattern" | "required" | "dependentRequired"
        ) {
            self.copied += if self.copied < MAX_COPIED { value.to_string().len() } else { 0 };
            // A short one costs little, and may say that a field is a file.
            if self.copied >= MAX_COPIED && value.as_str().is_none_or(|text| text.len() > 40) {
                return Ok(None);
            }
        }
        let converted = match (key, value) {
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(all)) => {
                // A part that gives a read-only field its own values uses it to say which kind of object this is.
                let is_kind = |inner: &Value| {
                    inner["readOnly"] != true && (inner["enum"].is_array() || !inner["const"].is_null())
                };
                let sent = all.iter().filter(|(name, inner)| is_sent(name) || is_kind(inner));
                sent.map(|(name, inner)| Ok((name.clone(), self.convert(inner)?)))
                    .collect::<Result<Object, String>>()?
                    .into()
            }
            ("required", Value::Array(names)) => {
                let mut seen = HashSet::new();
                names.iter().filter_map(Value::as_str).filter(|name| is_sent(name) && seen.insert(*name)).collect()
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) if !all.is_empty() => {
                all.iter().map(|inner| self.part(inner, read_only)).collect::<Result<_, _>>()?
            }
            ("prefixItems", Value::Array(all)) => {
                all.iter().map(|inner| self.convert(inner)).collect::<Result<_, _>>()?
            }
            ("items", Value::Array(all)) if !all.is_empty() => {
                json!({"anyOf": all.iter().map(|inner| self.convert(inner)).collect::<Result<Value, _>>()?})
            }
            (
                "items"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else",
                Value::Object(_),
            ) => self.convert(value)?,
            ("type", _) => return Ok(type_of(schema)),
            ("minimum", _) if schema["exclusiveMinimum"] == true => return Ok(bound("exclusiveMinimum", value)),
            ("maximum", _) if schema["exclusiveMaximum"] == true => return Ok(bound("exclusiveMaximum", value)),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", _) => {
                return Ok(bound(key, value));
            }
            ("minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties", _)
                if value.is_u64() =>
            {
                value.clone()
            }
            ("description", Value::String(text)) if self.prose < MAX_PROSE => {
                self.prose += text.len();
                value.clone()
            }
            ("enum", Value::Array(cases)) if !cases.is_empty() => {
                cases.iter().map(|case| as_declared(case, schema)).collect()
            }
            ("title" | "format" | "pattern" | "contentMediaType" | "contentEncoding", Value::String(_))
            | ("additionalProperties" | "unevaluatedProperties" | "uniqueItems" | "deprecated", Value::Bool(_))
            | ("dependentRequired", Value::Object(_))
            | ("default" | "const", _) => value.clone(),
            _ => return Ok(None),
        };
        Ok(Some((key.into(), converted)))
    }

    fn referred(&mut self, reference: &'a str, read_only: &ReadOnly<'a>) -> Result<Value, String> {
        let target = self.documents.target(reference)?;
        if self.open.contains(&reference)
            || self.open.len() >= MAX_DEPTH
            || self.schemas >= MAX_IN_PLACE
            || self.is_defining()
        {
            if !self.defined.contains(&reference) {
                self.defined.push(reference);
                self.pending.push_back(reference);
            }
            return Ok(json!({"$ref": format!("#/$defs/{}", self.name_of(reference))}));
        }
        self.open.push(reference);
        let converted = self.part(target, read_only);
        self.open.pop();
        converted
    }

    fn is_defining(&self) -> bool {
        self.pending.len() < self.defined.len()
    }

    /// The schema's own name, with a number if another has it.
    fn name_of(&self, reference: &str) -> String {
        let plain = |reference: &str| {
            last_name(reference).replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_")
        };
        let (name, earlier) = (plain(reference), self.defined.iter().take_while(|other| **other != reference));
        match earlier.filter(|other| plain(other) == name).count() {
            0 => name,
            count => format!("{name}@{count}"),
        }
    }

    /// One part of an `allOf` may require what another marks as read-only.
    fn find_read_only(&self, schema: &'a Value, names: &mut ReadOnly<'a>, budget: &mut usize) {
        let Some(left) = budget.checked_sub(1) else { return };
        *budget = left;
        let is_read_only = |inner: &Value| {
            let parts = || inner["allOf"].as_array().into_iter().flatten();
            [inner].into_iter().chain(parts()).any(|part| {
                part["readOnly"] == true || self.documents.resolve(part).is_ok_and(|target| target["readOnly"] == true)
            })
        };
        names.extend(
            schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, inner)| is_read_only(inner))
                .map(|(name, _)| name.as_str()),
        );
        let referred = schema["$ref"].as_str().and_then(|reference| self.documents.target(reference).ok());
        for part in schema["allOf"].as_array().into_iter().flatten().chain(referred) {
            self.find_read_only(part, names, budget);
        }
    }

    /// With a discriminator, one property says which branch is meant, however much the branches overlap.
    fn discriminate(&self, schema: &Value, converted: &mut Object) {
        let (Some(property), mapping) =
            (schema["discriminator"]["propertyName"].as_str(), &schema["discriminator"]["mapping"])
        else {
            return;
        };
        let Some(key) = ["oneOf", "anyOf"].into_iter().find(|key| converted.contains_key(*key)) else { return };
        let Some(Value::Array(mut branches)) = converted.shift_remove(key) else { return };
        for (branch, written) in branches.iter_mut().zip(schema[key].as_array().into_iter().flatten()) {
            let Some(reference) = written["$ref"].as_str() else { continue };
            let mapped = mapping
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, target)| *target == reference || *target == last_name(reference));
            let mut names: Vec<_> = mapped.map(|(name, _)| name.as_str()).collect();
            // Without a mapping a branch goes by its schema's name, unless it lists its own values.
            if names.is_empty() && !self.lists_values(written, property, &mut 50) {
                names.push(last_name(reference));
            }
            if !names.is_empty() {
                *branch = json!({"allOf": [branch.take(), {"properties": {property: {"enum": names}}, "required": [property]}]});
            }
        }
        converted.insert("anyOf".into(), branches.into());
    }

    fn lists_values(&self, schema: &Value, property: &str, budget: &mut usize) -> bool {
        let Some(schema) = self.documents.resolve(schema).ok().filter(|_| *budget > 0) else { return false };
        *budget -= 1;
        let lists = |own: &Value| ["enum", "const"].iter().chain(&BRANCHES).any(|key| own.get(key).is_some());
        let mut parts = BRANCHES.iter().filter_map(|key| schema[key].as_array()).flatten();
        self.documents.resolve(&schema["properties"][property]).is_ok_and(lists)
            || parts.any(|part| self.lists_values(part, property, budget))
    }
}

/// The last word of a reference: the schema's key, or else its file's name.
fn last_name(reference: &str) -> &str {
    match reference.strip_suffix('#') {
        Some(file) => file.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(file),
        None => reference.rsplit('/').next().unwrap_or(reference),
    }
}

/// What a reference leads to, with the keywords that stand beside it.
fn both(referred: Value, mut beside: Object) -> Object {
    let Value::Object(mut referred) = referred else { return beside };
    let is_prose = |key: &String| matches!(key.as_str(), "description" | "title" | "default" | "deprecated");
    if beside.iter().any(|(key, value)| !is_prose(key) && referred.get(key).is_some_and(|own| own != value)) {
        return Object::from_iter([("allOf".into(), json!([referred, beside]))]);
    }
    referred.append(&mut beside);
    referred
}

fn or_null(mut schema: Object) -> Value {
    if BRANCHES.iter().chain(&["$ref", "const"]).any(|key| schema.contains_key(*key)) {
        let about = schema.shift_remove("description").map(|text| ("description".to_owned(), text));
        return about.into_iter().chain([("anyOf".into(), json!([schema, {"type": "null"}]))]).collect();
    }
    for (key, nothing) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(key) {
            Some(Value::Array(all)) => all.extend((!all.contains(&nothing)).then_some(nothing)),
            Some(kind) if *kind != nothing => *kind = json!([kind, nothing]),
            _ => {}
        }
    }
    schema.into()
}

/// Swagger's `file` is a binary string. A type that JSON does not have says nothing.
fn type_of(schema: &Value) -> Option<(String, Value)> {
    const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
    let is_known = |kind: &Value| TYPES.iter().any(|known| kind == known);
    match &schema["type"] {
        kind if kind == "file" => Some(("format".into(), "binary".into())),
        kind if is_known(kind) || kind.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_known)) => {
            Some(("type".into(), kind.clone()))
        }
        _ => None,
    }
}

fn bound(key: &str, value: &Value) -> Option<(String, Value)> {
    value.is_number().then(|| (key.into(), value.clone()))
}

/// YAML reads an unquoted `1` or `true` as no text, even in the `enum` of a string.
fn as_declared(case: &Value, schema: &Value) -> Value {
    match case {
        Value::Number(_) | Value::Bool(_) if schema["type"] == "string" => case.to_string().into(),
        _ => case.clone(),
    }
}

/// A schema that is just an object, with its `allOf` merged.
#[derive(Default)]
pub(crate) struct PlainObject {
    pub(crate) properties: Object,
    pub(crate) required: Vec<Value>,
    /// What it says of other properties.
    pub(crate) others: Option<Value>,
}

impl PlainObject {
    pub(crate) fn of(schema: &Value) -> Option<Self> {
        let is_object = schema["type"].is_null() || schema["type"] == "object";
        if !is_object || ["oneOf", "anyOf", "$ref"].iter().any(|key| schema.get(key).is_some()) {
            return None;
        }
        let mut object = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: schema["required"].as_array().cloned().unwrap_or_default(),
            others: schema.get("additionalProperties").cloned(),
        };
        for part in schema["allOf"].as_array().into_iter().flatten() {
            let Self { properties, required, others } = Self::of(part)?;
            for (name, inner) in properties {
                let known = object.properties.entry(name).or_insert(json!({}));
                *known = both(known.take(), inner.as_object().cloned().unwrap_or_default()).into();
            }
            object
                .required
                .extend(required.into_iter().filter(|name| !object.required.contains(name)).collect::<Vec<_>>());
            object.others = object.others.or(others);
        }
        Some(object)
    }
}
