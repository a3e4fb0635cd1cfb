//! The server: an agent's published tools, resources and prompts, and the agent itself as the tool `chat`.

mod calls;
mod changes;
mod client;
mod deciding;
mod http;
mod repeats;
mod schemas;
mod session;
mod stdio;
mod tasks;
mod waiting;

use std::sync::Arc;

use sandgate_core::{Agent, Caller};

use self::{client::Client, session::Session};
pub use self::{
    http::{HttpServer, Sessions},
    stdio::serve_stdio,
};

/// Gives the agent as the newest config has it.
pub type Front = Arc<dyn Fn() -> Arc<dyn Agent> + Send + Sync>;

/// Who makes a request, and of which agent.
#[derive(Clone)]
struct Visitor {
    front: Front,
    caller: Caller,
    session: Option<String>,
}

impl Visitor {
    /// It is not kept, since a request may wait for days, and the agent holds its generation's processes.
    fn agent(&self) -> Arc<dyn Agent> {
        (self.front)()
    }
}
