//! The sandbox: loading components, running each call in a fresh instance, and holding it to its limits.
//!
//! This is the only crate that knows wasmtime. It depends on `sandgate-core`, and a guest reaches the rest of the
//! gateway only through that crate's `Host`. It is internal: its API may change in any release.

mod aside;
mod bindings;
mod cache;
mod component;
mod convert;
mod engine;
mod exports;
mod guest;
mod imports;
mod libraries;
mod log;
mod meter;
pub mod package;
mod plain;
mod script;
#[cfg(test)]
mod tests;
mod wasi;

pub use component::{Component, Confinement};
pub use engine::Sandbox;
pub use script::Kind;

/// The `tracing` target of what a guest logs, prints and uses.
pub(crate) const GUEST_LOG: &str = "sandgate::guest";
