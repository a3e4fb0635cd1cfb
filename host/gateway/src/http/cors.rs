//! Web pages of the origins that the operator has named.

use std::time::Duration;

use axum::http::{HeaderName, header};
use sandgate_core::Result;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use url::Url;

use crate::Config;

/// Refuses one that no browser would send.
pub(crate) fn check_origins(config: &Config) -> Result<()> {
    let wrong = config.settings.cors.origins.iter().find(|text| as_sent(text).is_none());
    wrong.map_or(Ok(()), |text| {
        let reason = format!("{text:?} is no origin; write a scheme and a host with no * and no path, such as \"https://app.example.com\"");
        Err(config.fault("cors.origins", reason))
    })
}

pub(super) fn admits(config: &Config, origin: &str) -> bool {
    config.settings.cors.origins.iter().any(|text| as_sent(text).is_some_and(|named| named == origin))
}

/// An origin as its `Origin` header. An app's or an extension's has a scheme of its own.
fn as_sent(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| url.has_host() && url.username().is_empty() && !text.contains('*'))?;
    matches!(&url[url::Position::BeforePath..], "" | "/").then(|| url[..url::Position::BeforePath].into())
}

/// For a request whose origin is admitted. The page sends a key of its own, and never gets the browser's cookies.
pub(super) fn layer() -> CorsLayer {
    let own = ["mcp-session-id", "mcp-protocol-version", "a2a-version", "x-should-retry"].map(HeaderName::from_static);
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .allow_private_network(true)
        .expose_headers(
            [&own[..], &[header::WWW_AUTHENTICATE, header::RETRY_AFTER, header::LOCATION, header::ETAG]].concat(),
        )
        .max_age(Duration::from_secs(600))
}
