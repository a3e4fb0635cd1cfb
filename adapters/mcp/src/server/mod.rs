//! The server: an agent's published tools, and the agent itself as the tool `chat`.

mod chat;
mod client;

use std::sync::Arc;

use futures::StreamExt;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Extensions, Implementation, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext},
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::local::LocalSessionManager,
    },
};
use sandgate_core::{Agent, Announcement, CallOutcome, Caller, FailureKind, Outcome, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::client::Client;
use crate::content::write_result;

/// Who makes an HTTP request, and of which agent. The gateway adds it to each request's extensions.
#[derive(Clone)]
pub struct Visitor {
    /// The agent.
    pub agent: Arc<dyn Agent>,
    /// The authenticated caller.
    pub caller: Caller,
}

/// MCP over Streamable HTTP. Its streams end on `shutdown`. The gateway checks `Host` and `Origin` itself.
pub fn http_service(max_body: usize, shutdown: CancellationToken) -> axum::routing::MethodRouter {
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(max_body)
        .with_cancellation_token(shutdown);
    let session = || Ok(Session { ended: CancellationToken::new().drop_guard() });
    axum::routing::any_service(StreamableHttpService::new(session, Arc::new(LocalSessionManager::default()), config))
}

struct Session {
    ended: DropGuard,
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::default();
        config.capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        config.server_info = Implementation::new("sandgate", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Ok((Visitor { agent, caller }, _)) = visit(&context.extensions) else { return };
        let mut announcements =
            agent.announcements(&caller).take_until(Box::pin(self.ended.token().clone().cancelled_owned()));
        tokio::spawn(async move {
            while let Some(announcement) = announcements.next().await {
                if announcement == Announcement::ToolsChanged && context.peer.notify_tool_list_changed().await.is_err()
                {
                    return;
                }
            }
        });
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (Visitor { agent, caller }, _) = visit(&context.extensions)?;
        let mut tools = agent.tools(&caller);
        if tools.iter().all(|tool| tool.name != chat::NAME) {
            tools.push(chat::tool(&agent.profile()));
        }
        // One tool with a malformed field must not take the whole list with it.
        let plain = |tool: &sandgate_core::Tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema});
        let tools = tools.iter().map(|tool| typed(json!(tool)).or_else(|_| typed(plain(tool))));
        Ok(ListToolsResult::with_all_items(tools.collect::<Result<_, _>>()?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (visitor, session) = visit(&context.extensions)?;
        let call = ToolCall::new(request.name, request.arguments.unwrap_or_default().into());
        let outcome = call_tool(visitor, session, call, Client::new(&context), &context.ct).await;
        Ok(CallToolResponse::Complete(typed(write_result(outcome))?))
    }
}

async fn call_tool(
    visitor: Visitor,
    session: Option<String>,
    call: ToolCall,
    client: Arc<Client>,
    canceled: &CancellationToken,
) -> Outcome {
    let Visitor { agent, caller } = &visitor;
    let outcome = if call.name == chat::NAME && agent.tools(caller).iter().all(|tool| tool.name != chat::NAME) {
        chat::talk(&visitor, session, &call.arguments, &client, canceled).await
    } else {
        // On a private listener an anonymous caller is the operator, whose data should outlive a session.
        let session = session.filter(|_| !caller.admin);
        match canceled.run_until_cancelled(agent.call(caller.clone(), session.as_deref(), call, client.clone())).await {
            Some(Ok(CallOutcome::Done(content))) => Ok(content),
            Some(Ok(CallOutcome::Held(following))) => chat::see_through(&visitor, *following, &client, canceled).await,
            Some(Err(failure)) => Err(failure),
            None => Err(FailureKind::Canceled.because("the call was canceled")),
        }
    };
    client.flush().await;
    outcome
}

/// The request's visitor, and its session's id.
fn visit(extensions: &Extensions) -> Result<(Visitor, Option<String>), ErrorData> {
    let request = extensions.get::<http::request::Parts>();
    let visitor = request.and_then(|request| request.extensions.get::<Visitor>()).cloned();
    let session = request.and_then(|request| request.headers.get("mcp-session-id")?.to_str().ok()).map(Into::into);
    Ok((visitor.ok_or_else(|| ErrorData::internal_error("the request has no caller", None))?, session))
}

fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json)
        .map_err(|error| ErrorData::internal_error(format!("the result is not valid MCP: {error}"), None))
}
