//! A stream lasts only as long as the credentials that opened it.

use std::time::Duration;

use axum::{
    body::Body,
    http::{Method, StatusCode, request::Parts},
};
use futures::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use sandgate_core::Caller;

use super::{App, credentials::Credentials, guard::header};

/// How often the token of a stream that only listens is looked at, since it may have expired.
const RECHECK: Duration = Duration::from_secs(5);

/// What a request was admitted with, and as whom.
pub(super) struct Admission {
    credentials: Credentials,
    name: Option<String>,
    admin: bool,
    revision: Option<u64>,
    /// A stream that carries a call's result outlasts its token, since ending it would lose that result.
    ends_with_token: bool,
}

impl Admission {
    pub(super) fn new(credentials: Credentials, caller: &Caller, head: &Parts) -> Self {
        let only_listens = (head.method == Method::GET && head.uri.path() != "/mcp/sse")
            || header(&head.headers, "mcp-method") == Some("subscriptions/listen");
        let ends_with_token = only_listens && credentials.has_key();
        Self { credentials, name: caller.name.clone(), admin: caller.admin, revision: caller.revision, ends_with_token }
    }

    /// The body, which ends when the request would no longer be admitted.
    pub(super) fn bound(self, app: App, body: Body) -> Body {
        Body::new(StreamBody::new(BodyStream::new(body).take_until(self.revoked(app))))
    }

    async fn revoked(self, app: App) {
        let mut changes = app.gateway.gate.changes();
        if self.revision.is_some_and(|revision| revision != app.gateway.gate.callers().revision) {
            changes.mark_changed();
        }
        loop {
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(RECHECK), if self.ends_with_token => {}
            }
            // Boxed, so that each open stream does not hold the room for it.
            match Box::pin(self.credentials.identify(&app)).await {
                Ok(now) if now.name != self.name || (self.admin && !now.admin) => return,
                // Not being able to tell, as when the issuer is down, revokes nothing.
                Err(problem) if problem.status != StatusCode::SERVICE_UNAVAILABLE => return,
                _ => {}
            }
        }
    }
}
