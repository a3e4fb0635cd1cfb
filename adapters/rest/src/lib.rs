//! The operations of an OpenAPI description, as tools.
//!
//! A `description` is loaded as `documents`. Each `operation` in those has a tool, with a `schema` for its arguments
//! and one for its `output`. A call becomes a `request` with a `body` and with `security`, and its `reply` a result.
//!
//! This crate implements `sandgate-core`'s `ToolServer`, and knows no other adapter.
//! It is internal: its API may change in any release.

mod api;
mod body;
mod description;
mod documents;
mod form;
mod listing;
mod operation;
mod output;
mod reply;
mod request;
mod schema;
mod security;
mod sending;
mod servers;
mod style;
mod swagger;
mod syntax;

pub use self::{
    api::{Options, RestApi},
    description::Description,
    security::{Credentials, TokensAt},
};
