//! The last step of the pipeline: from a catalog item to whatever is behind it.

use std::sync::Arc;

use sandgate_core::{FailureKind, Outcome, Protocol, Result, StepKind, ToolCall, UpstreamCall, Watcher};
use serde_json::Value;

use super::{Scope, guest, raw, relay::Relay, remote::Conversation};
use crate::{
    Upstream,
    catalog::Item,
    journal::Nature,
    sources::{Form, Kind, Raw},
};

/// The way that one call takes.
pub(super) struct Route<'a> {
    item: &'a Item,
    pub(super) protocol: Option<Protocol>,
    form: &'a Form,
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

    /// Fails for arguments that miss the tool's schema.
    pub(super) fn check(&self, arguments: &Value) -> Result<()> {
        let fault = match arguments.is_object() {
            true => self.item.schema(self.form)?.and_then(|schema| schema.fault_in(arguments)),
            false => Some("they must be a JSON object".into()),
        };
        let name = &self.item.entry.tool.name;
        fault.map_or(Ok(()), |fault| {
            Err(FailureKind::Invalid.because(format!("the arguments of {name} are wrong: {fault}")))
        })
    }

    pub(super) async fn call(&self, scope: &Scope, mut call: ToolCall, streaming: bool) -> Outcome {
        let source = &self.item.source;
        call.name.clone_from(&self.form.tool.name);
        match &source.kind {
            Kind::Skill(mount) | Kind::Policy(mount, _) => {
                guest::skill(scope, mount, &self.item.entry.id, call, streaming).await
            }
            Kind::Upstream(upstream) => {
                let streams = self.form.streams || self.item.offer.raw == Some(Raw::Message);
                let relay = Relay::new(scope.watcher.clone(), streaming && streams);
                let mut calling = Box::pin(self.call_upstream(scope, upstream, &relay, call));
                let outcome = relay.within(scope, upstream.timeout, calling.as_mut()).await;
                outcome.unwrap_or_else(|| Err(upstream.out_of_time())).map_err(|failure| failure.about(source))
            }
        }
    }

    async fn call_upstream(&self, scope: &Scope, upstream: &Upstream, relay: &Arc<Relay>, call: ToolCall) -> Outcome {
        let watcher: Arc<dyn Watcher> = relay.clone();
        let repeatable = self.item.entry.tool.is_repeatable();
        let asking = Scope { watcher, ..scope.clone() };
        let Some(server) = self.protocol.and_then(|protocol| upstream.server(protocol)) else {
            let remote = upstream
                .a2a
                .as_ref()
                .ok_or_else(|| FailureKind::Unavailable.because("it has no address for this call"))?;
            let conversation = Conversation { scope: &asking, source: &self.item.source, remote, relay, repeatable };
            return match self.item.offer.raw {
                Some(_) => Box::pin(raw::message(&conversation, call.arguments)).await,
                None => Box::pin(conversation.call_tool(&self.form.tool, call)).await,
            };
        };
        let scope = asking.named("send");
        let step = scope.begin(StepKind::Upstream, self.item.entry.id.as_str(), &call.arguments);
        let with = UpstreamCall { caller: &scope.caller, watcher: &scope.watcher, model: Some(&scope) };
        let sending = match self.item.offer.raw {
            Some(Raw::Shelf(shelf)) => server.consult(with, shelf, call),
            _ => server.call_tool(with, call),
        };
        scope.record(step, Nature::Effect { repeatable }, sending).await
    }
}
