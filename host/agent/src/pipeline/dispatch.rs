//! The last step of the pipeline: from a catalog item to whatever is behind it.

use std::sync::Arc;

use sandgate_core::{Content, FailureKind, Protocol, Result, Step, StepKind, ToolCall, UpstreamCall};
use serde_json::Value;

use super::{Scope, guest, raw, relay::Relay, remote::AgentCall, vigil::Vigil};
use crate::{
    Upstream,
    catalog::CatalogTool,
    journal::{Cursor, Durability, Flow, ended},
    sources::{Kind, Raw, Variant},
};

/// The way that one call takes.
pub(super) struct Route<'a> {
    item: &'a CatalogTool,
    pub(super) protocol: Option<Protocol>,
    variant: &'a Variant,
}

impl<'a> Route<'a> {
    pub(super) fn choose(item: &'a CatalogTool, wanted: Option<Protocol>) -> Result<Self> {
        let protocol = match (&item.source.kind, wanted) {
            (Kind::Upstream(upstream), _) => {
                Some(upstream.choose(&item.source_tool, wanted).map_err(|failure| failure.about(&item.source))?)
            }
            (_, Some(wanted)) => {
                let reason = format!("{} runs in the sandbox, not over {wanted}; choose no protocol", item.entry.id);
                return Err(FailureKind::Invalid.because(reason));
            }
            (_, None) => None,
        };
        let variant =
            protocol.and_then(|protocol| item.source_tool.variant(protocol)).unwrap_or(item.source_tool.shown());
        Ok(Self { item, protocol, variant })
    }

    /// Fails for arguments that miss the tool's schema.
    pub(super) fn check(&self, arguments: &Value) -> Result<()> {
        let fault = match arguments.is_object() {
            true => self.item.schema(self.variant)?.and_then(|schema| schema.fault_in(arguments)),
            false => Some("they must be a JSON object".into()),
        };
        let name = &self.item.entry.tool.name;
        fault.map_or(Ok(()), |fault| {
            Err(FailureKind::Invalid.because(format!("the arguments of {name} are wrong: {fault}")))
        })
    }

    pub(super) async fn call(&self, scope: &Scope, mut call: ToolCall, streaming: bool) -> Flow<Content> {
        let source = &self.item.source;
        call.name.clone_from(&self.variant.tool.name);
        match &source.kind {
            // The program's host sends it, once it has come this far unchanged.
            _ if self.item.source_tool.raw == Some(Raw::Http) => Ok(Content::data(call.arguments)),
            Kind::Skill(mount) | Kind::Policy(mount, _) => {
                guest::skill(scope, mount, &self.item.entry.id, call, streaming).await
            }
            Kind::Upstream(upstream) => self.watch_upstream(scope, upstream, call, streaming).await,
        }
    }

    /// Calls an upstream within the caller's share of it, and within its time.
    async fn watch_upstream(
        &self,
        scope: &Scope,
        upstream: &Upstream,
        call: ToolCall,
        streaming: bool,
    ) -> Flow<Content> {
        let source = &self.item.source;
        let _share = source
            .calls
            .take(scope.caller().id(), 1, scope.patience(upstream.timing.call))
            .await
            .map_err(|failure| failure.about(source))?;
        let streams = self.variant.streams || self.item.source_tool.raw == Some(Raw::Message);
        let relay = Relay::new(scope.frame.watcher.clone(), streaming && streams);
        let (vigil, in_flight) = (Vigil::new(relay.clone(), upstream.timing), source.calling());
        let (mut inside, _over) = (scope.clone(), vigil.guard());
        inside.frame.watcher = vigil.clone();
        let mut calling = Box::pin(self.call_upstream(&inside, upstream, &relay, call));
        let flow = relay.within(scope, upstream.timing.call, |spent| vigil.extension(spent), calling.as_mut()).await;
        let outcome = ended(flow.unwrap_or_else(|| Err(vigil.out_of_time().into())))?;
        in_flight.ended(outcome.as_ref().err());
        Ok(outcome.map_err(|failure| failure.about(source))?)
    }

    async fn call_upstream(
        &self,
        scope: &Scope,
        upstream: &Upstream,
        relay: &Arc<Relay>,
        call: ToolCall,
    ) -> Flow<Content> {
        let repeatable = self.item.entry.tool.is_repeatable();
        let Some(server) = self.protocol.and_then(|protocol| upstream.server(protocol)) else {
            let remote = upstream
                .a2a
                .as_ref()
                .ok_or_else(|| FailureKind::Unavailable.because("it has no address for this call"))?;
            let (source, tool) = (&self.item.source, &self.variant.tool);
            let agent_call = AgentCall { scope, source, remote, tool, relay, repeatable };
            return match self.item.source_tool.raw {
                Some(_) => Box::pin(raw::message(&agent_call, call.arguments)).await,
                None => Box::pin(agent_call.through_translator(call)).await,
            };
        };
        let scope = scope.named("send");
        let message = scope.principal.origin.as_ref().map_or(&[][..], |origin| &origin.content.parts);
        let with = UpstreamCall { caller: scope.caller(), watcher: &scope.frame.watcher, model: Some(&scope), message };
        let send = |cursor: Cursor, call: ToolCall| async move {
            let step = cursor.begin(StepKind::Upstream, self.item.entry.id.as_str(), &call.arguments);
            let step = step.map(|step| Step { only_reads: self.item.entry.tool.has_hint("readOnlyHint"), ..step });
            let sending = match self.item.source_tool.raw {
                Some(Raw::Primitive(primitive)) => server.consult(with, primitive, call),
                _ => server.call_tool(with, call),
            };
            Ok(cursor.record(step, Durability::Effect { repeatable }, sending).await?)
        };
        scope.with_consent(call, send).await
    }
}
