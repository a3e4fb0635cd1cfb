//! From an HTTP response to a tool's result.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{Method, Response, StatusCode, header::LOCATION};
use sandgate_core::{
    Content, Effect, File, FileSource, HttpRequest, HttpResponse, Object, Outcome, Part, Result, Web, lenient,
};
use sandgate_net::{GuestWeb, MAX_REPLY, Redactor, read_body, refusal};
use serde_json::{Value, json};

use crate::body::is_json;

/// The words in the names of the headers that say where a thing is, or where a list goes on.
const LEADING: [&str; 8] = ["location", "link", "page", "pages", "cursor", "next", "total", "continuation"];

/// Further headers that a program may need for its next request.
const USEFUL: [&str; 5] = ["content-type", "content-range", "etag", "last-modified", "retry-after"];

/// `downloads` is the web as a redirect may lead to it.
pub(crate) async fn read(
    response: Response,
    method: &Method,
    downloads: impl FnOnce() -> GuestWeb,
    redactor: &Redactor,
) -> Outcome {
    let status = response.status();
    let location = response.headers().get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok());
    let leads_on = status == StatusCode::SEE_OTHER || (method == Method::GET && matches!(status.as_u16(), 302 | 307));
    let reply = match location {
        Some(url) if leads_on => {
            let effect = if method.is_safe() { Effect::No } else { Effect::Yes };
            let about = format!("it answered {status}, and what that leads to cannot be fetched");
            download(&downloads(), &redactor.text(url.as_str())).await.map_err(|failure| match effect {
                Effect::No => failure.about(about),
                _ => sandgate_core::FailureKind::Failed
                    .because(format!("{about}: {failure}; do not repeat the call"))
                    .with_effect(effect),
            })?
        }
        _ if status.is_success() || status == StatusCode::NOT_MODIFIED => {
            let headers = response
                .headers()
                .iter()
                .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
            HttpResponse {
                status: status.as_u16(),
                headers: headers.collect(),
                body: read_body(response, MAX_REPLY).await?,
            }
        }
        _ => return Err(refusal(response).await),
    };
    let mut content = redactor.content(content(reply));
    content.metadata.values_mut().for_each(|value| redactor.result(value));
    Ok(content)
}

/// It is another host's, so the request has none of the upstream's secrets.
async fn download(web: &GuestWeb, url: &str) -> Result<HttpResponse> {
    let reply = web
        .send(HttpRequest {
            method: "GET".into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout: None,
        })
        .await?;
    match reply.status {
        200..300 => Ok(reply),
        status => Err(sandgate_core::FailureKind::Failed.because(format!("its host answered {status}"))),
    }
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
