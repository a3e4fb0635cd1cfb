//! The operator's secrets for one origin, which the host adds to a plugin's requests.

use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderMap};
use sandgate_core::{FailureKind, Result};
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Origin, Url};

use crate::{
    OriginPattern, Redactor, client_for,
    headers::{header_name, secret_value},
    read_body, successful, unreachable,
};

/// What the host adds to a plugin's requests to one origin.
pub struct Secrets {
    pub(crate) origin: Origin,
    headers: HeaderMap,
    query: Vec<(String, String)>,
    oauth: Option<OAuthClient>,
    token: Mutex<Option<(String, Instant)>>,
    pub(crate) values: Vec<String>,
}

/// OAuth client credentials.
pub struct OAuthClient {
    /// Where tokens come from.
    pub token_url: Url,
    /// The client's id.
    pub id: String,
    /// The client's secret.
    pub secret: String,
    /// The scope to ask for.
    pub scope: Option<String>,
}

impl Secrets {
    /// Checks the origin and the headers.
    pub fn new(
        origin: &str,
        headers: Vec<(String, String)>,
        query: Vec<(String, String)>,
        oauth: Option<OAuthClient>,
    ) -> Result<Self> {
        let OriginPattern::Exact(origin) = origin.parse()? else {
            return Err(
                FailureKind::Invalid.because(format!("a secret goes to one exact origin, so {origin:?} may have no *"))
            );
        };
        let values =
            headers.iter().chain(&query).map(|(_, value)| value).chain(oauth.iter().map(|client| &client.secret));
        let values = values.cloned().collect();
        let header = |(name, value): &(String, String)| {
            let name = header_name(name)?;
            Ok((name.clone(), secret_value(&name, value)?))
        };
        let headers = headers.iter().map(header).collect::<Result<_>>()?;
        Ok(Self { origin, headers, query, oauth, token: Mutex::default(), values })
    }

    /// Adds the secrets, in place of whatever the plugin put under the same names.
    pub(crate) async fn attach(&self, url: &mut Url, headers: &mut HeaderMap, redactor: &mut Redactor) -> Result<()> {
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
        if let Some(client) = &self.oauth {
            let mut cached = self.token.lock().await;
            let (token, expires) = match cached.take().filter(|(_, expires)| Instant::now() < *expires) {
                Some(fresh) => fresh,
                None => client.token().await.map_err(|failure| failure.about("no OAuth token"))?,
            };
            redactor.add(&token);
            headers.insert(AUTHORIZATION, secret_value(&AUTHORIZATION, &format!("Bearer {token}"))?);
            *cached = Some((token, expires));
        }
        Ok(())
    }

    /// Drops a token that the server no longer takes.
    pub(crate) async fn forget_token(&self) {
        *self.token.lock().await = None;
    }
}

impl OAuthClient {
    async fn token(&self) -> Result<(String, Instant)> {
        let url = &self.token_url;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let request = client_for(url)?.post(url.clone()).timeout(Duration::from_secs(30));
        let in_body = [form.as_slice(), &[("client_id", &self.id), ("client_secret", &self.secret)]].concat();
        let second_way = request.try_clone().map(|request| request.form(&in_body));
        let send =
            async |request: reqwest::RequestBuilder| request.send().await.map_err(|error| unreachable(url, &error));
        let mut response = send(request.basic_auth(&self.id, Some(&self.secret)).form(&form)).await?;
        // Servers must take Basic authentication, but some take credentials only in the body.
        if let Some(request) = second_way.filter(|_| matches!(response.status().as_u16(), 400 | 401)) {
            response = send(request).await?;
        }
        let body = read_body(successful(response).await?, 1 << 20).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = reply["access_token"]
            .as_str()
            .ok_or_else(|| FailureKind::Failed.because("the reply has no access_token"))?;
        let lifetime = Duration::from_secs(reply["expires_in"].as_u64().unwrap_or(300).min(86_400));
        Ok((token.into(), Instant::now() + lifetime.mul_f32(0.9)))
    }
}
