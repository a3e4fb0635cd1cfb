//! `sandgate upstream`. It works on the store, so no gateway need run.

use sandgate_agent::{Change, Changes, Definitions};
use serde_json::json;

use super::{
    Common, Done, Exit,
    terminal::{aside, put_json, put_line},
    usage,
};
use crate::storage::Storage;

#[derive(clap::Subcommand)]
pub(super) enum UpstreamCommand {
    /// Show how an upstream's tools have changed since they were accepted
    Diff {
        /// The upstream
        name: String,
    },
    /// Accept those changes
    Accept {
        /// The upstream
        name: String,
        /// Only if they are still the ones that `diff` showed with this digest
        #[arg(long)]
        digest: Option<String>,
    },
}

impl UpstreamCommand {
    pub(super) async fn run(self, common: &Common) -> Done {
        let (config, Self::Diff { name } | Self::Accept { name, .. }) = (common.config()?, &self);
        let upstream =
            config.settings.upstreams.get(name).ok_or_else(|| usage(format!("there is no upstream named {name:?}")))?;
        Storage::require_lasting(&config).map_err(Exit::Usage)?;
        Storage::require_migrated(&config).await.map_err(Exit::Usage)?;
        let definitions = Definitions::new(Storage::open(&config).await.map_err(Exit::Usage)?, name, upstream.lock);
        let found = match &self {
            Self::Diff { .. } => definitions.changes().await,
            Self::Accept { digest, .. } => definitions.accept(digest.as_deref()).await,
        };
        let found = found.map_err(|failure| failure.about(format_args!("upstream {name}")))?;
        if common.json {
            put_json(&json!(found));
            return Ok(());
        }
        let Changes { digest, changes } = found;
        for Change { tool, protocol, change, diff } in &changes {
            put_line(&format!("{change} {tool} ({protocol})\n{diff}"));
        }
        match self {
            _ if changes.is_empty() => aside("No change has been seen."),
            Self::Diff { name } => {
                put_line(&format!("To accept these: sandgate upstream accept {name} --digest {digest}"))
            }
            Self::Accept { .. } => aside("Accepted."),
        }
        Ok(())
    }
}
