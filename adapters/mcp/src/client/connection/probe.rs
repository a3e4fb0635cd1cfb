//! Whether a server still answers, and still knows our session.

use std::{sync::atomic::Ordering, time::Duration};

use sandgate_core::{Failure, FailureKind, Object, Result};
use serde_json::json;
use tokio::time::Instant;

use super::{Connection, EXPIRED, SETUP, TURNED_AWAY};
use crate::content::{is_unknown_method, rpc_error};

/// After this long, a server that ignores pings is asked for its tools.
const PING: Duration = Duration::from_secs(1);

/// A connection that has had no call and answered nothing for this long makes way for a new one.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

impl Connection {
    /// Any answer in MCP will do, even an error.
    pub(crate) async fn probe(&self) -> Result<()> {
        if self.tap.flights.any_open() {
            *self.silent_since.lock() = None;
        }
        if self.silent_since.lock().get_or_insert_with(Instant::now).elapsed() > LONGEST_SILENCE {
            self.retired.store(true, Ordering::Relaxed);
            return Err(FailureKind::Timeout.because(format!("it has not answered for {LONGEST_SILENCE:?}")));
        }
        let listing = async {
            tokio::time::sleep(PING).await;
            self.plain_request("tools/list", json!({})).await
        };
        let answer = tokio::select! {
            answer = self.plain_request(if self.is_stateless { "server/discover" } else { "ping" }, json!({})) => answer,
            answer = listing => answer,
        };
        match answer {
            Err(failure) if failure.detail(EXPIRED).is_some() || rpc_error(&failure).is_none() => Err(failure),
            _ => {
                *self.silent_since.lock() = None;
                Ok(())
            }
        }
    }

    /// Servers say in many ways that they have lost a session. One that has refuses a ping likewise.
    pub(super) async fn with_session_checked(&self, failure: Failure) -> Failure {
        if self.is_stateless || !may_be_about_session(&failure) {
            return failure;
        }
        let Ok(Err(again)) = tokio::time::timeout(SETUP, self.by_service("ping", json!({}), Object::new(), None)).await
        else {
            return failure;
        };
        let is_lost = again.detail(EXPIRED).is_some() || may_be_about_session(&again);
        // In other words than the ping's, an error may have ended a request that had begun.
        if is_lost && (failure.detail(TURNED_AWAY).is_some() || failure.message == again.message) {
            return self.heed(
                FailureKind::Unavailable.because(format!("it has lost its session: {failure}")).with(EXPIRED, true),
            );
        }
        self.retired.fetch_or(is_lost, Ordering::Relaxed);
        failure
    }
}

fn may_be_about_session(failure: &Failure) -> bool {
    let said = failure.message.to_lowercase();
    let names_it = rpc_error(failure).is_some() && (said.contains("session") || said.contains("initializ"));
    !is_unknown_method(failure) && (names_it || failure.detail(TURNED_AWAY).is_some())
}
