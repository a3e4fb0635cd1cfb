//! From OpenAPI's schemas to the JSON Schema of a request.

use sandgate_core::Object;
use serde_json::{Value, json};

/// Rewrites what OpenAPI 3.0 says in its own way, and drops the properties that only responses have.
pub(crate) fn for_request(schema: &mut Value) {
    let Value::Object(keys) = schema else { return };
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keys.get(flag).is_some_and(Value::is_boolean) && keys.shift_remove(flag) == Some(true.into()) {
            let bound = keys.shift_remove(bound);
            keys.extend(bound.map(|bound| (flag.to_owned(), bound)));
        }
    }
    if keys.shift_remove("nullable") == Some(true.into()) {
        if let Some(kind) = keys.get_mut("type").filter(|kind| kind.is_string()) {
            *kind = json!([kind, "null"]);
        }
        if let Some(Value::Array(cases)) =
            keys.get_mut("enum").filter(|cases| cases.as_array().is_some_and(|all| !all.contains(&Value::Null)))
        {
            cases.push(Value::Null);
        }
    }
    keys.retain(|key, value| match key.as_str() {
        "xml" | "discriminator" | "externalDocs" | "example" => false,
        "required" => value.is_array(),
        other => !other.starts_with("x-"),
    });
    drop_read_only(keys);
    for (key, inner) in keys {
        match (key.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(for_request),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(for_request)
            }
            ("items" | "additionalProperties" | "not", inner) => for_request(inner),
            _ => {}
        }
    }
}

fn drop_read_only(keys: &mut Object) {
    let Some(Value::Object(properties)) = keys.get_mut("properties") else { return };
    let dropped: Vec<_> =
        properties.iter().filter(|(_, schema)| schema["readOnly"] == true).map(|(name, _)| json!(name)).collect();
    properties.retain(|_, schema| schema["readOnly"] != true);
    if let Some(Value::Array(required)) = keys.get_mut("required") {
        required.retain(|name| !dropped.contains(name));
    }
}

/// The properties and the required names of a schema that is just an object, with its `allOf` merged.
pub(crate) fn plain_object(schema: &Value) -> Option<(Object, Vec<Value>)> {
    let is_object = schema["type"].is_null() || schema["type"] == "object";
    if !is_object || schema.get("oneOf").is_some() || schema.get("anyOf").is_some() {
        return None;
    }
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    for part in schema["allOf"].as_array().into_iter().flatten() {
        let (more, also_required) = plain_object(part)?;
        properties.extend(more);
        required.extend(also_required.into_iter().filter(|name| !required.contains(name)).collect::<Vec<_>>());
    }
    Some((properties, required))
}
