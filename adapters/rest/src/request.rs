//! From a tool's arguments to an HTTP request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder, header};
use sandgate_core::{FailureKind, Object, Result};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::operation::{BODY, Body, Operation, Parameter};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn build(
    client: &Client,
    base_url: &Url,
    operation: &Operation,
    arguments: Value,
) -> Result<RequestBuilder> {
    let mut arguments = if let Value::Object(arguments) = arguments { arguments } else { Object::new() };
    let own = operation
        .server
        .as_ref()
        .map(|address| base_url.join(address).ok().filter(|own| own.origin() == base_url.origin()));
    let elsewhere = || {
        FailureKind::Invalid
            .because("this operation has a server at another origin; give that one an upstream of its own")
    };
    let base_url = &own.map_or(Ok(base_url.clone()), |own| own.ok_or_else(elsewhere))?;
    let (mut url, mut path) = (base_url.clone(), operation.path.clone());
    let (mut headers, mut cookies) = (Vec::new(), Vec::new());
    for Parameter { argument, spec } in &operation.parameters {
        let Some(value) = arguments.shift_remove(argument).filter(|value| !value.is_null()) else { continue };
        let value = if spec.get("content").is_some() { value.to_string().into() } else { value };
        let name = spec["name"].as_str().unwrap_or_default();
        let escaped = || {
            items(&value)
                .iter()
                .map(|item| utf8_percent_encode(item, RESERVED).to_string())
                .collect::<Vec<_>>()
                .join(",")
        };
        match spec["in"].as_str() {
            // Even escaped, these would make the URL name another operation.
            Some("path") if matches!(escaped().as_str(), "" | "." | "..") => {
                return Err(FailureKind::Invalid
                    .because(format!("`{argument}` is part of a path, so it may not be empty, . or ..")));
            }
            Some("path") => path = path.replace(&format!("{{{name}}}"), &escaped()),
            Some("header") => {
                let broken = |_| {
                    FailureKind::Invalid
                        .because(format!("`{argument}` is a header, so it may have no control character"))
                };
                headers.push((name, header::HeaderValue::from_str(&items(&value).join(",")).map_err(broken)?));
            }
            Some("cookie") => cookies.push(format!("{name}={}", escaped())),
            _ => drop(url.query_pairs_mut().extend_pairs(pairs(name, &value, spec))),
        }
    }
    // Some descriptions tell operations apart by a query in the path.
    let (path, fixed_query) = path.split_once('?').unwrap_or((&path, ""));
    url.set_path(&format!("{}{path}", base_url.path().trim_end_matches('/')));
    if !fixed_query.is_empty() {
        url.query_pairs_mut().extend_pairs(form_urlencoded::parse(fixed_query.as_bytes()));
    }

    let mut request =
        client.request(operation.method.clone(), url).header(header::ACCEPT, "application/json, */*;q=0.5");
    if !cookies.is_empty() {
        request = request.header(header::COOKIE, cookies.join("; "));
    }
    request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    Ok(match operation.body.as_ref().and_then(|body| Some((body, encode(body, arguments)?))) {
        Some((body, text)) => request.header(header::CONTENT_TYPE, &body.media_type).body(text),
        // Some servers answer 411 without it.
        None if !operation.method.is_safe() => request.header(header::CONTENT_LENGTH, 0),
        None => request,
    })
}

fn encode(body: &Body, mut arguments: Object) -> Option<String> {
    let value = match body.spread {
        true => (body.required || !arguments.is_empty()).then_some(Value::Object(arguments))?,
        false => arguments.shift_remove(BODY)?,
    };
    Some(match &value {
        _ if body.media_type.contains("json") => value.to_string(),
        Value::Object(fields) => {
            let pairs = fields.iter().flat_map(|(name, field)| pairs(name, field, &body.encoding[name]));
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        }
        other => text(other),
    })
}

/// A query parameter, in the `style` that its description asks for.
fn pairs(name: &str, value: &Value, spec: &Value) -> Vec<(String, String)> {
    let style = spec["style"].as_str().unwrap_or("form");
    let explode = spec["explode"].as_bool().unwrap_or(style == "form");
    match (value, style) {
        (Value::Object(fields), "deepObject") => {
            fields.iter().map(|(key, field)| (format!("{name}[{key}]"), text(field))).collect()
        }
        (Value::Object(fields), _) if explode => fields.iter().map(|(key, field)| (key.clone(), text(field))).collect(),
        _ if explode => items(value).into_iter().map(|item| (name.into(), item)).collect(),
        (_, "spaceDelimited") => vec![(name.into(), items(value).join(" "))],
        (_, "pipeDelimited") => vec![(name.into(), items(value).join("|"))],
        _ => vec![(name.into(), items(value).join(","))],
    }
}

fn items(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| [key.clone(), text(field)]).collect(),
        scalar => vec![text(scalar)],
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
