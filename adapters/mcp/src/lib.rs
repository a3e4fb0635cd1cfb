//! The Model Context Protocol, as a client and as a server, on `rmcp`.
//!
//! This crate implements `sandgate-core`'s `ToolServer` and publishes its `Agent`. It knows no other adapter.
//! It is internal: its API may change in any release.
//!
//! Messages are built and read as JSON, so that a field which `rmcp` knows and we do not still passes through.

mod client;
mod content;
mod server;

pub use client::{Address, Command, HttpTransport, McpClient, PoolLimits, dial_in};
pub use server::{Visitor, http_service};
