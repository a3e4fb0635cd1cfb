//! The operator's secrets for one origin, which the host adds to a plugin's requests.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use sandgate_core::{FailureKind, Result, TokenSource};
use url::{Origin, Url};

use crate::{
    OriginPattern,
    headers::{header_name, secret_value},
};

/// What the host adds to a plugin's requests to one origin.
pub struct Secrets {
    pub(crate) origin: Origin,
    headers: HeaderMap,
    query: Vec<(String, String)>,
    pub(crate) tokens: Option<Arc<dyn TokenSource>>,
    pub(crate) values: Vec<String>,
}

impl Secrets {
    /// Checks the origin and the headers.
    pub fn new(
        origin: &str,
        headers: Vec<(String, String)>,
        query: Vec<(String, String)>,
        tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Self> {
        let OriginPattern::Exact(origin) = origin.parse()? else {
            return Err(
                FailureKind::Invalid.because(format!("a secret goes to one exact origin, so {origin:?} may have no *"))
            );
        };
        let values = headers.iter().chain(&query).map(|(_, value)| value.clone()).collect();
        let header = |(name, value): &(String, String)| {
            let name = header_name(name)?;
            Ok((name.clone(), secret_value(&name, value)?))
        };
        let headers = headers.iter().map(header).collect::<Result<_>>()?;
        Ok(Self { origin, headers, query, tokens, values })
    }

    /// Adds the secrets, in place of whatever the plugin put under the same names.
    pub(crate) fn attach(&self, url: &mut Url, headers: &mut HeaderMap) {
        headers.extend(self.headers.clone());
        if !self.query.is_empty() {
            // The plugin's own pairs keep their spelling, which a signature may depend on.
            let is_secret = |pair: &str| {
                url::form_urlencoded::parse(pair.as_bytes())
                    .any(|(name, _)| self.query.iter().any(|(secret, _)| *secret == name))
            };
            let own = url
                .query()
                .unwrap_or_default()
                .split('&')
                .filter(|pair| !is_secret(pair))
                .collect::<Vec<_>>()
                .join("&");
            url.set_query(Some(&own));
            url.query_pairs_mut().extend_pairs(&self.query);
        }
    }
}
