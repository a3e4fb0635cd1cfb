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

pub use client::{
    Address, ClientOptions, Command, HttpTransport, McpClient, OAuth, Offers, PoolLimits, Revision, Sampling, dial_in,
};
pub use server::{Front, HttpServer, serve_stdio};

/// The key in a call's `extra` by which the server tells the client who calls: `capabilities`, `stateless`, `logLevel`.
const CLIENT: &str = "sandgate.client";
