//! The one HTTP client: proxies, private addresses, redirects, and secrets by origin.
//! Also the one way to serve a stream.
//!
//! This crate depends only on `sandgate-core`. It is internal: its API may change in any release.
//!
//! A URL that the operator wrote goes through [`client_for`]. One that a plugin or a peer supplies goes through
//! [`GuestWeb`].

mod address;
mod bearer;
mod blocks;
mod client;
mod credentials;
mod events;
mod guest;
mod headers;
mod heartbeat;
mod origin;
mod probe;
mod redactor;
mod refusal;
mod response;
mod secrets;
mod tunnel;

pub use address::{is_loopback, is_private, secure_url, web_url};
pub use bearer::Bearer;
pub use blocks::Blocks;
pub use client::{
    MAX_REDIRECTS, client_for, download_client, grpc_client_for, install_tls, one_hop_client_for, shown, unreachable,
};
pub use events::{ServerEvent, all_events, events, is_event_stream};
pub use guest::GuestWeb;
pub use headers::Headers;
pub use heartbeat::{Event, HEARTBEAT, serve_events, serve_json_events};
pub use origin::OriginPattern;
pub use probe::{accepts_connections, answers_requests};
pub use redactor::{Redactor, RotatingSecret};
pub use refusal::{refusal, refusal_of};
pub use response::{MAX_REPLY, fetch, read_body, successful};
pub use secrets::Secrets;
