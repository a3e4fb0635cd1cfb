//! The parts of a request, each refused as a [`Problem`].

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{StatusCode, request::Parts},
};
use sandgate_core::{Failure, FailureKind};
use serde::de::DeserializeOwned;

use super::Problem;

/// A request's whole body.
pub(super) struct Body(pub(super) Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Bytes::from_request(request, state).await.map(Self).map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, FailureKind::OverLimit.because("the body is over the limit of 16 MiB"))
            }
            _ if has_stalled(&rejection) => Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                FailureKind::Timeout.because("the body stopped coming (connections.idle)"),
            ),
            _ => FailureKind::Invalid.because(rejection.body_text()).into(),
        })
    }
}

impl Body {
    /// The body as JSON, whatever its `Content-Type`. An empty one is an empty object.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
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

fn has_stalled(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|cause| cause.is::<tower_http::timeout::TimeoutError>())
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
