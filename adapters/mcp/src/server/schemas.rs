//! Tools' schemas in the form that clients accept. For one that they do not, some reject the whole list.

use sandgate_core::{Object, Tool, lenient};
use serde_json::{Value, json};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/// The schema as MCP has it at the top: an object, whose properties have objects for schemas.
pub(super) fn outermost(schema: &Value) -> Value {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    schema.retain(|key, value| match (key.as_str(), value) {
        ("properties", Value::Object(properties)) => {
            for property in properties.values_mut().filter(|property| !property.is_object()) {
                *property = if *property == false { json!({"not": {}}) } else { json!({}) };
            }
            true
        }
        ("required", Value::Array(names)) => {
            names.retain(Value::is_string);
            true
        }
        ("$schema", value) => value.is_string(),
        (key, _) => !matches!(key, "properties" | "required"),
    });
    schema.into()
}

/// The tool's `outputSchema`, if clients can compile it, as they do for every tool when they list them.
pub(super) fn output(tool: &Tool) -> Option<&Value> {
    tool.extra.get("outputSchema").filter(|schema| schema["type"] == "object" && compiles(schema, schema))
}

fn compiles(schema: &Value, root: &Value) -> bool {
    let Value::Object(keywords) = schema else { return schema.is_boolean() };
    let inner = |schema: &Value| compiles(schema, root);
    let each = |list: &Value, fits: &dyn Fn(&Value) -> bool| list.as_array().is_some_and(|list| list.iter().all(fits));
    let named = |table: &Value| table.as_object().is_some_and(|table| table.values().all(inner));
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_pattern = |pattern: &str| regress::Regex::with_flags(pattern, "u").is_ok();
    keywords.iter().all(|(keyword, value)| match keyword.as_str() {
        "type" => is_type(value) || each(value, &is_type),
        "$ref" => value
            .as_str()
            .and_then(|target| root.pointer(target.strip_prefix('#')?))
            .is_some_and(|target| target.is_object() && target.get("$ref").is_none()),
        "properties" | "$defs" | "definitions" | "dependentSchemas" => named(value),
        "patternProperties" => named(value) && value.as_object().into_iter().flatten().all(|(key, _)| is_pattern(key)),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => each(value, &inner),
        "items" => inner(value) || each(value, &inner),
        "additionalProperties" | "additionalItems" | "contains" | "propertyNames" | "not" | "if" | "then" | "else" => {
            inner(value)
        }
        "required" => each(value, &Value::is_string),
        "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
        "pattern" => value.as_str().is_some_and(is_pattern),
        "format" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        "nullable" => value.is_boolean() && keywords.contains_key("type"),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "minLength" | "maxLength"
        | "minItems" | "maxItems" | "minProperties" | "maxProperties" => value.is_number(),
        "$id" => value.is_string() && std::ptr::eq(schema, root),
        "id" | "$async" | "$anchor" | "$dynamicRef" | "$recursiveRef" | "dependencies" => false,
        _ => true,
    })
}

/// Gives a result the `structuredContent` without which clients reject it. Its `content` stays whole.
pub(super) fn conform(result: &mut Value, tool: &Tool) {
    let Some(schema) = tool.extra.get("outputSchema").filter(|_| result["isError"] != true) else { return };
    // With required fields, a result that has strayed cannot be made to fit by leaving something out.
    if schema["required"].as_array().is_some_and(|names| !names.is_empty()) {
        return;
    }
    let data = match result.get_mut("structuredContent").map(Value::take) {
        Some(data) => data,
        None => match result["content"][0]["text"].as_str().map(lenient::parse) {
            Some(Ok(list @ Value::Array(_))) => json!({ "result": list }),
            _ => json!({}),
        },
    };
    result["structuredContent"] = fitted(data, schema).unwrap_or_else(|| json!({}));
}

/// The value without the fields that have another type than their schema says.
fn fitted(value: Value, schema: &Value) -> Option<Value> {
    let is = |name: &Value| match (name.as_str().unwrap_or_default(), &value) {
        ("integer", Value::Number(number)) => number.as_f64().is_some_and(|number| number.fract() == 0.0),
        ("object", Value::Object(_)) | ("array", Value::Array(_)) | ("string", Value::String(_)) => true,
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) | ("null", Value::Null) => true,
        _ => false,
    };
    match &schema["type"] {
        Value::Array(names) if !names.iter().any(is) => return None,
        name @ Value::String(_) if !is(name) => return None,
        _ => {}
    }
    Some(match value {
        Value::Object(fields) => {
            let fit =
                |(name, field): (String, Value)| fitted(field, &schema["properties"][&name]).map(|field| (name, field));
            fields.into_iter().filter_map(fit).collect::<Object>().into()
        }
        // A list that lacked an item would mislead.
        Value::Array(items) => items.into_iter().map(|item| fitted(item, &schema["items"])).collect::<Option<_>>()?,
        value => value,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_schema_that_javascript_can_compile_is_shown() {
        let compiled = |property: Value| {
            let schema = json!({"type": "object", "properties": {"id": property}, "$defs": {"a": {}}});
            compiles(&schema, &schema)
        };
        assert!(compiled(json!({"$ref": "#/$defs/a"})) && compiled(json!({"pattern": "^\\p{L}+$"})));
        let faults = [json!({"$ref": "#/$defs/b"}), json!({"pattern": "(?P<a>x)"}), json!({"type": "int"})];
        assert!(!faults.into_iter().any(compiled));
    }

    #[test]
    fn a_field_of_another_type_is_left_out() {
        let schema = json!({"properties": {"n": {"type": "integer"}, "all": {"items": {"type": "string"}}}});
        assert_eq!(fitted(json!({"n": "7", "all": ["a", 1], "more": 2}), &schema), Some(json!({"more": 2})));
    }
}
