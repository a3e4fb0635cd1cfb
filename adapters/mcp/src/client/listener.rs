//! What a server sends unasked.

use std::sync::{Arc, OnceLock};

use rmcp::{
    ErrorData, RoleClient, Service,
    model::{ClientConfig, ClientResult, CustomResult, ProtocolVersion, ServerNotification, ServerRequest},
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use sandgate_core::{Audience, Notice, NoticeSink};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Offers, flights::Flights, pool::Users};

/// Where one connection's notices go.
#[derive(Clone, Default)]
pub(super) struct Notices {
    sink: Arc<OnceLock<NoticeSink>>,
    audience: Audience,
    users: Users,
}

impl Notices {
    pub(super) fn send_to(&self, sink: NoticeSink) {
        self.sink.get_or_init(|| sink);
    }

    pub(super) fn for_audience(&self, audience: Audience, users: Users) -> Self {
        Self { sink: self.sink.clone(), audience, users }
    }

    /// The catalog lists what the shared connection has, so a caller's own connection does not change it.
    pub(super) fn tools_changed(&self) {
        if self.audience.is_shared() {
            self.send(Notice::ToolsChanged);
        }
    }

    pub(super) fn notification(&self, method: String, params: Value) {
        let users = self.users.lock().clone();
        self.send(Notice::Notification { method, params, audience: self.audience.clone(), users });
    }

    fn send(&self, notice: Notice) {
        if let Some(sink) = self.sink.get() {
            sink(notice);
        }
    }
}

/// Hands a server's request to the call that it is about.
pub(super) struct Listener {
    pub(super) flights: Flights,
    pub(super) offers: Offers,
    pub(super) version: ProtocolVersion,
}

impl Service<RoleClient> for Listener {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let stream = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let (flight, asked) = (self.flights.concerned(stream), json!(request));
        let result = match (asked["method"].as_str().unwrap_or_default(), flight) {
            ("roots/list", None) => self.offers.own_roots(),
            ("roots/list" | "elicitation/create" | "sampling/createMessage", flight) => {
                let unanswered = |reason: &'static str| ErrorData::invalid_request(reason, None);
                let inquiries = flight
                    .and_then(|flight| flight.inquiries)
                    .ok_or_else(|| unanswered("the gateway cannot tell whose call this is about"))?;
                let (reply, replied) = oneshot::channel();
                inquiries.try_send((asked, reply)).map_err(|_| unanswered("the call has too many requests open"))?;
                let replied = context.ct.run_until_cancelled(replied).await.and_then(Result::ok);
                replied.ok_or_else(|| unanswered("the call has ended"))??
            }
            // `rmcp`'s default client answers a ping, and knows nothing else.
            _ => return ().handle_request(request, context).await,
        };
        Ok(ClientResult::CustomResult(CustomResult::new(result)))
    }

    /// The tap on the transport has had it.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.client_info = crate::identity();
        config.protocol_version = self.version.clone();
        config.capabilities = serde_json::from_value(self.offers.capabilities(None)).unwrap_or_default();
        config
    }
}
