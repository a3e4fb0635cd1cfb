//! A granted web page, as text.

use encoding_rs::{Encoding, UTF_8};
use sandgate_sdk::{FailureKind, Result, http, skill, tool};

const DEFAULT_CHARS: usize = 20_000;

/// Fetches a web page and returns it as text. A long page comes in pieces.
#[tool(read_only)]
fn get(
    url: &str,
    /// The character to start at, to read on in a long page.
    start: Option<usize>,
    /// The most characters to return; 20,000 by default.
    max_chars: Option<usize>,
) -> Result<String> {
    let mut request = http::Request::new("GET", url.trim());
    request.headers.push(("accept".into(), "text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.1".into()));
    let response = http::send(&request)?;
    if !(200..300).contains(&response.status) {
        let kind = if response.status == 404 { FailureKind::NotFound } else { FailureKind::Failed };
        return Err(kind.because(format!("{url} answered with status {}", response.status)));
    }
    let text = text_of(&response)?;
    let (start, length) = (start.unwrap_or(0), text.chars().count());
    let end = start.saturating_add(max_chars.unwrap_or(DEFAULT_CHARS).max(1));
    if start >= length {
        return Ok(format!("[The page has {length} characters of text.]"));
    }
    let piece: String = text.chars().skip(start).take(end - start).collect();
    Ok(if end < length {
        format!("{piece}\n[Cut at {end} of {length} characters. Read on with start = {end}.]")
    } else {
        piece
    })
}

skill!(get);

fn text_of(response: &http::Response) -> Result<String> {
    let media_type = response.header("content-type").unwrap_or("text/plain").to_ascii_lowercase();
    if !["text/", "json", "xml", "javascript", "yaml"].iter().any(|textual| media_type.contains(textual)) {
        return Err(FailureKind::Invalid.because(format!("the page is {media_type}, which is not text")));
    }
    let is_html = media_type.contains("html");
    let head = String::from_utf8_lossy(&response.body[..response.body.len().min(1024)]).to_ascii_lowercase();
    let encoding = charset(&media_type).or_else(|| charset(&head).filter(|_| is_html)).unwrap_or(UTF_8);
    let text = encoding.decode(&response.body).0;
    if !is_html {
        return Ok(text.into_owned());
    }
    let rendered =
        html2text::config::plain().raw_mode(true).allow_width_overflow().string_from_read(text.as_bytes(), 10_000);
    rendered.map_err(|error| FailureKind::Failed.because(format!("the page's HTML cannot be read: {error}")))
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(label.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
}
