//! What a request shows to say who sends it, and who that is.

use std::net::IpAddr;

use axum::http::{StatusCode, Uri, request::Parts};
use chrono::{DateTime, Utc};
use sandgate_core::{Caller, FailureKind};
use sandgate_net::is_loopback;
use sandgate_oauth::Subjects;

use super::{
    App, Problem,
    guard::{Addressed, SHORTEST_KEY, header},
    listener::Peer,
    resource,
};
use crate::callers::Operator;

const PROXY_HEADERS: [&str; 4] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];

pub(super) struct Credentials {
    /// The bearer token, then `X-API-Key`, as far as they were sent.
    keys: Vec<String>,
    peer: IpAddr,
    /// A token may be for one path alone.
    uri: Uri,
    /// Whether it was addressed to loopback, and shows no sign of a proxy.
    is_direct: bool,
}

impl Credentials {
    pub(super) fn of(Parts { headers, extensions, uri, .. }: &Parts) -> Self {
        let bearer = header(headers, "authorization").map(|value| match value.split_once(' ') {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
            _ => value,
        });
        Self {
            keys: bearer.into_iter().chain(header(headers, "x-api-key")).map(Into::into).collect(),
            peer: Peer::of(extensions),
            uri: uri.clone(),
            is_direct: extensions.get::<Addressed>().is_some_and(|addressed| is_loopback(&addressed.direct))
                && PROXY_HEADERS.iter().all(|name| !headers.contains_key(*name)),
        }
    }

    pub(super) fn has_key(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Their caller, by the config as it is now.
    pub(super) async fn identify(&self, app: &App) -> Result<Caller, Problem> {
        let callers = app.gateway.gate.callers();
        if callers.uses_keys && self.has_key() {
            return self.key_holder(app).await;
        }
        // A gateway with no callers pays no heed to a key that a client sends to every server.
        if let Some(key) = self.keys.iter().find(|key| Operator::is_secret(key)) {
            let is_operator = app.gateway.gate.operator().is_some_and(|operator| operator.accepts(key));
            let wrong = || {
                unauthorized("that key is not valid, or its sign-in has expired; `sandgate console` prints a new link")
            };
            return is_operator.then(Caller::local).ok_or_else(wrong);
        }
        let is_private = app.is_loopback && !callers.uses_keys;
        if !is_private && !callers.allow_anonymous {
            return Err(unauthorized(
                "this gateway needs a key; send it as `Authorization: Bearer KEY` or `X-API-Key`",
            ));
        }
        Ok(Caller { on_loopback: is_private && self.is_direct, ..callers.anonymous() })
    }

    async fn key_holder(&self, app: &App) -> Result<Caller, Problem> {
        let callers = app.gateway.gate.callers();
        // A signature cannot be guessed, so a valid token does not wait behind wrong keys.
        let resources = || resource::audiences(app, self.uri.path(), self.is_direct);
        let refusal = match callers.with_token(&self.keys[0], resources).await {
            Some(Ok((caller, expires))) => {
                if app.gateway.deployment().exchanges_tokens {
                    // Spawned, so that a client that hangs up cannot leave its tasks waiting.
                    drop(
                        tokio::spawn(keep_for_exchange(app.clone(), caller.clone(), self.keys[0].clone(), expires))
                            .await,
                    );
                }
                return Ok(caller);
            }
            Some(Err(failure)) if failure.kind == FailureKind::Denied => Some(unauthorized(failure)),
            Some(Err(failure)) => Some(failure.into()),
            None => None,
        };
        let is_long_enough = |key: &&String| app.is_loopback || key.chars().count() >= SHORTEST_KEY;
        let look_up =
            || self.keys.iter().filter(is_long_enough).find_map(|key| app.gateway.gate.callers().with_key(key));
        let found = app.guesses.try_key(self.peer, &self.keys, look_up).await?;
        found.ok_or_else(|| match refusal {
            Some(refusal) => refusal,
            None if self.keys.iter().any(|key| is_long_enough(&key)) => unauthorized("that key is not valid"),
            None => unauthorized(format!(
                "that key is not valid: on this listener, one has {SHORTEST_KEY} characters or more"
            )),
        })
    }
}

/// Keeps the caller's token, and lets the tasks go on that have waited for a new one.
async fn keep_for_exchange(app: App, caller: Caller, token: String, expires: DateTime<Utc>) {
    let Some(holder) = Subjects::holder(&caller) else { return };
    let kept = match app.gateway.foundation.subjects.note(&holder, &token, expires).await {
        Ok(true) => app.gateway.runtime.account_connected(caller.id(), |consent| consent.holder == holder).await,
        noted => noted.map(drop),
    };
    kept.unwrap_or_else(|failure| tracing::warn!(caller = caller.id(), "a token was not kept for exchange: {failure}"));
}

pub(super) fn unauthorized(reason: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, FailureKind::Denied.because(reason))
}
