//! `sandgate tasks replay`. It opens the store itself, so the build on trial never reaches a running gateway.

use std::sync::Arc;

use sandgate_agent::Replayed;
use serde_json::json;

use crate::{
    Config,
    cli::{
        Common, Done, Exit,
        terminal::{put_json, put_line},
        with_gateway,
    },
    config::text::read_bytes,
    plugins::{MAX_COMPONENT, Source},
    storage::Storage,
};

#[derive(clap::Args)]
pub(super) struct Replay {
    pub(super) id: String,
    /// Another build or script, in place of the one that the task ran. NAME says for which plugin, if it ran several
    #[arg(long, value_name = "[NAME=]FILE")]
    plugin: Option<String>,
}

impl Replay {
    pub(super) async fn run(&self, common: &Common) -> Done {
        let config = common.config()?;
        Storage::require_lasting(&config).map_err(Exit::Usage)?;
        let build = match self.plugin.as_deref() {
            Some(written) => Some(other_build(&config, written).await?),
            None => None,
        };
        let Replayed { steps, plugins, is_whole } =
            with_gateway(config, async |gateway| Ok(gateway.runtime.replay(&self.id, build).await?)).await?;
        if common.json {
            put_json(&json!({"steps": steps, "plugins": plugins, "whole": is_whole}));
            return Ok(());
        }
        let extent = if is_whole { "" } else { ", as far as the task has come" };
        let ran = if plugins.is_empty() { "No plugin ran.".into() } else { format!("It ran {}.", plugins.join(", ")) };
        put_line(&format!("The replay matches the journal's {steps} steps{extent}. {ran}"));
        Ok(())
    }
}

/// The plugin's name, if that is given, and the component.
async fn other_build<'a>(config: &Config, written: &'a str) -> Done<(Option<&'a str>, Arc<[u8]>)> {
    let named = written.split_once('=').filter(|_| !std::path::Path::new(written).exists());
    let (name, file) = named.map_or((None, written), |(name, file)| (Some(name), file));
    let bytes = read_bytes(file.as_ref(), MAX_COMPONENT).map_err(|failure| Exit::Usage(failure.about(file)))?;
    let (source, sandbox) = (Source::File(file.into()), crate::gateway::sandbox(config).map_err(Exit::Usage)?);
    Ok((name, source.component(&sandbox, bytes.into()).await.map_err(Exit::Usage)?))
}
