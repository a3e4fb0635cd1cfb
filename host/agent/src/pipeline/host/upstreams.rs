//! The `mcp` and `a2a` interfaces, by which a guest speaks an upstream's own protocol.

use std::sync::Arc;

use sandgate_core::{
    A2aRequest, FailureKind, HostReply, McpRequest, Primitive, Protocol, Result, Tool, ToolCall, ToolId,
};
use serde_json::{Value, json};

use super::{GuestHost, not_listed};
use crate::{
    catalog::CatalogTool,
    journal::Flow,
    pipeline::{self, Access, Scope, raw},
    sources::{Kind, Raw},
};

impl GuestHost {
    fn require_upstream(&self, upstream: &str) -> Result<()> {
        if self.mount.grants.upstreams.iter().any(|granted| granted == upstream || granted == "*") {
            return Ok(());
        }
        let has_others = !self.mount.grants.upstreams.is_empty();
        Err(not_listed(&self.mount, format_args!("reach upstream {upstream:?}"), "upstreams", upstream, has_others))
    }

    pub(super) async fn mcp(&self, scope: &Scope, upstream: &str, request: McpRequest) -> Flow<HostReply> {
        self.require_upstream(upstream)?;
        let access = Access::Plugin(&self.mount);
        let data = async |way: Raw, arguments: Value| {
            let content = raw::enter(&scope.step(), upstream, way, arguments).await?;
            Ok(HostReply::Json(content.first_data().cloned().unwrap_or_else(|| json!([]))))
        };
        match request {
            McpRequest::ListTools => {
                let source = scope.generation().sources.iter().find(|source| {
                    source.name == upstream
                        && matches!(&source.kind, Kind::Upstream(upstream) if upstream.mcp.is_some())
                });
                let missing = || FailureKind::NotFound.because(format!("there is no MCP upstream named {upstream:?}"));
                let listed = source.ok_or_else(missing)?.trouble().map_or(Ok(()), Err);
                scope.unless_down(ToolId::new(upstream, "").as_str(), listed).await?;
                let items = access
                    .list(scope.generation(), scope.caller())
                    .into_iter()
                    .filter(|item| item.source.name == upstream);
                let own_name = |item: Arc<CatalogTool>| {
                    let name = item.source_tool.variant(Protocol::Mcp)?.tool.name.clone();
                    Some(Tool { name, ..item.entry.tool.clone() })
                };
                Ok(HostReply::Tools(items.filter_map(own_name).collect()))
            }
            McpRequest::CallTool { name, arguments } => {
                let id = ToolId::new(upstream, &name);
                let item = scope.unless_down(id.as_str(), scope.generation().by_id(id.as_str()).await).await?;
                let protocol = Some(Protocol::Mcp);
                let call = ToolCall { protocol, ..ToolCall::new(item.entry.tool.name.clone(), arguments) };
                pipeline::run(&scope.step(), &access, &item, call).await.map(HostReply::Content)
            }
            McpRequest::ReadResource { uri } => {
                raw::enter(&scope.step(), upstream, Raw::Primitive(Primitive::Resources), json!({ "uri": uri }))
                    .await
                    .map(HostReply::Content)
            }
            McpRequest::ListResources => data(Raw::Primitive(Primitive::Resources), json!({})).await,
            McpRequest::ListPrompts => data(Raw::Primitive(Primitive::Prompts), json!({})).await,
            McpRequest::GetPrompt { name, arguments } => {
                data(Raw::Primitive(Primitive::Prompts), json!({"name": name, "arguments": arguments})).await
            }
        }
    }

    pub(super) async fn a2a(&self, scope: &Scope, upstream: &str, request: A2aRequest) -> Flow<HostReply> {
        self.require_upstream(upstream)?;
        if request != A2aRequest::Card {
            return raw::send_raw(&scope.step(), upstream, request).await.map(HostReply::Agent);
        }
        let source = &raw::item(scope, upstream, Raw::Message).await?.source;
        scope.label_card(upstream).await?;
        let card = source.current().agent.as_ref().map(|agent| HostReply::Json(agent.card.clone()));
        Ok(card.ok_or_else(|| source.trouble().unwrap_or_else(|| FailureKind::Unavailable.because("it has no card")))?)
    }
}
