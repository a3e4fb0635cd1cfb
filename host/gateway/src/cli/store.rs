//! `sandgate store`.

use std::{collections::BTreeMap, path::PathBuf};

use sandgate_core::Failure;
use sandgate_oauth::{KEY_VARIABLE, TokenIndex};
use serde_json::json;

use super::{
    Common, Done, Exit,
    terminal::{aside, put_json},
    usage,
};
use crate::{Config, storage::Storage};

#[derive(clap::Subcommand)]
pub(super) enum StoreCommand {
    /// Copy all that the config's store has into an empty one. Stop the gateway first
    Copy {
        /// The new store: postgres://… or sqlite:PATH
        url: String,
    },
}

impl StoreCommand {
    pub(super) async fn run(self, common: &Common) -> Done {
        let (Self::Copy { url }, config) = (self, common.config()?);
        // The URL is what `store` will be, so its files are found as the config would find them.
        let place = Storage::at(&url, |path| config.path(path)).filter(|place| *place != Storage::Memory);
        let place = place.ok_or_else(|| usage("the new store must be \"postgres://…\" or \"sqlite:PATH\""))?;
        let about_target = |failure: Failure| failure.about("the new store");
        if place.would_migrate(&url, &config.directory).await.map_err(about_target)? {
            return Err(usage("the new store is an earlier release's, and was left as it is; name an empty database"));
        }
        let source = Storage::open_existing(&config).await.map_err(Exit::Usage)?;
        let target = place.connect(&url, &config.directory).await.map_err(about_target)?;
        let mut rows = BTreeMap::new();
        let copied = |table: &str, count| {
            if count > 0 && !common.json {
                aside(&format!("{table}: {count}"));
            }
            rows.insert(table.to_owned(), count);
        };
        source.copy_into(&target, copied).await?;
        let has_tokens = TokenIndex::read(&target).await?.count() > 0;
        let key_file = key_file(&config)?.filter(|_| has_tokens);
        if common.json {
            put_json(&json!({"rows": rows, "keyFile": key_file}));
        }
        aside("Copied. Now set `store` to the new URL in the config, and start the gateway.");
        if let Some(file) = key_file {
            aside(&format!("The tokens are encrypted, so also set {KEY_VARIABLE} to the text of {}.", file.display()));
        }
        aside("Start no gateway on the old store: it has the same unfinished tasks, and would repeat their effects.");
        Ok(())
    }
}

/// Where the key to the config's tokens is, if a gateway on another store would not find it.
fn key_file(config: &Config) -> Done<Option<PathBuf>> {
    Ok(match Storage::of(config)? {
        Storage::File(database) if config.environment.get(KEY_VARIABLE).is_none() => {
            Some(Storage::key_file(&database)).filter(|file| file.exists())
        }
        _ => None,
    })
}
