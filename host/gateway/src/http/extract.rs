//! The parts of a request, each refused as a [`Problem`].

use axum::{
    body::{Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{StatusCode, request::Parts},
};
use http_body_util::BodyExt;
use sandgate_core::{Failure, FailureKind};
use serde::de::DeserializeOwned;

use super::{App, MAX_BODY, Problem, budget::Charge};

/// A request's head, and its whole body.
pub(super) struct Whole(pub(super) Parts, pub(super) Bytes);

impl FromRequest<App> for Whole {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let stalled = |_| {
            let failure = FailureKind::Timeout.because("the body stopped coming (connections.idle)");
            Problem::new(StatusCode::REQUEST_TIMEOUT, failure)
        };
        // The budget's refusal comes this way too.
        let unreadable = |error: axum::Error| match Failure::behind(&error) {
            Some(refusal) => refusal.clone(),
            None => FailureKind::Invalid.because(format!("the body could not be read: {error}")),
        };
        let ((head, mut body), mut chunks, mut size) = (request.into_parts(), Vec::new(), 0);
        while !body.is_end_stream() {
            let frame = match tokio::time::timeout(app.idle, body.frame()).await {
                Err(_) if head.extensions.get().is_some_and(Charge::is_queued) => continue,
                next => next.map_err(stalled)?,
            };
            let Some(frame) = frame else { break };
            let chunk = frame.map_err(unreadable)?.into_data().unwrap_or_default();
            size += chunk.len();
            if size > MAX_BODY {
                let failure = FailureKind::OverLimit.because("the body is over the limit of 16 MiB");
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, failure));
            }
            chunks.extend(Some(chunk).filter(|chunk| !chunk.is_empty()));
        }
        let body = if chunks.len() == 1 { chunks.remove(0) } else { std::mem::take(&mut chunks).concat().into() };
        if let Some(charge) = head.extensions.get::<Charge>() {
            Box::pin(charge.before_parsing(&app.budget, &body)).await?;
        }
        Ok(Self(head, body))
    }
}

/// The body alone.
pub(super) struct Body(Bytes);

impl FromRequest<App> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        Whole::from_request(request, app).await.map(|Whole(_, body)| Self(body))
    }
}

impl Body {
    /// The body as JSON, whatever its `Content-Type`. An empty one is an empty object.
    pub(super) fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        let json = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0).trim_ascii();
        if json.starts_with(b"[") {
            return Err(FailureKind::Invalid.because("the body must be a JSON object"));
        }
        let parsed = serde_json::from_slice(if json.is_empty() { b"{}" } else { json });
        parsed.map_err(|error| {
            FailureKind::Invalid.because(format!("the body is not the JSON that this route takes: {error}"))
        })
    }
}

/// The one name in a request's path.
pub(super) struct Named(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Problem> {
        let name = Path::from_request_parts(head, state).await.map(|Path(name)| Self(name));
        name.map_err(|_| FailureKind::NotFound.because("the name in the path is no text, so nothing has it").into())
    }
}

/// A request's query. An empty value is none.
pub(super) struct Parameters(std::collections::HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self(url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()))
    }
}

impl Parameters {
    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key).filter(|value| !value.is_empty())
    }

    /// False if it is left out.
    pub(super) fn flag(&mut self, key: &str) -> Result<bool, Failure> {
        Ok(self.read(key, "true or false", |flag| flag.parse().ok())?.unwrap_or_default())
    }

    /// Whether the key is there, even with no value.
    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// `wanted` says what `parse` takes.
    pub(super) fn read<T>(
        &mut self,
        key: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let wrong = || FailureKind::Invalid.because(format!("`{key}` must be {wanted}"));
        self.take(key).map(|text| parse(&text).ok_or_else(wrong)).transpose()
    }
}
