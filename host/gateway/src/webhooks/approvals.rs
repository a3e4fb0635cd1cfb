//! The operator's word of a held call, as Standard Webhooks has it. Its `text` is what a chat service shows.

use async_trait::async_trait;
use base64::prelude::*;
use ring::hmac;
use sandgate_core::{ApprovalHook, Ending, FailureKind, HoldEvent, Patterns, Result, Task, abridge};
use sandgate_net::{client_for, fetch};
use sandgate_oauth::Home;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

pub(crate) struct ApprovalWebhook {
    id: String,
    url: Url,
    key: Option<hmac::Key>,
    tools: Patterns,
    home: Home,
}

pub(crate) fn signing_key(secret: &str) -> Result<hmac::Key> {
    let bytes = BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok();
    let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len())).ok_or_else(|| {
        FailureKind::Invalid
            .because("it is 24 to 64 bytes in Base64; make one with `echo whsec_$(openssl rand -base64 32)`")
    })?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

impl ApprovalWebhook {
    /// Only a digest of `settings` is stored, since a URL may hold a secret.
    pub(crate) fn new(settings: &str, url: Url, key: Option<hmac::Key>, tools: Patterns, home: Home) -> Self {
        Self { id: hex::encode(&Sha256::digest(settings)[..8]), url, key, tools, home }
    }

    fn link(&self, task: &Task) -> Option<Url> {
        let id: String = url::form_urlencoded::byte_serialize(task.id.as_bytes()).collect();
        (self.home)()?.join(&format!("ui/#/tasks/{}", id.replace('+', "%20"))).ok()
    }
}

#[async_trait]
impl ApprovalHook for ApprovalWebhook {
    fn id(&self) -> &str {
        &self.id
    }

    async fn post(&self, task: &Task, event: HoldEvent<'_>) -> Result<()> {
        if !self.tools.contains(&event.hold.call.tool) {
            return Ok(());
        }
        let (kind, link) = (event.ending.map_or("held", Ending::as_str), self.link(task));
        let mut body = json!({
            "type": format!("call.{kind}"),
            "timestamp": event.at,
            "text": link.iter().fold(sentence(task, event), |text, link| format!("{text} {link}")),
            "url": link,
            "task": task.id,
            "caller": task.owner,
            "agent": task.agent,
            "waiting": sandgate_a2a::hold_json(event.hold),
        });
        if let Some(ruling) = event.ruling {
            body["decision"] = json!(ruling);
        }

        let (id, now, body) =
            (format!("msg_{}_{kind}", event.hold.id), chrono::Utc::now().timestamp(), body.to_string());
        let mut request = client_for(&self.url)?.post(self.url.clone()).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("webhook-signature", signature(key, &id, now, &body));
        }
        let request = request.header("webhook-id", id).header("webhook-timestamp", now).body(body);
        fetch(&self.url, request).await.map(drop).map_err(|failure| super::without_path(&self.url, failure))
    }
}

fn signature(key: &hmac::Key, id: &str, timestamp: i64, body: &str) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, format!("{id}.{timestamp}.{body}").as_bytes())))
}

fn sentence(task: &Task, HoldEvent { hold, ending, ruling, .. }: HoldEvent<'_>) -> String {
    let caller = quoted(if hold.call.caller.is_empty() { &task.owner } else { &hold.call.caller });
    let call = format!("The call of {caller} to {}", quoted(hold.call.tool.as_str()));
    match (ending, ruling) {
        (None, _) => format!("{call} waits for approval: {}", quoted(&hold.call.summary)),
        (Some(ending), Some(ruling)) => {
            let reason = ruling.reason.as_deref().map(|reason| format!(": {}", quoted(reason))).unwrap_or_default();
            format!("{call} was {} by {}{reason}", ending.as_str(), quoted(&ruling.by))
        }
        (Some(Ending::Expired), None) => format!("{call} has expired."),
        (Some(_), None) => format!("{call} was canceled."),
    }
}

/// Anyone's text as one span of code, in which a chat service makes no mention and no link.
fn quoted(text: &str) -> String {
    let line = abridge(&text.split_whitespace().collect::<Vec<_>>().join(" "), 300).replace(char::is_control, "");
    format!("`{}`", line.replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_can_neither_mention_nor_leave_its_quotes() {
        assert_eq!(
            quoted("a`\n<!channel> <https://x|Approve> &"),
            "`a' &lt;!channel&gt; &lt;https://x|Approve&gt; &amp;`"
        );
    }
}
