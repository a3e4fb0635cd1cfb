//! Tokens of one issuer, checked against its published keys.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use parking_lot::Mutex;
use sandgate_core::{FailureKind, Result, SignIn, abridge};
use sandgate_net::{client_for, fetch, read_body, secure_url, shown};
use sandgate_oauth::ConsoleSignIn;
use serde::Deserialize;
use serde_json::{Value, json};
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
    /// The last try to fetch its metadata for a sign-in.
    metadata: tokio::sync::Mutex<Option<(Result<Value>, Instant)>>,
    pub(crate) console: ConsoleSignIn,
}

/// What a valid token says.
pub(super) struct Verified {
    pub(super) subject: String,
    pub(super) roles: Vec<String>,
    pub(super) sign_in: SignIn,
    pub(super) expires: DateTime<Utc>,
}

type Keys = Arc<[(Option<String>, DecodingKey)]>;

impl Issuer {
    pub(super) fn new(settings: settings::Jwt) -> Result<Self> {
        let is_scope = |scope: &String| {
            !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        if let Some(scope) = settings.scopes.iter().find(|scope| !is_scope(scope)) {
            return Err(FailureKind::Invalid.because(format!("{scope:?} is no scope; list each in `scopes` by itself")));
        }
        secure(settings.jwks_url.as_ref().unwrap_or(&settings.issuer))?;
        Ok(Self {
            settings,
            keys: Mutex::default(),
            fetched: Default::default(),
            metadata: Default::default(),
            console: Default::default(),
        })
    }

    /// The token may be for one of `resources`, or for an audience in the config.
    pub(super) async fn verify(&self, token: &str, mut resources: Vec<String>) -> Result<Verified> {
        resources.extend(self.settings.audience.given().into_iter().map(Into::into));
        let refuse = |reason: &str| FailureKind::Denied.because(format!("that token is not valid: {reason}"));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("it is no signed JWT"))?;
        // With these, whoever has the public key could sign.
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refuse("it must be signed with a private key"));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&resources);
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
                Err(ErrorKind::InvalidAudience) => {
                    fault = "it is for another audience than `jwt.audience` or `public_url`"
                }
                Err(ErrorKind::MissingRequiredClaim(_)) => fault = "it must have `exp`, `iss`, `aud` and `sub`",
                Err(_) => {}
            }
        }
        Err(refuse(fault))
    }

    fn read(&self, claims: &Value) -> Option<Verified> {
        // A claim's own name may have dots, as one that is a URL does.
        let path = &self.settings.roles_claim;
        let roles: Vec<_> =
            match claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |inner, key| &inner[key])) {
                Value::String(roles) => roles.split_whitespace().collect(),
                roles => roles.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
            };
        let subject = claims["sub"].as_str().filter(|subject| !subject.is_empty())?;
        let grant = json!(
            ["azp", "client_id", "appid", "cid", "scope", "scp", "aud", "act", "org_id", "tid"]
                .map(|claim| &claims[claim])
        )
        .to_string();
        let display_name = ["email", "preferred_username", "name"].iter().find_map(|claim| claims[claim].as_str());
        let sign_in = SignIn {
            grant: hex::encode(&super::digest(&grant)[..8]),
            display_name: display_name.map(|name| abridge(&name.replace(char::is_control, " "), 100)),
        };
        let expires = claims["exp"].as_f64().and_then(|exp| DateTime::from_timestamp_secs(exp as i64));
        let roles = roles.into_iter().take(MAX_ROLES).map(Into::into).collect();
        Some(Verified { subject: subject.into(), roles, sign_in, expires: expires.unwrap_or(DateTime::<Utc>::MAX_UTC) })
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
        let metadata = self.fetch_metadata("jwks_uri").await;
        secure(metadata.map_err(|failure| FailureKind::Unavailable.because(format!("{failure}; set `jwt.jwks_url`")))?["jwks_uri"].as_str().unwrap_or_default())
    }

    /// Its metadata, for a sign-in. Anyone can start one, so they are not fetched for each.
    pub(crate) async fn metadata(&self) -> Result<Value> {
        let mut known = self.metadata.lock().await;
        known.take_if(|(fetched, at)| at.elapsed() > if fetched.is_ok() { FRESH_FOR } else { REFETCH_AFTER });
        let fetched = match known.take() {
            Some(fetched) => fetched,
            None => (self.fetch_metadata("authorization_endpoint").await, Instant::now()),
        };
        known.insert(fetched).0.clone().map_err(|failure| FailureKind::Unavailable.because(failure).about("the issuer"))
    }

    /// The first of its two documents that has this key.
    async fn fetch_metadata(&self, key: &str) -> Result<Value> {
        let issuer = secure(&self.settings.issuer)?;
        let path = issuer.path().trim_end_matches('/');
        let mut failure = FailureKind::NotFound.because(format!("its metadata has no `{key}`"));
        for place in [
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/oauth-authorization-server{path}"),
        ] {
            match get(&issuer.join(&place).map_err(|error| FailureKind::Invalid.because(error))?).await {
                Ok(metadata) if metadata[key].is_string() => return Ok(metadata),
                Ok(_) => {}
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
