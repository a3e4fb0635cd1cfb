//! Tokens of one issuer, checked against its published keys.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use parking_lot::Mutex;
use sandgate_core::{FailureKind, Result};
use sandgate_net::{client_for, fetch, read_body, secure_url, shown};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::config::settings;

const FRESH_FOR: Duration = Duration::from_secs(600);

/// Anyone can send a token that names an unknown key, so the keys are not fetched more often than this.
const REFETCH_AFTER: Duration = Duration::from_secs(2);

const MAX_ROLES: usize = 256;

pub(crate) struct Issuer {
    pub(crate) settings: settings::Jwt,
    keys: Mutex<Option<(Keys, Instant)>>,
    /// Held while the keys are fetched. It has the time of the last try.
    fetched: tokio::sync::Mutex<Option<Instant>>,
}

type Keys = Arc<[(Option<String>, DecodingKey)]>;

impl Issuer {
    pub(super) fn new(settings: settings::Jwt) -> Result<Self> {
        if settings.issuer.is_empty() || settings.audience.is_empty() {
            return Err(FailureKind::Invalid.because("it needs an `issuer` and an `audience`"));
        }
        secure(settings.jwks_url.as_ref().unwrap_or(&settings.issuer))?;
        Ok(Self { settings, keys: Mutex::default(), fetched: Default::default() })
    }

    /// The token's subject and roles.
    pub(super) async fn verify(&self, token: &str) -> Result<(String, Vec<String>)> {
        let refuse = |reason: &str| FailureKind::Denied.because(format!("that token is not valid: {reason}"));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("it is no signed JWT"))?;
        // With these, whoever has the public key could sign.
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refuse("it must be signed with a private key"));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        let keys = self.keys_for(header.kid.as_deref()).await?;
        let mut fault = "the issuer has no key that signed it";
        for (_, key) in keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid) {
            match jsonwebtoken::decode::<Value>(token, key, &validation).as_ref().map_err(|error| error.kind()) {
                Ok(token) => return self.read(&token.claims).ok_or_else(|| refuse("it has no `sub`")),
                Err(ErrorKind::ExpiredSignature) => fault = "it has expired",
                Err(ErrorKind::ImmatureSignature) => fault = "its time has not yet come",
                Err(ErrorKind::InvalidIssuer) => fault = "it is from another issuer",
                Err(ErrorKind::InvalidAudience) => fault = "it is for another audience",
                Err(ErrorKind::MissingRequiredClaim(_)) => fault = "it must have `exp`, `iss`, `aud` and `sub`",
                Err(_) => {}
            }
        }
        Err(refuse(fault))
    }

    fn read(&self, claims: &Value) -> Option<(String, Vec<String>)> {
        // A claim's own name may have dots, as one that is a URL does.
        let path = &self.settings.roles_claim;
        let roles: Vec<_> =
            match claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |inner, key| &inner[key])) {
                Value::String(roles) => roles.split_whitespace().collect(),
                roles => roles.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
            };
        let subject = claims["sub"].as_str().filter(|subject| !subject.is_empty())?;
        Some((subject.into(), roles.into_iter().take(MAX_ROLES).map(Into::into).collect()))
    }

    /// Keys that are out of date still serve while the issuer is down.
    async fn keys_for(&self, id: Option<&str>) -> Result<Keys> {
        let known = || self.keys.lock().clone();
        let has_it =
            |(keys, _): &(Keys, Instant)| id.is_none_or(|id| keys.iter().any(|(own, _)| own.as_deref() == Some(id)));
        let mut fetched = match known().filter(has_it) {
            Some((keys, at)) if at.elapsed() < FRESH_FOR => return Ok(keys),
            // One request renews them, and the others do not wait for it.
            Some((keys, _)) => match self.fetched.try_lock() {
                Ok(fetched) => fetched,
                Err(_) => return Ok(keys),
            },
            None => self.fetched.lock().await,
        };
        if fetched.is_none_or(|at| at.elapsed() >= REFETCH_AFTER) {
            // Also before, since a client that hangs up ends this half way.
            *fetched = Some(Instant::now());
            match self.fetch().await {
                Ok(keys) => *self.keys.lock() = Some((keys, Instant::now())),
                Err(failure) => tracing::warn!("the keys of the JWT issuer cannot be fetched: {failure}"),
            }
            *fetched = Some(Instant::now());
        }
        let unknown = || FailureKind::Unavailable.because("the token's issuer cannot be reached; try again shortly");
        known().map(|(keys, _)| keys).ok_or_else(unknown)
    }

    async fn fetch(&self) -> Result<Keys> {
        let set = get(&self.keys_url().await?).await?;
        // One key of a kind that we do not know must not take the others with it.
        let keys =
            set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc" && key["kty"] != "oct");
        let keys = keys.filter_map(|key| Jwk::deserialize(key).ok());
        Ok(keys.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))).collect())
    }

    async fn keys_url(&self) -> Result<Url> {
        if let Some(url) = &self.settings.jwks_url {
            return secure(url);
        }
        let issuer = secure(&self.settings.issuer)?;
        let path = issuer.path().trim_end_matches('/');
        let mut failure = FailureKind::NotFound.because("its metadata has no `jwks_uri`; set `jwt.jwks_url`");
        for place in [
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/oauth-authorization-server{path}"),
        ] {
            match get(&issuer.join(&place).map_err(|error| FailureKind::Invalid.because(error))?).await {
                Ok(metadata) => {
                    if let Some(url) = metadata["jwks_uri"].as_str() {
                        return secure(url);
                    }
                }
                Err(refused) => failure = refused,
            }
        }
        Err(failure)
    }
}

/// Whoever could change the keys on their way could be any caller.
fn secure(url: &str) -> Result<Url> {
    secure_url(url).ok_or_else(|| {
        FailureKind::Invalid.because("its keys must come from an https:// URL, as `issuer` or `jwks_url`")
    })
}

async fn get(url: &Url) -> Result<Value> {
    let response = fetch(url, client_for(url)?.get(url.clone()).timeout(Duration::from_secs(5))).await?;
    let not_json = |_| FailureKind::Failed.because(format!("{} did not answer in JSON", shown(url)));
    serde_json::from_slice(&read_body(response, 1 << 20).await?).map_err(not_json)
}
