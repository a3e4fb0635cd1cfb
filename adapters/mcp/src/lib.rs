//! The Model Context Protocol, as a client and as a server, on `rmcp`.
//!
//! This crate implements `sandgate-core`'s `ToolServer` and publishes its `Agent`. It knows no other adapter.
//! It is internal: its API may change in any release.
//!
//! Messages are built and read as JSON, so that a field which `rmcp` knows and we do not still passes through.

mod client;
mod content;
mod forms;
mod server;

use rmcp::model::Implementation;
use serde_json::Value;

pub use client::{
    Address, ClientOptions, Command, Dialer, HttpTransport, McpClient, Offers, PoolLimits, Revision, Sampling, dial_in,
};
pub use server::{Front, HttpServer, Sessions, serve_stdio};

const NAME: &str = "sandgate";

/// Who the gateway says that it is, as a client and as a server.
fn identity() -> Implementation {
    Implementation::new(NAME, env!("CARGO_PKG_VERSION"))
}

/// Whether a schema may have arguments that must come as headers too.
fn wants_headers(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => fields.iter().any(|(key, field)| key == "x-mcp-header" || wants_headers(field)),
        Value::Array(items) => items.iter().any(wants_headers),
        _ => false,
    }
}

/// The key in a `_meta` by which one gateway tells another that a call waits for an approver, or that it will wait too.
const WAITING: &str = "sandgate/waiting";

/// In a request's `_meta`: a digest of the caller for whom another gateway makes it. It grants nothing. It keeps the
/// held calls of that gateway's callers apart, as they all come with its one key.
const ON_BEHALF_OF: &str = "sandgate/onBehalfOf";
