//! The skill template's tool, native, on `rmcp`.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::Router;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
        ServerConfig, Tool, ToolsCapability, object,
    },
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::local::LocalSessionManager,
    },
};
use serde_json::json;

static TOOL: LazyLock<Tool> = LazyLock::new(|| {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    Tool::new("count_words", "Counts the words in a text.", object(schema))
});

pub(crate) fn routes() -> Router {
    let config = StreamableHttpServerConfig::default().with_json_response(true);
    // By default a session keeps each result for a minute, and gets slower with each. The gateway bounds that too.
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.completed_cache_ttl = Duration::ZERO;
    let service = StreamableHttpService::new(|| Ok(Words), Arc::new(sessions), config);
    Router::new().route_service("/mcp", service)
}

struct Words;

impl ServerHandler for Words {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::default();
        config.capabilities.tools = Some(ToolsCapability::default());
        config
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        (name == TOOL.name).then(|| TOOL.clone())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![TOOL.clone()]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = request.arguments.as_ref().and_then(|arguments| arguments.get("text")?.as_str());
        let text = text.filter(|_| request.name == TOOL.name);
        let text = text.ok_or_else(|| ErrorData::invalid_params("call count_words with `text`", None))?;
        Ok(CallToolResult::success(vec![ContentBlock::text(text.split_whitespace().count().to_string())]).into())
    }
}
