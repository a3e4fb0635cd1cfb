//! What a response with an error status says.

use reqwest::{Response, StatusCode, header};
use sandgate_core::{Failure, FailureKind, abridge};
use serde_json::Value;
use url::Url;

use crate::{read_body, shown};

/// A response with an error status, as a sentence with what its body says.
pub async fn refusal(response: Response) -> Failure {
    let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
    let body = read_body(response, 1 << 20).await.unwrap_or_else(|failure| failure.message.into());
    refusal_of(&url, status, &headers, &body)
}

/// The same, for a response that has been read.
pub fn refusal_of(url: &Url, status: StatusCode, headers: &header::HeaderMap, body: &[u8]) -> Failure {
    let header = |name| headers.get(name)?.to_str().ok();
    let said = match header(header::LOCATION).filter(|_| status.is_redirection()).and_then(|to| url.join(to).ok()) {
        Some(to) => format!("it has moved to {}; configure that address", shown(&to)),
        None => gist(body),
    };
    let colon = if said.is_empty() { "" } else { ": " };
    let failure = status_kind(status)
        .because(format!("{} answered {status}{colon}{said}", shown(url)))
        .with("status", status.as_u16());
    retry_after(headers, body)
        .into_iter()
        .fold(failure, |failure, seconds| failure.with(Failure::RETRY_AFTER, seconds.ceil() as u64))
}

/// The seconds that a server asks us to wait, in any of the ways that they say it.
fn retry_after(headers: &header::HeaderMap, body: &[u8]) -> Option<f64> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |text: &str| text.parse::<f64>().ok();
    let until = |date| {
        Some((chrono::DateTime::parse_from_rfc2822(date).ok()?.timestamp() - chrono::Utc::now().timestamp()) as f64)
    };
    let in_body = || {
        error_body(body)["error"]["details"]
            .as_array()?
            .iter()
            .find_map(|detail| number(detail["retryDelay"].as_str()?.strip_suffix('s')?))
    };
    let in_millis = header("retry-after-ms").and_then(number).map(|millis| millis / 1000.0);
    in_millis.or_else(|| header("retry-after").and_then(|said| number(said).or_else(|| until(said)))).or_else(in_body)
}

/// Google wraps some errors in a list.
fn error_body(body: &[u8]) -> Value {
    match serde_json::from_slice(body).unwrap_or_default() {
        Value::Array(items) => items.into_iter().next().unwrap_or_default(),
        json => json,
    }
}

/// The kind of failure that an error status stands for.
fn status_kind(status: StatusCode) -> FailureKind {
    match status.as_u16() {
        400 | 405 | 415 | 422 => FailureKind::Invalid,
        401 | 403 => FailureKind::Denied,
        404 | 410 => FailureKind::NotFound,
        408 | 504 => FailureKind::Timeout,
        413 => FailureKind::OverLimit,
        300..400 | 429 | 502 | 503 | 529 => FailureKind::Unavailable,
        _ => FailureKind::Failed,
    }
}

/// The message in an error body. A web page has none worth quoting.
fn gist(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let json = error_body(body);
    let message = [&json["error"]["message"], &json["error"], &json["detail"], &json["message"]]
        .into_iter()
        .find_map(Value::as_str);
    if text.trim_start().starts_with('<') { String::new() } else { abridge(message.unwrap_or(&text), 400) }
}
