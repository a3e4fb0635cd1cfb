//! `sandgate callers`: whose data the store has.

mod forget;

use std::collections::BTreeMap;

use sandgate_core::Result;
use sandgate_oauth::TokenIndex;
use sandgate_store::SqlStore;
use serde_json::json;

use super::{
    Common, Done, Exit,
    terminal::{aside, put_json, put_table},
};
use crate::{
    Config,
    callers::{BY_TOKEN, OWN_NAMES},
    storage::Storage,
};

/// How many keys or names a message shows.
const SHOWN: usize = 10;

#[derive(clap::Subcommand)]
pub(super) enum CallersCommand {
    /// List the callers whose data the store has, with the address that each has signed in with
    List,
    /// Delete a caller's tasks, conversations, tokens and plugin data from the store
    Forget(forget::Forget),
}

impl CallersCommand {
    pub(super) async fn run(self, common: &Common) -> Done {
        match self {
            Self::List => list(common).await,
            Self::Forget(forget) => forget.run(common).await,
        }
    }
}

async fn list(common: &Common) -> Done {
    let config = common.config()?;
    let callers = known(&*Storage::open_to_look(&config).await.map_err(Exit::Usage)?).await?;
    if common.json {
        let entry = |(name, shown): (&String, _)| json!({"name": name, "displayName": shown, "admitted": may_call(&config, name)});
        put_json(&json!({"callers": Vec::from_iter(callers.iter().map(entry))}));
    } else if callers.is_empty() {
        aside("The store has no caller's data.");
    } else {
        put_table(callers.into_iter().map(|(name, shown)| {
            let remark = if may_call(&config, &name) { "" } else { "no longer in the config" };
            [name, shown.unwrap_or_default(), remark.into()]
        }));
    }
    Ok(())
}

/// A warning if the store has data of callers that the config no longer has.
pub(super) async fn left_behind(config: &Config, store: &SqlStore) -> Result<Option<String>> {
    let gone: Vec<_> = known(store).await?.into_keys().filter(|name| !may_call(config, name)).collect();
    Ok((!gone.is_empty()).then(|| {
        format!(
            "the store has data of callers that the config does not: {}. A new caller with such a name would read it; \
             delete it with `sandgate callers forget NAME`",
            some_of(gone)
        )
    }))
}

/// Each caller that has data in the store, with its display name if it has one.
async fn known(store: &SqlStore) -> Result<BTreeMap<String, Option<String>>> {
    let names = store.owners().await?.into_iter().chain(TokenIndex::read(store).await?.people());
    let shown = store.display_names().await?;
    Ok(names.map(|name| (name.clone(), shown.get(&name).cloned())).collect())
}

/// Whether a request could come in under this name.
fn may_call(config: &Config, name: &str) -> bool {
    let settings = &config.settings;
    OWN_NAMES.contains(&name)
        || settings.callers.contains_key(name)
        || (name.starts_with(BY_TOKEN) && settings.jwt.is_some())
}

fn some_of(items: Vec<String>) -> String {
    match items.split_at_checked(SHOWN).filter(|(_, more)| !more.is_empty()) {
        Some((first, more)) => format!("{}, and {} more", first.join(", "), more.len()),
        None => items.join(", "),
    }
}
