//! The Agent2Agent protocol, as a client and as a server: 1.0 over JSON-RPC, HTTP+JSON and gRPC, and 0.3 (with 0.2)
//! and 0.1 over JSON-RPC. Each binding turns its requests into JSON, so the methods are written once.
//!
//! This crate implements `sandgate-core`'s `RemoteAgent` and publishes its `Agent`. It knows no other adapter.
//! It is internal: its API may change in any release.
//!
//! `wire` writes each dialect exactly, and reads all of them with one lenient reader. Whatever a known peer needs
//! beyond the specification is in `quirks`.

mod client;
mod quirks;
mod server;
mod wire;

use sandgate_core::{Content, Task};
use serde_json::Value;

pub use self::{
    client::{A2aClient, ClientOptions},
    server::{Card, Site, Visit, card, grpc, push_request, refusal, rest, rpc, task_events},
    wire::metadata::hold_json,
};

/// The ways in which A2A travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    /// JSON-RPC.
    JsonRpc,
    /// HTTP+JSON.
    Rest,
    /// gRPC.
    Grpc,
}

impl Binding {
    const ALL: [Self; 3] = [Self::JsonRpc, Self::Rest, Self::Grpc];

    /// Its name on a card.
    fn name(self) -> &'static str {
        match self {
            Self::JsonRpc => "JSONRPC",
            Self::Rest => "HTTP+JSON",
            Self::Grpc => "GRPC",
        }
    }
}

/// A result as `{"parts": […]}`, in the A2A 1.0 form.
pub fn content_json(content: &Content) -> Value {
    wire::Version::V1.dialect().content(content).into()
}

/// A task in the A2A 1.0 form.
pub fn task_json(task: &Task) -> Value {
    wire::Version::V1.dialect().task(task)
}
