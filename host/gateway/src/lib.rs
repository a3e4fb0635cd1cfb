//! An agent gateway whose skills and policies run in a WebAssembly sandbox.
//!
//! This crate is the `sandgate` command, and the same gateway as a library:
//!
//! ```
//! use sandgate::{Config, Gateway};
//!
//! # #[tokio::main] async fn main() -> Result<(), sandgate::Failure> {
//! let config = Config::from_toml("store = 'memory'\nplugins.calc.source = 'builtin:calc'", ".")?;
//! let gateway = Gateway::start(config).await?;
//! let result = gateway.call("calc__evaluate", serde_json::json!({"expression": "6 * 7"}), None).await?;
//! assert_eq!(result.to_text(), "42");
//! # Ok(()) }
//! ```
//!
//! It is the one crate that knows every other: it reads the config, and wires the adapters to the agent.

mod callers;
#[doc(hidden)]
pub mod cli;
mod config;
mod gateway;
mod http;
mod plugins;
mod private_file;
mod reload;
mod storage;
mod telemetry;
mod usage;
mod webhooks;
mod wiring;

pub use sandgate_core::{AgentReply, Content, Failure, FailureKind, File, FileSource, Part, Protocol, TaskState, Tool};

pub use self::{config::Config, gateway::Gateway};
