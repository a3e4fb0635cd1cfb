//! From a tool's arguments to an HTTP request.

use reqwest::{
    Client, Request,
    header::{ACCEPT, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderValue},
};
use sandgate_core::{Failure, FailureKind, Object, Part, Result};
use serde_json::Value;
use url::Url;

use crate::operation::{Operation, Parameter, Place};

/// `message` has the caller's files.
pub(crate) fn build(client: &Client, operation: &Operation, arguments: Value, message: &[Part]) -> Result<Request> {
    let mut arguments = if let Value::Object(arguments) = arguments { arguments } else { Object::new() };
    let (mut path, mut query, mut cookies, mut headers) = (operation.path.clone(), Vec::new(), Vec::new(), Vec::new());
    for Parameter { argument, name, place, style, is_required, is_json } in &operation.parameters {
        let value = match arguments.shift_remove(argument) {
            Some(value) if *is_json => value.to_string().into(),
            Some(value) if !value.is_null() => value,
            _ if *is_required => return Err(invalid(format!("`{argument}` is required, and cannot be null"))),
            _ => continue,
        };
        match place {
            Place::Path => {
                let piece = style.single(name, &value)?;
                // Even escaped, these would make the URL name another operation.
                if matches!(piece.as_str(), "" | "." | "..") {
                    return Err(invalid(format!("`{argument}` is part of a path, so it may not be empty, . or ..")));
                }
                path = path.replace(&format!("{{{name}}}"), &piece);
            }
            Place::Header => {
                let broken = |_| invalid(format!("`{argument}` is a header, so it may have no control character"));
                headers.push((name, HeaderValue::from_bytes(style.single(name, &value)?.as_bytes()).map_err(broken)?));
            }
            Place::Cookie => cookies.extend(style.pairs(name, &value)?),
            Place::Query => match style.pairs(name, &value)? {
                none if none.is_empty() && *is_required => {
                    return Err(invalid(format!("`{argument}` is required, and cannot be empty")));
                }
                pairs => query.extend(pairs),
            },
        }
    }

    let mut request =
        client.request(operation.method.clone(), url(operation, &path, query)?).header(ACCEPT, &operation.accept);
    if !cookies.is_empty() {
        request = request.header(COOKIE, cookies.join("; "));
    }
    request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    if let Some(body) = &operation.body {
        request = body.write(request, arguments, message)?;
    }
    let mut request =
        request.build().map_err(|error| invalid(format!("no request can be made of it: {}", error.without_url())))?;
    // Some servers answer 411 without it.
    if request.body().is_none() && !operation.method.is_safe() {
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
    Ok(request)
}

fn url(operation: &Operation, path: &str, pairs: Vec<String>) -> Result<Url> {
    // Some descriptions tell operations apart by a query in the path.
    let (path, fixed) = path.split_once('?').unwrap_or((path, ""));
    let mut url = operation.server.clone();
    url.set_path(&format!("{}{path}", operation.server.path().trim_end_matches('/')));
    let fixed: Vec<_> =
        [operation.server.query().unwrap_or_default(), fixed].iter().flat_map(|query| query.split('&')).collect();
    let pairs = pairs.iter().map(String::as_str).filter(|pair| !fixed.contains(pair));
    let mut names = pairs.clone().filter_map(|pair| Some(pair.split_once('=')?.0));
    if let Some(name) =
        names.find(|name| fixed.iter().any(|pair| pair.split_once('=').is_some_and(|(own, _)| own == *name)))
    {
        return Err(invalid(format!("the operation's address sets `{name}`, so no argument may")));
    }
    let given = fixed.iter().copied().chain(pairs);
    let query = given.filter(|pair| !pair.is_empty()).collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    Ok(url)
}

/// Sets headers in place of any of the same name. Cookies are added to those that the request has.
pub(crate) fn set_headers(request: &mut Request, mut headers: HeaderMap) {
    if let (Some(own), Some(added)) = (request.headers().get(COOKIE), headers.get_mut(COOKIE)) {
        let name = |pair: &[u8]| pair.split(|byte| *byte == b'=').next().unwrap_or_default().trim_ascii().to_owned();
        let pairs = |value: &HeaderValue| {
            value.as_bytes().split(|byte| *byte == b';').map(|pair| pair.trim_ascii().to_owned()).collect::<Vec<_>>()
        };
        let mut all = pairs(added);
        all.extend(pairs(own).into_iter().filter(|pair| pairs(added).iter().all(|set| name(set) != name(pair))));
        *added = HeaderValue::from_bytes(&all.join(&b"; "[..])).unwrap_or_else(|_| added.clone());
        added.set_sensitive(true);
    }
    request.headers_mut().extend(headers);
}

fn invalid(reason: String) -> Failure {
    FailureKind::Invalid.because(reason)
}
