//! The last step of the pipeline: from a catalog item to whatever is behind it.

use std::sync::Arc;

use sandgate_core::{FailureKind, Outcome, Protocol, Result, ToolCall, UpstreamCall, Watcher};

use super::{Scope, guest, raw, relay::Relay, remote::Conversation};
use crate::{
    Upstream,
    catalog::Item,
    sources::{Form, Kind, Raw},
};

/// The way that one call takes.
pub(super) struct Route<'a> {
    item: &'a Item,
    pub(super) protocol: Option<Protocol>,
    pub(super) form: &'a Form,
}

impl<'a> Route<'a> {
    pub(super) fn choose(item: &'a Item, wanted: Option<Protocol>) -> Result<Self> {
        let protocol = match (&item.source.kind, wanted) {
            (Kind::Upstream(upstream), _) => {
                Some(upstream.choose(&item.offer, wanted).map_err(|failure| failure.about(&item.source))?)
            }
            (_, Some(wanted)) => {
                let reason = format!("{} runs in the sandbox, not over {wanted}; choose no protocol", item.entry.id);
                return Err(FailureKind::Invalid.because(reason));
            }
            (_, None) => None,
        };
        let form = protocol.and_then(|protocol| item.offer.form(protocol)).unwrap_or(item.offer.shown());
        Ok(Self { item, protocol, form })
    }

    pub(super) async fn call(&self, scope: &Scope, mut call: ToolCall, streaming: bool) -> Outcome {
        let source = &self.item.source;
        call.name.clone_from(&self.form.tool.name);
        match &source.kind {
            Kind::Skill(mount) | Kind::Policy(mount, _) => guest::skill(scope, mount, call, streaming).await,
            Kind::Upstream(upstream) => {
                let streams = self.form.streams || self.item.offer.raw == Some(Raw::Message);
                let relay = Relay::new(scope.watcher.clone(), streaming && streams);
                let outcome = relay.within(upstream.timeout, self.call_upstream(scope, upstream, &relay, call)).await;
                outcome.unwrap_or_else(|| Err(upstream.out_of_time())).map_err(|failure| failure.about(source))
            }
        }
    }

    async fn call_upstream(&self, scope: &Scope, upstream: &Upstream, relay: &Arc<Relay>, call: ToolCall) -> Outcome {
        let watcher: Arc<dyn Watcher> = relay.clone();
        let with = UpstreamCall { caller: &scope.caller, watcher: &watcher };
        let server = self.protocol.and_then(|protocol| upstream.server(protocol));
        match (self.item.offer.raw, server, &upstream.a2a) {
            (None, Some(server), _) => server.call_tool(with, call).await,
            (Some(way), Some(server), _) => raw::read_library(server, with, way, call.arguments).await,
            (way, None, Some(remote)) => {
                let conversation = Conversation { scope, source: &self.item.source, remote, relay, with };
                match way {
                    Some(_) => raw::message(&conversation, call.arguments).await,
                    None => conversation.call_tool(&self.form.tool, call).await,
                }
            }
            (_, None, None) => Err(FailureKind::Unavailable.because("it has no address for this call")),
        }
    }
}
