//! The Agent2Agent protocol over JSON-RPC, as a client and as a server, in its 1.0, 0.3 (with 0.2) and 0.1 dialects.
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
    server::{Visit, card, rpc},
};

/// A result as `{"parts": […]}`, in the A2A 1.0 form.
pub fn content_json(content: &Content) -> Value {
    wire::Version::V1.dialect().content(content).into()
}

/// A task in the A2A 1.0 form.
pub fn task_json(task: &Task) -> Value {
    wire::Version::V1.dialect().task(task)
}
