//! The origins in a plugin's grant.

use std::str::FromStr;

use sandgate_core::{Failure, FailureKind, Result};
use url::{Origin, Url};

/// `https://api.example.com`, `https://*.example.com` or `*`.
#[derive(Clone, Debug, PartialEq)]
pub enum OriginPattern {
    /// Just this origin.
    Exact(Origin),
    /// Any name below this URL's, with its scheme and port.
    Below(Url),
    /// This URL's host, with any scheme and port.
    Host(Url),
    /// Any origin.
    Any,
}

impl OriginPattern {
    /// Whether the URL is within it.
    pub fn matches(&self, url: &Url) -> bool {
        match self {
            Self::Exact(origin) => url.origin() == *origin,
            Self::Below(parent) => {
                let label = url.domain().zip(parent.domain()).and_then(|(name, parent)| name.strip_suffix(parent));
                label.is_some_and(|label| label.ends_with('.'))
                    && url.scheme() == parent.scheme()
                    && url.port_or_known_default() == parent.port_or_known_default()
            }
            Self::Host(own) => own.host() == url.host() || (crate::is_loopback(own) && crate::is_loopback(url)),
            Self::Any => true,
        }
    }
}

impl FromStr for OriginPattern {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        if text == "*" {
            return Ok(Self::Any);
        }
        let plain = text.replacen("://*.", "://", 1);
        let bare =
            |url: &Url| url.path() == "/" && url.query().is_none() && url.username().is_empty() && !plain.contains('*');
        match Url::parse(&plain).ok().filter(|url| matches!(url.scheme(), "http" | "https") && bare(url)) {
            Some(url) if plain == text => Ok(Self::Exact(url.origin())),
            Some(url) => Ok(Self::Below(url)),
            None => Err(FailureKind::Invalid.because(format!(
                "{text:?} is no origin; write a scheme and a host with no path, such as \"https://api.example.com\""
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels_and_the_same_scheme_and_port() {
        for (pattern, url, expected) in [
            ("https://example.com", "https://EXAMPLE.com:443/a", true),
            ("https://example.com", "http://example.com", false),
            ("https://example.com", "https://example.com.evil.test", false),
            ("https://example.com", "https://example.com@evil.test", false),
            ("https://*.example.com", "https://a.b.example.com", true),
            ("https://*.example.com", "https://example.com", false),
            ("https://*.example.com", "https://badexample.com", false),
            ("https://*.example.com", "https://a.example.com:8443", false),
        ] {
            assert_eq!(
                pattern.parse::<OriginPattern>().unwrap().matches(&url.parse().unwrap()),
                expected,
                "{pattern} {url}"
            );
        }
        for wrong in ["example.com", "https://example.com/v1", "ftp://example.com", "https://a*.example.com"] {
            assert!(wrong.parse::<OriginPattern>().is_err(), "{wrong}");
        }
    }
}
