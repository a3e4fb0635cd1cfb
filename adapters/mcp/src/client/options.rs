//! What the operator says of an MCP upstream.

use std::{path::PathBuf, str::FromStr, sync::Arc, time::Duration};

use rmcp::model::ProtocolVersion;
use sandgate_confine::Confinement;
use sandgate_core::{Failure, FailureKind, Result, Template, TokenSource};
use sandgate_net::Headers;
use url::Url;

use super::Offers;

/// Where an MCP server is.
pub enum Address {
    /// A program to start.
    Stdio(Command),
    /// A URL.
    Http {
        /// The URL.
        url: Url,
        /// How to speak to it.
        transport: HttpTransport,
    },
    /// It dials in, with this token if there is one.
    Reverse(Option<String>),
}

/// A program that speaks MCP over stdio.
pub struct Command {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<Template>,
    /// Its environment, beyond the few variables that it inherits.
    pub env: Vec<(String, Template)>,
    /// Its working directory.
    pub cwd: PathBuf,
    /// What it may reach.
    pub confinement: Arc<Confinement>,
}

/// MCP's transports over HTTP.
#[derive(Clone, Copy, PartialEq)]
pub enum HttpTransport {
    /// Streamable HTTP, and failing that HTTP+SSE.
    Auto,
    /// Streamable HTTP.
    Streamable,
    /// HTTP+SSE, of the 2024-11-05 revision.
    Sse,
}

/// Bounds on the connections that are made for single callers.
#[derive(Clone, Copy)]
pub struct PoolLimits {
    /// How many may be open.
    pub connections: usize,
    /// How long one may lie unused.
    pub idle: Duration,
}

/// A revision of MCP.
#[derive(Clone)]
pub struct Revision(pub(super) ProtocolVersion);

impl FromStr for Revision {
    type Err = Failure;

    fn from_str(date: &str) -> Result<Self> {
        let known = ProtocolVersion::KNOWN_VERSIONS;
        known.iter().find(|version| version.as_str() == date).cloned().map(Self).ok_or_else(|| {
            let dates: Vec<_> = known.iter().map(ProtocolVersion::as_str).collect();
            FailureKind::Invalid.because(format!("it must be one of {}", dates.join(", ")))
        })
    }
}

/// What else the operator says of an MCP upstream.
pub struct ClientOptions {
    /// For every HTTP request. They also know whose secrets list the tools.
    pub headers: Headers,
    /// Bounds on its connections.
    pub limits: PoolLimits,
    /// With none, the revision is found out.
    pub version: Option<Revision>,
    /// What it may ask for.
    pub offers: Offers,
    /// Where its OAuth tokens come from.
    pub tokens: Option<Arc<dyn TokenSource>>,
}
