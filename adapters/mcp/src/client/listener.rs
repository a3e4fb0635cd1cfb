//! What a server sends unasked.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{ClientConfig, ClientResult, ProgressToken, ServerNotification, ServerRequest},
    service::{NotificationContext, RequestContext},
};
use sandgate_core::{Notice, NoticeSink, Progress, Update, Watcher};
use serde_json::json;

use crate::content::take;

/// Where one connection's notices go.
#[derive(Clone, Default)]
pub(super) struct Notices {
    sink: Arc<OnceLock<NoticeSink>>,
    audience: Option<String>,
}

impl Notices {
    pub(super) fn send_to(&self, sink: NoticeSink) {
        self.sink.get_or_init(|| sink);
    }

    pub(super) fn for_audience(&self, audience: Option<String>) -> Self {
        Self { sink: self.sink.clone(), audience }
    }

    /// The catalog lists what the shared connection has, so a caller's own connection does not change it.
    pub(super) fn tools_changed(&self) {
        if self.audience.as_ref().is_none_or(String::is_empty) {
            self.send(Notice::ToolsChanged);
        }
    }

    fn send(&self, notice: Notice) {
        if let Some(sink) = self.sink.get() {
            sink(notice);
        }
    }
}

/// The watchers of one connection's running calls.
pub(super) type Watchers = Arc<Mutex<HashMap<ProgressToken, Arc<dyn Watcher>>>>;

pub(super) struct Listener {
    pub(super) notices: Notices,
    pub(super) watchers: Watchers,
}

impl Service<RoleClient> for Listener {
    /// `rmcp`'s default client answers a ping, has no roots, and declines the rest.
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        ().handle_request(request, context).await
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match &notification {
            ServerNotification::ToolListChangedNotification(_) => self.notices.tools_changed(),
            ServerNotification::ProgressNotification(progress) => {
                let news = &progress.params;
                if let Some(watcher) = self.watchers.lock().get(&news.progress_token) {
                    let count = || {
                        format!(
                            "{}{}",
                            news.progress,
                            news.total.map(|total| format!(" of {total}")).unwrap_or_default()
                        )
                    };
                    watcher
                        .update(Update::Progress(Progress::Note { text: news.message.clone().unwrap_or_else(count) }));
                    return Ok(());
                }
            }
            _ => {}
        }
        let mut message = json!(notification);
        let method = message["method"].as_str().unwrap_or_default().into();
        self.notices.send(Notice::Notification {
            method,
            params: take(&mut message, "params"),
            audience: self.notices.audience.clone(),
        });
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.client_info = rmcp::model::Implementation::new("sandgate", env!("CARGO_PKG_VERSION"));
        config.protocol_version = rmcp::model::ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }
}
