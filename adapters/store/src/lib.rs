//! Storage for tasks, conversations and plugins' data.
//!
//! This crate implements `sandgate-core`'s `Store`, and knows no other adapter.
//! It is internal: its API may change in any release. What it has stored opens in every later one.

mod json;
mod sqlite;

pub use sqlite::Sqlite;
