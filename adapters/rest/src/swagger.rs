//! What Swagger 2.0 says in its own way, in the words of OpenAPI 3.

use sandgate_core::Object;
use serde_json::{Value, json};

use crate::{documents::Documents, operation::Spec};

pub(crate) fn server(documents: &Documents) -> String {
    let root = documents.root();
    let path = root["basePath"].as_str().unwrap_or("/");
    let Some(host) = root["host"].as_str().filter(|host| !host.is_empty()) else { return path.into() };
    let schemes = root["schemes"].as_array().map_or(&[][..], Vec::as_slice);
    let offers = |scheme: &&str| schemes.is_empty() || schemes.contains(&json!(scheme));
    let scheme = [documents.url.scheme(), "https", "http"].into_iter().filter(|scheme| *scheme != "file").find(offers);
    format!("{}://{host}{path}", scheme.unwrap_or("https"))
}

/// The operation's `consumes` or `produces`, or else the API's.
pub(crate) fn media_types<'a>(spec: &Spec<'a>, key: &str) -> Vec<&'a str> {
    let listed = spec.operation[key].as_array().or(spec.documents.root()[key].as_array());
    listed.into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The parameters, and the `requestBody` that some of them stand for.
pub(crate) fn request(spec: &Spec<'_>, declared: &[&Value]) -> (Vec<Value>, Value) {
    let at = |place: &'static str| declared.iter().filter(move |parameter| parameter["in"] == place);
    let parameters = declared.iter().filter(|parameter| parameter["in"] != "body" && parameter["in"] != "formData");
    let parameters = parameters.map(|declared| parameter(declared)).collect();
    let consumes = media_types(spec, "consumes");
    let is_form = |media_type: &&str| media_type.contains("form-data") || media_type.contains("urlencoded");
    let content = |mut types: Vec<&str>, usual, media: Value| -> Object {
        types.extend(types.is_empty().then_some(usual));
        types.into_iter().map(|media_type| (media_type.into(), media.clone())).collect()
    };
    if let Some(body) = at("body").next() {
        let content = content(consumes, "application/json", json!({"schema": body["schema"]}));
        return (
            parameters,
            json!({"required": body["required"], "description": body["description"], "content": content}),
        );
    }
    if at("formData").next().is_none() {
        return (parameters, Value::Null);
    }
    let name = |field: &Value| field["name"].as_str().unwrap_or_default().to_owned();
    let required: Vec<_> = at("formData").filter(|field| field["required"] == true).map(|field| name(field)).collect();
    let properties: Object = at("formData").map(|field| (name(field), schema(field))).collect();
    let lists = at("formData").filter(|field| field["type"] == "array");
    let encoding: Object = lists.map(|field| (name(field), style(field))).collect();
    let has_file = at("formData").any(|field| field["type"] == "file" || field["items"]["type"] == "file");
    let types = consumes.into_iter().filter(is_form).filter(|media_type| !has_file || media_type.contains("form-data"));
    let usual = if has_file { "multipart/form-data" } else { "application/x-www-form-urlencoded" };
    let is_required = !required.is_empty();
    let media =
        json!({"schema": {"type": "object", "properties": properties, "required": required}, "encoding": encoding});
    (parameters, json!({"required": is_required, "content": content(types.collect(), usual, media)}))
}

fn parameter(declared: &Value) -> Value {
    let mut parameter = if declared["type"] == "array" { style(declared) } else { json!({}) };
    for key in ["name", "in", "required"] {
        parameter[key] = declared[key].clone();
    }
    parameter["schema"] = schema(declared);
    parameter
}

/// A parameter has its schema's keywords among its own.
fn schema(parameter: &Value) -> Value {
    let own = ["name", "in", "required", "collectionFormat", "allowEmptyValue", "schema"];
    let keywords = parameter.as_object().into_iter().flatten().filter(|(key, _)| !own.contains(&key.as_str()));
    let mut schema: Object = parameter["schema"].as_object().cloned().unwrap_or_default();
    schema.extend(keywords.map(|(key, value)| (key.clone(), value.clone())));
    schema.into()
}

fn style(list: &Value) -> Value {
    match list["collectionFormat"].as_str() {
        Some("multi") => json!({"explode": true}),
        Some("ssv") => json!({"style": "spaceDelimited"}),
        Some("tsv") => json!({"style": "tabDelimited"}),
        Some("pipes") => json!({"style": "pipeDelimited"}),
        _ => json!({"explode": false}),
    }
}
