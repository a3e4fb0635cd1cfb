//! Where webhooks may lead, and the operator's own.

use std::sync::Arc;

use sandgate_core::{ApprovalHook, Patterns, Result};
use sandgate_net::{GuestWeb, OriginPattern};

use super::Wiring;
use crate::{
    config::settings,
    webhooks::{ApprovalWebhook, Webhooks, signing_key},
};

impl Wiring<'_> {
    pub(super) fn webhooks(&self) -> Result<Webhooks> {
        let push = &self.config.settings.push;
        let private = push
            .allow
            .iter()
            .map(|origin| origin.parse())
            .chain(push.private_network.then_some(Ok(OriginPattern::Any)));
        let private = private.collect::<Result<_>>().map_err(|failure| self.config.fault("push.allow", failure))?;
        Ok(Webhooks(GuestWeb::for_webhooks(private)))
    }

    pub(super) fn approval_hooks(&self) -> Result<Vec<Arc<dyn ApprovalHook>>> {
        let settings::Approvals { webhook, webhooks, .. } = &self.config.settings.approvals;
        let plain =
            webhook.clone().map(|url| ("approvals.webhook".into(), settings::Webhook { url, ..Default::default() }));
        let listed =
            webhooks.iter().enumerate().map(|(place, own)| (format!("approvals.webhooks[{place}]"), own.clone()));
        let hook = |(key, settings::Webhook { url, secret, tools }): (String, _)| {
            let signing = secret.as_deref().map(signing_key).transpose();
            let signing = signing.map_err(|failure| self.config.fault(format_args!("{key}.secret"), failure))?;
            let id = serde_json::json!([url, tools]).to_string();
            Ok(Arc::new(ApprovalWebhook::new(
                &id,
                self.url(key, &url)?,
                signing,
                Patterns::new(tools),
                self.home.clone(),
            )) as _)
        };
        plain.into_iter().chain(listed).map(hook).collect()
    }
}
