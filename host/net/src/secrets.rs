//! The operator's secrets for one origin: adding them to requests, and taking them out of what comes back.

use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use sandgate_core::{Caller, Failure, FailureKind, Result, Template};
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Origin, Url};

use crate::{
    OriginPattern,
    client::{header_name, secret_value},
    client_for, read_body, refusal, unreachable,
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
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let reply: Value = serde_json::from_slice(&read_body(response, 1 << 20).await?).unwrap_or_default();
        let token = reply["access_token"]
            .as_str()
            .ok_or_else(|| FailureKind::Failed.because("the reply has no access_token"))?;
        let lifetime = Duration::from_secs(reply["expires_in"].as_u64().unwrap_or(300).min(86_400));
        Ok((token.into(), Instant::now() + lifetime.mul_f32(0.9)))
    }
}

/// Takes known secrets out of text. It is a second line of defence: a server that re-encodes one gets past it.
#[derive(Clone, Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    const MARK: &str = "[redacted]";
    /// Shorter values turn up in ordinary text.
    const SHORTEST: usize = 4;

    /// For those of an upstream's headers or variables whose names say that they are secret.
    pub fn for_settings<'a>(settings: impl Iterator<Item = (&'a str, &'a Template)>) -> Self {
        let is_secret = |name: &str| {
            ["auth", "cookie", "cred", "key", "pass", "_pat", "secret", "tok"]
                .iter()
                .any(|word| name.to_lowercase().contains(word))
        };
        let mut redactor = Self::default();
        settings.filter(|(name, _)| is_secret(name)).for_each(|(_, value)| redactor.add(&value.bare()));
        redactor
    }

    /// A copy that also knows the caller's own secrets.
    #[must_use]
    pub fn with_secrets_of(&self, caller: &Caller) -> Self {
        let mut redactor = self.clone();
        caller.secrets.values().for_each(|secret| redactor.add(secret));
        redactor
    }

    /// Adds a secret, in the forms that servers echo: without its scheme, and escaped for a URL or for JSON.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let credential = secret.split_once(' ').map_or(secret, |(_scheme, credential)| credential.trim());
        for plain in [secret, credential].into_iter().filter(|plain| plain.len() >= Self::SHORTEST) {
            let json = Value::from(plain).to_string();
            let form = url::form_urlencoded::byte_serialize(plain.as_bytes()).collect();
            let percent = utf8_percent_encode(plain, NON_ALPHANUMERIC).to_string();
            self.0.extend([plain.into(), json[1..json.len() - 1].into(), plain.replace('/', "\\/"), form, percent]);
        }
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
    }

    /// The text without the secrets.
    pub fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, Self::MARK))
    }

    /// The failure without the secrets.
    pub fn failure(&self, failure: Failure) -> Failure {
        let Failure { kind, message, mut extra } = failure;
        extra.iter_mut().flat_map(|extra| extra.values_mut()).for_each(|detail| self.json(detail));
        Failure { kind, message: self.text(&message), extra }
    }

    /// Takes the secrets out of each text in the value.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            _ => {}
        }
    }

    pub(crate) fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, secret| {
            let (mut clean, mut copied) = (Vec::new(), 0);
            for start in memchr::memmem::find_iter(&bytes, secret) {
                clean.extend([&bytes[copied..start], Self::MARK.as_bytes()].concat());
                copied = start + secret.len();
            }
            if copied == 0 { bytes } else { [&clean, &bytes[copied..]].concat() }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_stripped_with_or_without_its_scheme_and_when_escaped() {
        let mut redactor = Redactor::default();
        redactor.add("Bearer a/b+c=1");
        let echoed = br#"Bearer a/b+c=1, a/b+c=1, ?t=a%2Fb%2Bc%3D1, "a\/b+c=1""#;
        assert_eq!(redactor.bytes(echoed.to_vec()), br#"[redacted], [redacted], ?t=[redacted], "[redacted]""#);
    }
}
