use sandgate_core::{HostReply, McpRequest, Request};
use serde_json::Value;

use super::Served;
use crate::{
    bindings::{mcp, types},
    convert::json,
    guest::Guest,
};

impl mcp::Host for Guest {
    async fn list_tools(&mut self, upstream: String) -> Served<Vec<types::Tool>> {
        let request = Request::Mcp { upstream, request: McpRequest::ListTools };
        serve!(self, Ok(request), HostReply::Tools(tools) => tools.iter().map(Into::into).collect())
    }

    async fn call_tool(&mut self, upstream: String, name: String, arguments: String) -> Served<types::Content> {
        let request = json("`arguments`", &arguments).map(|arguments| McpRequest::CallTool { name, arguments });
        serve!(self, request.map(|request| Request::Mcp { upstream, request }), HostReply::Content(content) => content.into())
    }

    async fn list_resources(&mut self, upstream: String) -> Served<Vec<String>> {
        serve!(self, Ok(Request::Mcp { upstream, request: McpRequest::ListResources }), HostReply::Json(list) => items(&list))
    }

    async fn read_resource(&mut self, upstream: String, uri: String) -> Served<types::Content> {
        let request = Request::Mcp { upstream, request: McpRequest::ReadResource { uri } };
        serve!(self, Ok(request), HostReply::Content(content) => content.into())
    }

    async fn list_prompts(&mut self, upstream: String) -> Served<Vec<String>> {
        serve!(self, Ok(Request::Mcp { upstream, request: McpRequest::ListPrompts }), HostReply::Json(list) => items(&list))
    }

    async fn get_prompt(&mut self, upstream: String, name: String, arguments: String) -> Served<String> {
        let request = json("`arguments`", &arguments).map(|arguments| McpRequest::GetPrompt { name, arguments });
        serve!(self, request.map(|request| Request::Mcp { upstream, request }), HostReply::Json(messages) => messages.to_string())
    }
}

fn items(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(Value::to_string).collect()
}
