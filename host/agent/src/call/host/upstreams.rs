//! The `mcp` and `a2a` interfaces, by which a guest speaks an upstream's own protocol.

use std::sync::Arc;

use sandgate_core::{A2aRequest, FailureKind, McpRequest, Protocol, Reply, Result, Shelf, Tool, ToolCall, ToolId};
use serde_json::{Value, json};

use super::{GuestHost, not_granted};
use crate::{
    call::{self, Reach, Scope, raw},
    catalog::Item,
    sources::{Kind, Raw},
};

impl GuestHost {
    fn require_upstream(&self, upstream: &str) -> Result<()> {
        if self.mount.grants.upstreams.iter().any(|granted| granted == upstream || granted == "*") {
            return Ok(());
        }
        Err(not_granted(
            &self.mount,
            format_args!("reach upstream {upstream:?}"),
            format_args!("upstreams = [{upstream:?}]"),
        ))
    }

    pub(super) async fn mcp(&self, scope: &Scope, upstream: &str, request: McpRequest) -> Result<Reply> {
        self.require_upstream(upstream)?;
        let reach = Reach::Plugin(&self.mount);
        let data = async |way: Raw, arguments: Value| {
            let content = raw::enter(&scope.step(), upstream, way, arguments).await?;
            Ok(Reply::Json(content.first_data().cloned().unwrap_or_else(|| json!([]))))
        };
        match request {
            McpRequest::ListTools => {
                let source = scope.toolbox.sources.iter().find(|source| {
                    source.name == upstream
                        && matches!(&source.kind, Kind::Upstream(upstream) if upstream.mcp.is_some())
                });
                let missing = || FailureKind::NotFound.because(format!("there is no MCP upstream named {upstream:?}"));
                source.ok_or_else(missing)?.trouble().map_or(Ok(()), Err)?;
                let items =
                    reach.list(&scope.toolbox, &scope.caller).into_iter().filter(|item| item.source.name == upstream);
                let own_name = |item: Arc<Item>| {
                    let name = item.offer.form(Protocol::Mcp)?.tool.name.clone();
                    Some(Tool { name, ..item.entry.tool.clone() })
                };
                Ok(Reply::Tools(items.filter_map(own_name).collect()))
            }
            McpRequest::CallTool { name, arguments } => {
                let item = scope.toolbox.by_id(ToolId::new(upstream, &name).as_str()).await?;
                let protocol = Some(Protocol::Mcp);
                let call = ToolCall { protocol, ..ToolCall::new(item.entry.tool.name.clone(), arguments) };
                call::run(&scope.step(), &reach, &item, call).await.map(Reply::Content)
            }
            McpRequest::ReadResource { uri } => {
                raw::enter(&scope.step(), upstream, Raw::Shelf(Shelf::Resources), json!({ "uri": uri }))
                    .await
                    .map(Reply::Content)
            }
            McpRequest::ListResources => data(Raw::Shelf(Shelf::Resources), json!({})).await,
            McpRequest::ListPrompts => data(Raw::Shelf(Shelf::Prompts), json!({})).await,
            McpRequest::GetPrompt { name, arguments } => {
                data(Raw::Shelf(Shelf::Prompts), json!({"name": name, "arguments": arguments})).await
            }
        }
    }

    pub(super) async fn a2a(&self, scope: &Scope, upstream: &str, request: A2aRequest) -> Result<Reply> {
        self.require_upstream(upstream)?;
        if request != A2aRequest::Card {
            return raw::send_raw(&scope.step(), upstream, request).await.map(Reply::Agent);
        }
        let source = &raw::item(scope, upstream, Raw::Message).await?.source;
        let card = source.current().agent.as_ref().map(|agent| Reply::Json(agent.card.clone()));
        card.ok_or_else(|| source.trouble().unwrap_or_else(|| FailureKind::Unavailable.because("it has no card")))
    }
}
