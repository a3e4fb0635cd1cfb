//! Posting to webhooks: peers' push notifications, and the operator's word of a held call.

use async_trait::async_trait;
use sandgate_core::{Failure, FailureKind, Hook, Result, Task, Web, WebhookSender};
use sandgate_net::{GuestWeb, client_for, refusal, refusal_of, unreachable};
use serde_json::json;
use url::Url;

pub(crate) struct Webhooks {
    /// For the addresses that peers give.
    pub(crate) guarded: GuestWeb,
    pub(crate) approvers: Option<Url>,
}

#[async_trait]
impl WebhookSender for Webhooks {
    async fn admit(&self, url: &str) -> Result<()> {
        let checked = self.guarded.check(&parse(url)?).await;
        checked.map_err(|failure| FailureKind::Invalid.because(format!("that webhook is refused: {failure}")))
    }

    fn tells_approvers(&self) -> bool {
        self.approvers.is_some()
    }

    async fn deliver(&self, hook: &Hook, task: &Task) -> Result<()> {
        if hook.id == Hook::APPROVERS {
            return self.tell_approvers(task).await;
        }
        let url = parse(&hook.url)?;
        let response = self.guarded.send(sandgate_a2a::push_request(hook, task)?).await;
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

impl Webhooks {
    async fn tell_approvers(&self, task: &Task) -> Result<()> {
        let Some(url) = &self.approvers else { return Ok(()) };
        let task = task.clone().for_approver();
        let body =
            json!({"task": task.id, "caller": task.owner, "waiting": task.control.hold().map(sandgate_a2a::hold_json)});
        let failure = match client_for(url)?.post(url.clone()).json(&body).send().await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => refusal(response).await,
            Err(error) => unreachable(url, &error),
        };
        Err(without_path(url, failure))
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
