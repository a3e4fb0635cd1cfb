//! The tables of the process itself: its listeners, its records, and how it runs tasks.

use std::{num::NonZeroU32, path::PathBuf};

use crate::config::values::Span;

tables! {
    /// PEM files.
    Tls {
        cert: PathBuf,
        key: PathBuf,
    }

    /// Limits on peers' connections.
    Connections {
        /// Further ones wait to be accepted.
        max: NonZeroU32 = NonZeroU32::new(20_000).unwrap_or(NonZeroU32::MAX),
        /// One that is idle or stalled for this long is closed.
        idle: Span = Span::seconds(60),
    }

    /// A listener for MCP servers that dial in.
    ReverseListener {
        listen: String,
        tls: Option<Tls>,
    }

    /// Where the log goes.
    Log {
        /// `stderr`, `stdout`, `off`, or a file to append to.
        file: String = "stderr".into(),
        level: Option<Level>,
        format: Format = Format::Text,
    }

    /// The record of each call and decision.
    Audit {
        /// A file to append lines of JSON to.
        file: Option<PathBuf>,
    }

    /// The daily counts of calls, failures and tokens.
    Usage {
        /// A day's counts are deleted at this age.
        retention: Span = Span::seconds(90 * 24 * 3600),
    }

    /// How tasks are run and kept.
    Tasks {
        /// Ended tasks and conversations' turns are deleted at this age. By default they are kept.
        retention: Option<Span>,
        /// A replica that is silent for this long loses its tasks.
        lease: Span = Span::seconds(10),
        /// How long running tasks have to end when the gateway stops.
        drain: Span = Span::seconds(10),
        /// A message that is sent twice counts once.
        deduplicate: bool = true,
    }

    /// A2A push notifications.
    Push {
        enabled: bool = true,
        /// Origins that may be private.
        allow: Vec<String>,
        /// Lets a peer name any private address.
        private_network: bool,
    }

    /// Which calls share what they have read.
    Labels {
        /// Gives each MCP session of a named caller labels of its own, so that reconnecting clears them.
        per_session: bool,
    }

    /// How held calls are decided.
    Approvals {
        timeout: Span = Span::seconds(7 * 24 * 3600),
        /// Lets an approver decide its own call, and asks it by MCP elicitation.
        allow_self: bool,
        /// A URL that is told of each held call.
        webhook: Option<String>,
        /// The same, with a signature and a choice of tools.
        webhooks: Vec<Webhook>,
        /// How long an MCP request stays open for a held call.
        wait: Span = Span::seconds(45),
        /// How long such a call's outcome waits for the same call.
        collect_within: Span = Span::seconds(600),
    }

    /// A receiver that is told when a call is held, and when that ends.
    Webhook {
        url: String,
        /// `whsec_` and Base64, as Standard Webhooks has it.
        secret: Option<String>,
        /// Patterns of the tools that it is told of.
        tools: Vec<String> = vec!["*".into()],
    }

    /// Requests from web pages.
    Cors {
        /// The origins whose pages may call the gateway.
        origins: Vec<String>,
    }
}

choices! {
    /// How much is logged.
    Level { Error, Warn, Info, Debug }
    /// Lines for people, or of JSON.
    Format { Text, Json }
}
