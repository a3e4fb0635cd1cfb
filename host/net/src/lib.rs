//! The one HTTP client: proxies, private addresses, redirects, and secrets by origin.
//!
//! This crate depends only on `sandgate-core`. It is internal: its API may change in any release.
//!
//! A URL that the operator wrote goes through [`client_for`]. One that a plugin or a peer supplies goes through [`GuestWeb`].

mod address;
mod client;
mod guest;
mod origin;
mod response;
mod secrets;

pub use address::{is_loopback, is_private};
pub use client::{Headers, client_for, download_client, grpc_client_for, install_tls, shown, unreachable};
pub use guest::GuestWeb;
pub use origin::OriginPattern;
pub use response::{MAX_REPLY, ServerEvent, events, is_event_stream, read_body, refusal, refusal_of};
pub use secrets::{OAuthClient, Redactor, Secrets};
