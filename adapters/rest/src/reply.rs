//! From an HTTP response to a tool's result.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{Response, StatusCode};
use sandgate_core::{
    Content, FailureKind, File, FileSource, HttpRequest, HttpResponse, Object, Outcome, Part, lenient,
};
use sandgate_net::{GuestWeb, MAX_REPLY, Redactor, read_body, refusal};
use serde_json::{Value, json};
use url::Url;

use crate::body::is_json;

/// The words in the names of the headers that say where a thing is, or where a list goes on.
const LEADING: [&str; 8] = ["location", "link", "page", "pages", "cursor", "next", "total", "continuation"];

/// Further headers that a program may need for its next request.
const USEFUL: [&str; 5] = ["content-type", "content-range", "etag", "last-modified", "retry-after"];

pub(crate) async fn read(response: Response, redactor: &Redactor) -> Outcome {
    let status = response.status();
    if !status.is_success() && status != StatusCode::NOT_MODIFIED {
        return Err(refusal(response).await);
    }
    let headers = response
        .headers()
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let reply = HttpResponse {
        status: status.as_u16(),
        headers: headers.collect(),
        body: read_body(response, MAX_REPLY).await?,
    };
    Ok(without_secrets(content(reply), redactor))
}

/// A server that keeps the query across a redirect would hand a secret in it to the next host.
pub(crate) async fn download(web: &GuestWeb, url: &Url, redactor: &Redactor) -> Outcome {
    let (method, url) = ("GET".into(), redactor.text(url.as_str()));
    let reply = web.send(HttpRequest { method, url, headers: Vec::new(), body: Vec::new(), timeout: None }).await;
    match reply.map_err(|failure| failure.about("what it redirects to cannot be fetched"))? {
        reply @ HttpResponse { status: 200..300, .. } => Ok(without_secrets(content(reply), redactor)),
        reply => Err(FailureKind::Failed.because(format!("the host that it redirects to answered {}", reply.status))),
    }
}

fn without_secrets(content: Content, redactor: &Redactor) -> Content {
    let mut content = redactor.content(content);
    content.metadata.values_mut().for_each(|value| redactor.result(value));
    content
}

/// The body, and then in words what else a model would need. The metadata has that for programs.
fn content(HttpResponse { status, headers, body }: HttpResponse) -> Content {
    let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
    let leads = |name: &str| {
        name.split('-').any(|word| LEADING.contains(&word)) && name != "content-location" || name == "content-range"
    };
    let mut lines = vec![StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| status.to_string())];
    let mut kept = Object::new();
    for (name, value) in headers.iter().filter(|(name, _)| leads(name) || USEFUL.contains(&name.as_str())) {
        lines.extend(leads(name).then(|| format!("{name}: {value}")));
        let all = kept
            .get(name)
            .and_then(Value::as_str)
            .map_or_else(|| value.clone(), |earlier| format!("{earlier}, {value}"));
        kept.insert(name.clone(), all.into());
    }
    let body = (!body.is_empty()).then(|| part(body, header("content-type"), header("content-disposition")));
    let words = (body.is_none() || lines.len() > 1).then(|| Part::Text(lines.join("\n")));
    Content::new(
        body.into_iter().chain(words).collect(),
        Object::from_iter([("status".into(), json!(status)), ("headers".into(), kept.into())]),
    )
}

fn part(bytes: Vec<u8>, media_type: Option<&str>, disposition: Option<&str>) -> Part {
    let media_type = media_type.and_then(|written| written.trim().parse::<Mime>().ok()).unwrap_or(mime::TEXT_PLAIN);
    let (essence, charset) = (media_type.essence_str(), media_type.get_param(mime::CHARSET));
    let is_text = charset.is_some() && !essence.starts_with("image/")
        || essence.starts_with("text/")
        || ["json", "jsonl", "xml", "yaml"].iter().any(|kind| essence.ends_with(kind));
    if is_text {
        let encoding = charset.and_then(|charset| Encoding::for_label(charset.as_str().as_bytes())).unwrap_or(UTF_8);
        match encoding.decode(&bytes) {
            (text, ..) if is_json(essence) => {
                return lenient::parse(&text).map_or_else(|_| Part::Text(text.into()), Part::Data);
            }
            (text, _, false) if !text.contains('\0') => return Part::Text(text.into()),
            _ => {}
        }
    }
    let name = disposition.and_then(file_name);
    Part::File(File { name, media_type: essence.into(), source: FileSource::Bytes(bytes), extra: Object::new() })
}

/// The header's parameters are written as a media type's are. A folder in the name is left out.
fn file_name(disposition: &str) -> Option<String> {
    let parameters: Mime = format!("x/x;{}", disposition.split_once(';')?.1).parse().ok()?;
    let encoded =
        parameters.get_param("filename*").and_then(|value| Some(value.as_str().splitn(3, '\'').nth(2)?.to_owned()));
    let decoded = encoded.map(|name| percent_encoding::percent_decode_str(&name).decode_utf8_lossy().into_owned());
    let name = decoded.or_else(|| parameters.get_param("filename").map(|name| name.to_string()))?;
    name.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).map(Into::into)
}
