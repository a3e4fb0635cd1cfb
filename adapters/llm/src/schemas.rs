//! JSON Schemas in forms that providers accept.
//!
//! A form may allow more than the tool's own schema does, since the call is still checked against that.

use sandgate_core::{Object, self_contained};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// What the regular expressions of providers' validators and grammars lack.
const UNPORTABLE: [&str; 11] = ["(?=", "(?!", "(?<", "(?P", "(?>", "\\p{", "\\P{", "\\k<", "\\1", "\\2", "\\Z"];

/// How much of a tool's schema its provider is shown. This form is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detail {
    Full,
    /// Only types, properties and descriptions.
    Plain,
    /// It is in the tool's description, where no provider checks it.
    Bare,
    /// The tool is left out.
    None,
}

/// One object with properties, which is all that providers take at the top of a tool's schema.
pub(crate) fn for_arguments(schema: &Value) -> Value {
    let schema = portable(&self_contained(schema));
    let (mut properties, mut required) = (Object::new(), Vec::new());
    gather(&schema, true, &mut properties, &mut required);
    let mut fields = schema.as_object().cloned().unwrap_or_default();
    fields.retain(|key, _| {
        !BRANCHES.contains(&key.as_str()) && !["enum", "const", "not", "items", "required"].contains(&key.as_str())
    });
    if !required.is_empty() {
        fields.insert("required".into(), required.into());
    }
    fields.extend([("type".into(), json!("object")), ("properties".into(), properties.into())]);
    fields.into()
}

/// The properties of a schema and of its branches. One that the branches differ on may be any of theirs.
fn gather(schema: &Value, is_certain: bool, properties: &mut Object, required: &mut Vec<Value>) {
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let known = properties.entry(name).or_insert_with(|| inner.clone());
        let choices = |schema: &Value| schema["anyOf"].as_array().cloned().unwrap_or_else(|| vec![schema.clone()]);
        if !is_certain && known != inner {
            *known = json!({"anyOf": distinct(choices(known).iter().chain(&choices(inner)))});
        }
    }
    for name in schema["required"].as_array().into_iter().flatten().filter(|_| is_certain) {
        if !required.contains(name) {
            required.push(name.clone());
        }
    }
    for key in BRANCHES {
        for branch in schema[key].as_array().into_iter().flatten() {
            gather(branch, is_certain && key == "allOf", properties, required);
        }
    }
}

/// The schema in the well-formed keywords of draft 2020-12 that every provider knows.
fn portable(schema: &Value) -> Value {
    let Some(fields) = schema.as_object() else { return json!({}) };
    let mut kept: Object = fields.iter().filter_map(|(key, value)| Some((key.clone(), keyword(key, value)?))).collect();
    let allows = |kind: &str| {
        kept.get("type").is_some_and(|own| own == kind || own.as_array().is_some_and(|all| all.contains(&json!(kind))))
    };
    if allows("array") {
        kept.entry("items").or_insert(json!({}));
    }
    if fields.contains_key("patternProperties") {
        kept.shift_remove("additionalProperties");
    }
    if let Some(pattern) = schema["pattern"].as_str().filter(|_| !kept.contains_key("pattern")) {
        let about = format!("{} It must match {pattern}", schema["description"].as_str().unwrap_or_default());
        kept.insert("description".into(), about.trim_start().into());
    }
    kept.into()
}

/// None for a keyword that is left out.
fn keyword(key: &str, value: &Value) -> Option<Value> {
    let is_type = |kind: &&Value| TYPES.iter().any(|known| *kind == known);
    let several = |items: Vec<Value>| (!items.is_empty()).then(|| items.into());
    match (key, value) {
        ("type", Value::Array(kinds)) => several(distinct(kinds.iter().filter(is_type))),
        ("type", kind) => Some(kind).filter(is_type).cloned(),
        ("properties", _) => {
            Some(value.as_object().into_iter().flatten().map(|(name, inner)| (name.clone(), portable(inner))).collect())
        }
        ("required", Value::Array(names)) => Some(distinct(names.iter().filter(|name| name.is_string())).into()),
        ("enum", Value::Array(choices)) => several(distinct(choices.iter())),
        ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(branches)) => {
            several(branches.iter().map(portable).collect())
        }
        // A tuple of draft 7.
        ("items", Value::Array(places)) if !places.is_empty() => {
            Some(json!({"anyOf": places.iter().map(portable).collect::<Value>()}))
        }
        ("items", _) | ("additionalProperties", Value::Object(_)) => Some(portable(value)),
        ("pattern", Value::String(pattern)) if !UNPORTABLE.iter().any(|form| pattern.contains(form)) => {
            Some(value.clone())
        }
        ("title" | "description" | "format", Value::String(_))
        | ("additionalProperties" | "uniqueItems" | "deprecated", Value::Bool(_))
        | ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_))
        | ("examples", Value::Array(_))
        | ("default" | "const", _) => Some(value.clone()),
        ("multipleOf", _) if value.as_f64().is_some_and(|step| step > 0.0) => Some(value.clone()),
        ("minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties", _)
            if value.is_u64() =>
        {
            Some(value.clone())
        }
        _ => None,
    }
}

fn distinct<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    values.filter(|value| seen.insert(*value)).cloned().collect()
}

/// A [portable] schema at [`Detail::Plain`]. What else it said of a value is in that value's description.
pub(crate) fn plain(schema: &Value) -> Value {
    let branches = || BRANCHES.iter().filter_map(|key| schema[key].as_array()).flatten();
    let kinds = || schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice).iter();
    let kind = kinds().filter_map(Value::as_str).find(|kind| *kind != "null");
    let mut plain = match branches().find(|branch| branch["type"] != "null") {
        Some(branch) if kind.is_none() && schema.get("properties").is_none() => plain(branch),
        _ => json!({"type": kind.unwrap_or(if schema.get("properties").is_some() { "object" } else { "string" })}),
    };
    if let Some(properties) = schema["properties"].as_object() {
        plain["properties"] = properties.iter().map(|(name, inner)| (name.clone(), self::plain(inner))).collect();
        let required = schema["required"].as_array().into_iter().flatten();
        plain["required"] =
            required.filter(|name| name.as_str().is_some_and(|name| properties.contains_key(name))).cloned().collect();
    }
    if let Some(items) = schema.get("items") {
        plain["items"] = self::plain(items);
    }
    let hints = ["enum", "const", "format", "pattern", "default"]
        .iter()
        .filter_map(|key| Some(format!("{key}: {}", schema.get(key)?)));
    let about: Vec<_> = schema["description"].as_str().map(String::from).into_iter().chain(hints).collect();
    if !about.is_empty() {
        plain["description"] = about.join("; ").into();
    }
    plain
}

/// A schema for the model's answer, whose objects must be closed. It also says whether OpenAI can enforce it, which
/// takes that every property is required.
pub(crate) fn for_answers(schema: &Value) -> (Value, bool) {
    fn close(schema: &mut Value, is_strict: &mut bool) {
        let Value::Object(fields) = schema else { return };
        if fields.get("type").is_some_and(|kind| kind == "object") {
            let size = |key: &str| {
                fields.get(key).map_or(0, |all| all.as_array().map_or(all.as_object().map_or(0, Object::len), Vec::len))
            };
            *is_strict &= size("required") == size("properties");
            *is_strict &= *fields.entry("additionalProperties").or_insert(false.into()) == false;
        }
        for (key, value) in fields {
            match (key.as_str(), value) {
                ("properties" | "$defs" | "definitions", Value::Object(all)) => {
                    all.values_mut().for_each(|inner| close(inner, is_strict))
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                    all.iter_mut().for_each(|inner| close(inner, is_strict))
                }
                ("items", inner) => close(inner, is_strict),
                _ => {}
            }
        }
    }

    let (mut schema, mut is_strict) = (schema.clone(), true);
    close(&mut schema, &mut is_strict);
    (schema, is_strict)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_provider_would_refuse_is_rewritten_or_left_out() {
        for (sent, shown) in [
            (json!(true), json!({})),
            (json!({"type": "int", "required": true, "enum": [], "$id": "#/a"}), json!({})),
            (
                json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}),
                json!({"type": "number", "minimum": 0}),
            ),
            (json!({"type": ["array", "null", "null"]}), json!({"type": ["array", "null"], "items": {}})),
            (json!({"items": [{"type": "string"}]}), json!({"items": {"anyOf": [{"type": "string"}]}})),
            (json!({"pattern": "^(?!x)"}), json!({"description": "It must match ^(?!x)"})),
            (json!({"pattern": "^a+$"}), json!({"pattern": "^a+$"})),
        ] {
            assert_eq!(for_arguments(&json!({"properties": {"p": sent}}))["properties"]["p"], shown);
        }
    }

    #[test]
    fn a_choice_at_the_top_keeps_each_branch_possible() {
        let branch = |kind| json!({"properties": {"kind": {"const": kind}}, "required": ["kind"]});
        let shown = for_arguments(&json!({"oneOf": [branch("a"), branch("b"), branch("c")]}));
        let kind = json!({"anyOf": [{"const": "a"}, {"const": "b"}, {"const": "c"}]});
        assert_eq!(shown, json!({"type": "object", "properties": {"kind": kind}}));
    }
}
