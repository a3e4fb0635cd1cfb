//! The server: an agent's published tools, resources and prompts, and the agent itself as the tool `chat`.

mod calls;
mod changes;
mod client;

mod http;
mod session;
mod tasks;

use std::sync::Arc;

use sandgate_core::{Agent, Caller, FailureKind, Result};

pub use self::http::HttpServer;
use self::{client::Client, session::Session};

/// Gives the agent as the newest config has it.
pub type Front = Arc<dyn Fn() -> Arc<dyn Agent> + Send + Sync>;

/// Who makes a request, and of which agent.
#[derive(Clone)]
struct Visitor {
    agent: Arc<dyn Agent>,
    caller: Caller,
    session: Option<String>,
}

/// Serves one client on stdin and stdout, until it closes them.
pub async fn serve_stdio(front: Front, caller: Caller) -> Result<()> {
    let session = Session::new(front, Some((caller, sandgate_core::new_id())));
    match rmcp::serve_server(session, rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| FailureKind::Failed.because(error)),
        Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(FailureKind::Invalid.because(format!("the client did not begin as MCP does: {error}"))),
    }
}
