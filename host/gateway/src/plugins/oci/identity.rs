//! Docker's identity token, which is a refresh token for the registry's token service.

use reqwest::header::WWW_AUTHENTICATE;
use sandgate_core::{FailureKind, Result};
use sandgate_net::{client_for, fetch, is_loopback, read_body, unreachable, web_url};
use serde_json::Value;
use url::{Url, form_urlencoded};

const MAX_REPLY: usize = 1 << 20;

/// A bearer token for this scope. None if the registry has no token service.
pub(super) async fn access_token(registry: &Url, identity_token: &str, scope: &str) -> Result<Option<String>> {
    let asking = client_for(registry)?.get(format!("{registry}v2/")).send();
    let response = asking.await.map_err(|error| unreachable(registry, &error))?;
    let header = response.headers().get(WWW_AUTHENTICATE).and_then(|header| header.to_str().ok());
    let challenges = http_auth::parse_challenges(header.unwrap_or_default()).unwrap_or_default();
    let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(None);
    };
    let parameter =
        |wanted| bearer.params.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_unescaped());
    let is_safe = |realm: &Url| realm.scheme() == "https" || (is_loopback(realm) && is_loopback(registry));
    let realm = parameter("realm").and_then(|realm| web_url(&realm)).filter(is_safe);
    let realm = realm.ok_or_else(|| FailureKind::Denied.because("the registry names no token service over HTTPS"))?;
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", identity_token)])
        .extend_pairs([
            ("service", &*parameter("service").unwrap_or_default()),
            ("scope", scope),
            ("client_id", "sandgate"),
        ])
        .finish();
    let request = client_for(&realm)?.post(realm.clone()).header("content-type", "application/x-www-form-urlencoded");
    // What the service says of a token that it refuses may quote it.
    let refused =
        || FailureKind::Denied.because("the registry refuses Docker's identity token; run `docker login` again");
    let response = fetch(&realm, request.body(form)).await;
    let response = response.map_err(|failure| if failure.detail("status").is_some() { refused() } else { failure })?;
    let reply: Value = serde_json::from_slice(&read_body(response, MAX_REPLY).await?).unwrap_or_default();
    reply["access_token"].as_str().or(reply["token"].as_str()).map(|token| Some(token.into())).ok_or_else(refused)
}
