//! Requests to a token endpoint.

use std::time::Duration;

use base64::prelude::*;
use chrono::{DateTime, TimeDelta, Utc};
use sandgate_core::{FailureKind, HttpRequest, HttpResponse, Result, abridge};
use sandgate_net::{GuestWeb, Redactor, shown};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::Settings;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

/// A token is replaced this long before it expires, or halfway through a shorter life.
const MARGIN: TimeDelta = TimeDelta::seconds(30);

/// How long a token that does not say is used, where another is to be had for the asking.
const USUAL_LIFETIME: TimeDelta = TimeDelta::minutes(5);

/// The fields of a request that a server's error must not show.
const SECRETS: [&str; 5] = ["code", "code_verifier", "refresh_token", "subject_token", "token"];

type Form<'a> = Vec<(&'a str, &'a str)>;

/// The gateway, as one authorization server knows it. This form is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Client {
    pub(crate) token_url: Url,
    pub(crate) revocation_url: Option<Url>,
    /// False if a public service has named the server.
    pub(crate) may_be_private: bool,
    pub(crate) authentication: Authentication,
    pub(crate) id: String,
    /// The one that registering gave. The operator's stays in the config.
    pub(crate) secret: Option<String>,
    /// RFC 8707
    pub(crate) resource: Option<String>,
}

/// Where a server takes a client's secret.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Authentication {
    Basic,
    Body,
    /// Servers must take Basic, but some do not decode it, and some take only the body.
    Unknown,
}

/// What a token endpoint gives. This form is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub(crate) access: String,
    pub(crate) refresh: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) received: DateTime<Utc>,
    pub(crate) expires: Option<DateTime<Utc>>,
}

impl Client {
    /// The one at an endpoint that the operator wrote.
    pub(crate) fn at(token_url: Url, settings: &Settings) -> Self {
        let (id, authentication) = (settings.client_id.clone().unwrap_or_default(), Authentication::Unknown);
        Self { token_url, revocation_url: None, may_be_private: true, authentication, id, secret: None, resource: None }
    }

    /// Asks for tokens. It fails as `denied` if the grant itself is refused, and otherwise as `unavailable`.
    pub(crate) async fn request(&self, settings: &Settings, mut form: Form<'_>) -> Result<Tokens> {
        form.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        let mut redactor = Redactor::default();
        let secrets = form.iter().filter(|(name, _)| SECRETS.contains(name)).map(|(_, value)| *value);
        secrets.chain(self.secret(settings)).for_each(|secret| redactor.add(secret));

        let refusal = |kind: FailureKind, reason: &str| {
            kind.because(format!("no OAuth token: {}", abridge(&redactor.text(reason), 400)))
        };
        let response = self.post(settings, &self.token_url, &form).await;
        let response = response.map_err(|failure| refusal(FailureKind::Unavailable, &failure.message))?;
        let reply = json_of(&response);
        if let Some(tokens) = Tokens::read(&reply, Utc::now()).filter(|_| response.status < 300) {
            // For a login, some servers mean "never" by this. Where another is to be had for the asking, it is used once.
            let is_single_use = reply["expires_in"] == 0 && form.contains(&("grant_type", "client_credentials"));
            return Ok(Tokens { expires: tokens.expires.or(is_single_use.then_some(tokens.received)), ..tokens });
        }
        let said: Vec<_> = ["error", "error_description"].iter().filter_map(|key| reply[key].as_str()).collect();
        let said = if said.is_empty() { "it gave no access_token".into() } else { said.join(": ") };
        let is_final = match reply["error"].as_str().unwrap_or_default() {
            // A client that we registered has been dropped, or the operator has named another.
            "invalid_client" | "unauthorized_client" => settings.client_id.as_ref() != Some(&self.id),
            // RFC 8693 has this for a caller's token that is no good.
            "invalid_request" => form.iter().any(|(name, _)| *name == "subject_token"),
            _ => refuses_grant(&reply),
        };
        let kind = if is_final { FailureKind::Denied } else { FailureKind::Unavailable };
        Err(refusal(kind, &format!("{} answered {}: {said}", shown(&self.token_url), response.status)))
    }

    /// RFC 7009, if the server has it.
    pub(crate) async fn revoke(&self, settings: &Settings, token: &str) -> Result<()> {
        let Some(url) = &self.revocation_url else { return Ok(()) };
        self.post(settings, url, &vec![("token", token)]).await.map(drop)
    }

    fn secret<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        let configured = settings.client_secret.as_deref().filter(|_| settings.client_id.as_ref() == Some(&self.id));
        configured.or(self.secret.as_deref())
    }

    async fn post(&self, settings: &Settings, url: &Url, form: &Form<'_>) -> Result<HttpResponse> {
        let send = async |login: Option<String>, more: &[(&str, &str)]| {
            let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).extend_pairs(more).finish();
            let basic = login.map(|login| ("authorization", format!("Basic {}", BASE64_STANDARD.encode(login))));
            let usual = [("content-type", "application/x-www-form-urlencoded"), ("accept", "application/json")];
            let headers = usual.map(|(name, value)| (name, value.to_owned())).into_iter().chain(basic);
            let headers = headers.map(|(name, value)| (name.into(), value)).collect();
            let request = HttpRequest {
                method: "POST".into(),
                url: url.to_string(),
                headers,
                body: body.into(),
                timeout: Some(TIMEOUT),
            };
            GuestWeb::for_issuer(self.may_be_private).send(request).await
        };
        let (id, Some(secret)) = (self.id.as_str(), self.secret(settings)) else {
            return send(None, &[("client_id", &self.id)]).await;
        };
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let in_body = [("client_id", id), ("client_secret", secret)];
        match self.authentication {
            Authentication::Basic => send(Some(format!("{}:{}", encoded(id), encoded(secret))), &[]).await,
            Authentication::Body => send(None, &in_body).await,
            Authentication::Unknown => {
                let first = send(Some(format!("{id}:{secret}")), &[]).await?;
                let reply = json_of(&first);
                if refuses_grant(&reply) || !(matches!(first.status, 400 | 401) || reply["error"].is_string()) {
                    return Ok(first);
                }
                let second = send(None, &in_body).await?;
                // Then it takes only Basic, and its first answer has the real cause.
                Ok(if json_of(&second)["error"] == "invalid_client" { first } else { second })
            }
        }
    }
}

fn json_of(response: &HttpResponse) -> Value {
    serde_json::from_slice(&response.body).unwrap_or_default()
}

/// GitHub has a word of its own for it.
fn refuses_grant(reply: &Value) -> bool {
    matches!(reply["error"].as_str(), Some("invalid_grant" | "bad_refresh_token"))
}

impl Tokens {
    pub(crate) fn read(reply: &Value, received: DateTime<Utc>) -> Option<Self> {
        let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty());
        let seconds = reply["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let lifetime =
            seconds.filter(|seconds| *seconds > 0.0).and_then(|seconds| TimeDelta::try_seconds(seconds as i64));
        Some(Self {
            access: text("access_token")?.into(),
            refresh: text("refresh_token").map(Into::into),
            scopes: text("scope").unwrap_or_default().split_whitespace().map(Into::into).collect(),
            received,
            expires: lifetime.and_then(|lifetime| received.checked_add_signed(lifetime)),
        })
    }

    /// The same, where no refresh token is needed to replace them.
    pub(crate) fn short_lived(self) -> Self {
        Self { expires: self.expires.or(Some(self.received + USUAL_LIFETIME)), ..self }
    }

    /// Whether it is time to replace them.
    pub(crate) fn are_due(&self) -> bool {
        self.expires.is_some_and(|end| end - Utc::now() <= MARGIN.min((end - self.received) / 2))
    }

    pub(crate) fn have_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Utc::now())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tokens_are_due_shortly_before_they_expire_however_the_lifetime_is_written() {
        let state = |lifetime: Value, age| {
            let reply = json!({"access_token": "a", "expires_in": lifetime});
            let tokens = Tokens::read(&reply, Utc::now() - TimeDelta::seconds(age)).unwrap();
            (tokens.are_due(), tokens.have_expired())
        };
        assert_eq!(
            [3000, 3580, 3601].map(|age| state(json!("3600"), age)),
            [(false, false), (true, false), (true, true)]
        );
        assert_eq!([0, 25].map(|age| state(json!(40), age)), [(false, false), (true, false)]);
        assert_eq!([json!(null), json!(0), json!(1e300)].map(|lifetime| state(lifetime, 9999)), [(false, false); 3]);
    }
}
