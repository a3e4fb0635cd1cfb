//! From a tool's arguments to an HTTP request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder, header};
use sandgate_core::{FailureKind, Object, Result};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{
    operation::{BODY, Body, Operation, Parameter, Place},
    style::{Style, items, text},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn build(
    client: &Client,
    base_url: &Url,
    operation: &Operation,
    arguments: Value,
) -> Result<RequestBuilder> {
    let mut arguments = if let Value::Object(arguments) = arguments { arguments } else { Object::new() };
    let base_url = server_of(operation, base_url)?;
    let (mut url, mut path) = (base_url.clone(), operation.path.clone());
    let (mut headers, mut cookies) = (Vec::new(), Vec::new());
    for Parameter { argument, name, place, is_json } in &operation.parameters {
        let Some(value) = arguments.shift_remove(argument).filter(|value| !value.is_null()) else { continue };
        let value = if *is_json { value.to_string().into() } else { value };
        let escaped = || {
            items(&value)
                .iter()
                .map(|item| utf8_percent_encode(item, RESERVED).to_string())
                .collect::<Vec<_>>()
                .join(",")
        };
        match place {
            // Even escaped, these would make the URL name another operation.
            Place::Path if matches!(escaped().as_str(), "" | "." | "..") => {
                return Err(FailureKind::Invalid
                    .because(format!("`{argument}` is part of a path, so it may not be empty, . or ..")));
            }
            Place::Path => path = path.replace(&format!("{{{name}}}"), &escaped()),
            Place::Header => {
                let broken = |_| {
                    FailureKind::Invalid
                        .because(format!("`{argument}` is a header, so it may have no control character"))
                };
                headers.push((name, header::HeaderValue::from_str(&items(&value).join(",")).map_err(broken)?));
            }
            Place::Cookie => cookies.push(format!("{name}={}", escaped())),
            Place::Query(style) => drop(url.query_pairs_mut().extend_pairs(style.pairs(name, &value))),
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

/// An operation's own server must be at the API's origin, since its requests carry the operator's secrets too.
fn server_of(operation: &Operation, base_url: &Url) -> Result<Url> {
    let Some(address) = &operation.server else { return Ok(base_url.clone()) };
    base_url.join(address).ok().filter(|own| own.origin() == base_url.origin()).ok_or_else(|| {
        FailureKind::Invalid
            .because("this operation has a server at another origin; give that one an upstream of its own")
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
            let style = |name| body.styles.get(name).unwrap_or(&Style::FORM);
            let pairs = fields.iter().flat_map(|(name, field)| style(name).pairs(name, field));
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        }
        other => text(other),
    })
}
