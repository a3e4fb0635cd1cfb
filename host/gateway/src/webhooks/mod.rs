//! Posting to webhooks: peers' push notifications, and the operator's word of a held call.

mod approvals;

use async_trait::async_trait;
use sandgate_core::{Failure, FailureKind, Hook, Result, Task, WebhookSender};
use sandgate_net::{GuestWeb, refusal_of};
use url::Url;

pub(crate) use self::approvals::{ApprovalWebhook, signing_key};

/// For the addresses that peers give.
pub(crate) struct Webhooks(pub(crate) GuestWeb);

#[async_trait]
impl WebhookSender for Webhooks {
    async fn admit(&self, url: &str) -> Result<()> {
        let checked = self.0.check(&parse(url)?).await;
        checked.map_err(|failure| FailureKind::Invalid.because(format!("that webhook is refused: {failure}")))
    }

    async fn deliver(&self, hook: &Hook, task: &Task) -> Result<()> {
        let url = parse(&hook.url)?;
        let response = self.0.send(sandgate_a2a::push_request(hook, task)?).await;
        let response = response.map_err(|failure| without_path(&url, failure))?;
        let status =
            reqwest::StatusCode::from_u16(response.status).map_err(|error| FailureKind::Failed.because(error))?;
        if status.is_success() {
            return Ok(());
        }
        let headers =
            response.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
        // Its reply may have the peer's secret.
        Err(without_path(&url, refusal_of(&url, status, &headers.collect(), &[])))
    }
}

/// Chat services put the secret in the path, and a failure goes to the log.
fn without_path(url: &Url, failure: Failure) -> Failure {
    let mut redactor = sandgate_net::Redactor::default();
    redactor.add(url.path().trim_end_matches('/'));
    redactor.failure(failure)
}

fn parse(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|_| FailureKind::Invalid.because("a webhook's `url` must start with http:// or https://"))
}
