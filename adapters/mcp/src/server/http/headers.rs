//! The headers of Streamable HTTP.

use http::{HeaderMap, header};
use rmcp::model::ProtocolVersion;

pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const METHOD: &str = "mcp-method";
const VERSION: &str = "mcp-protocol-version";

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";

/// A header that comes once.
pub(super) fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// The revision that they name, if they do. It fails for one that is not known.
pub(super) fn version(headers: &HeaderMap) -> Result<Option<&'static ProtocolVersion>, ()> {
    if !headers.contains_key(VERSION) {
        return Ok(None);
    }
    let named = only(headers, VERSION);
    ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| Some(known.as_str()) == named).map(Some).ok_or(())
}

/// Whether they are those of a request that cannot open a session.
pub(super) fn is_stateless_request(headers: &HeaderMap) -> bool {
    version(headers).is_ok_and(|version| version.is_some_and(|version| !version.has_initialize()))
        && headers.contains_key(METHOD)
        && only(headers, METHOD) != Some("initialize")
}

/// Whether they name one session, and no revision without sessions.
pub(super) fn suit_a_session(headers: &HeaderMap) -> bool {
    only(headers, SESSION).is_some()
        && version(headers).is_ok_and(|version| version.is_none_or(ProtocolVersion::has_initialize))
}

/// Whether the body is JSON, and the reply may be that or events.
pub(super) fn suit_a_post(headers: &HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|own| is_of(own, JSON)) && accept(headers, JSON) && accept(headers, EVENTS)
}

pub(super) fn accept(headers: &HeaderMap, media_type: &str) -> bool {
    let is_refused = |entry: &str| {
        let mut parameters = entry.split(';').filter_map(|parameter| parameter.split_once('='));
        parameters.any(|(name, value)| name.trim().eq_ignore_ascii_case("q") && value.trim().parse() == Ok(0.0))
    };
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|entry| is_of(entry, media_type) && !is_refused(entry))
}

fn is_of(entry: &str, media_type: &str) -> bool {
    entry.split(';').next().is_some_and(|own| own.trim().eq_ignore_ascii_case(media_type))
}
