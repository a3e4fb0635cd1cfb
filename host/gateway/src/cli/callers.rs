//! `sandgate callers`: erasing what the store has of one person.

use sandgate_core::{FailureKind, Result};
use sandgate_oauth::TokenIndex;
use sandgate_store::{Belongings, SqlStore, StoredKey};
use serde_json::json;

use super::{
    Common, Done, Exit,
    operator::agrees,
    terminal::{aside, put_json},
};
use crate::{
    Config,
    callers::{BY_TOKEN, OWN_NAMES},
    storage::Storage,
    wiring::{self, Foundation},
};

/// How many keys or names a message shows.
const SHOWN: usize = 10;

#[derive(clap::Subcommand)]
pub(super) enum CallersCommand {
    /// Delete a caller's tasks, conversations, tokens and plugin data from the store
    Forget(Forget),
}

#[derive(clap::Args)]
pub(super) struct Forget {
    /// The caller's name, as `sandgate usage` shows it
    name: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Also delete plugins' values whose keys only mention the name
    #[arg(long)]
    mentions: bool,
}

impl CallersCommand {
    pub(super) async fn run(self, common: &Common) -> Done {
        let Self::Forget(forget) = self;
        forget.run(common).await
    }
}

impl Forget {
    async fn run(self, common: &Common) -> Done {
        let (config, name) = (common.config()?, self.name.as_str());
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            return Err(super::usage(format!("no caller can have the name {name:?}; `sandgate usage` shows theirs")));
        }
        let store = Storage::open_existing(&config).await.map_err(Exit::Usage)?;
        let (mut found, mut tokens) = self.find(&store).await?;
        if found.tasks + found.conversations + found.records == 0 && found.values.is_empty() && tokens.count() == 0 {
            aside(&format!("The store has nothing of {name}."));
        } else {
            if !self.yes {
                let what = in_words(&found, &tokens);
                match agrees(&format!("The store has {what} of {name}."), "Delete them for good? [y/N] ").await? {
                    Some(true) => (found, tokens) = self.find(&store).await?,
                    Some(false) => return Err(FailureKind::Canceled.because("nothing was deleted").into()),
                    None => return Err(super::usage(format!("this would delete {what} of {name}; pass --yes"))),
                }
            }
            if tokens.count() > 0
                && let Err(failure) = revoke(&config, name).await
            {
                aside(&format!("The services were not asked to revoke the tokens: {failure}"));
            }
            let what = in_words(&found, &tokens);
            tokens.delete(&*store).await?;
            store.forget_caller(name, &found.values).await?;
            aside(&format!("Deleted {what} of {name}."));
        }
        // Also when nothing was found, since an earlier try may have been cut off just here.
        store
            .vacuum()
            .await
            .map_err(|failure| failure.about("the file may still have what was deleted; run this again"))?;

        if common.json {
            let Belongings { tasks, conversations, values, mentions, .. } = &found;
            let mentions: Vec<_> =
                mentions.iter().map(|StoredKey { plugin, key }| json!({"plugin": plugin, "key": key})).collect();
            put_json(
                &json!({"tasks": tasks, "conversations": conversations, "tokens": tokens.count(), "values": values.len(), "mentions": mentions}),
            );
        } else if !found.mentions.is_empty() {
            aside("Kept these values, whose keys only mention the name. Pass --mentions to delete them too:");
            aside(&some_of(
                found.mentions.iter().map(|StoredKey { plugin, key }| format!("{key:?} of {plugin}")).collect(),
            ));
        }
        if config.settings.callers.contains_key(name) {
            aside(&format!("The config still admits {name}; remove [callers.{name}] to shut them out."));
        }
        Ok(())
    }

    /// What is to be deleted. A task that is running would write more, so that is refused.
    async fn find(&self, store: &SqlStore) -> Result<(Belongings, TokenIndex)> {
        let mut found = store.belongings(&self.name).await?;
        if found.running > 0 {
            return Err(FailureKind::Invalid.because(format!(
                "{} has {} running; wait, or use `sandgate tasks cancel`, and run this again",
                self.name,
                counted(found.running, "task")
            )));
        }
        if self.mentions {
            found.values.append(&mut found.mentions);
        }
        Ok((found, TokenIndex::read(store).await?.of(&self.name)))
    }
}

/// Disconnects the person's accounts, which asks each service to revoke its token.
async fn revoke(config: &Config, person: &str) -> Result<()> {
    for account in wiring::accounts(config, &Foundation::open(config).await?)? {
        account.disconnect(person).await?;
    }
    Ok(())
}

/// A warning if the store has data of callers that the config no longer has.
pub(super) async fn left_behind(config: &Config, store: &SqlStore) -> Result<Option<String>> {
    let mut names = store.owners().await?;
    names.extend(TokenIndex::read(store).await?.people());
    let settings = &config.settings;
    let may_call = |name: &str| {
        OWN_NAMES.contains(&name)
            || settings.callers.contains_key(name)
            || (name.starts_with(BY_TOKEN) && settings.jwt.is_some())
    };
    names.retain(|name| !may_call(name));
    Ok((!names.is_empty()).then(|| {
        format!(
            "the store has data of callers that the config does not: {}. A new caller with such a name would read it; \
             delete it with `sandgate callers forget NAME`",
            some_of(names.into_iter().collect())
        )
    }))
}

fn in_words(found: &Belongings, tokens: &TokenIndex) -> String {
    format!(
        "{}, {}, {} and {}",
        counted(found.tasks, "task"),
        counted(found.conversations, "conversation"),
        counted(tokens.count() as u64, "token"),
        counted(found.values.len() as u64, "plugin value"),
    )
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn some_of(items: Vec<String>) -> String {
    match items.split_at_checked(SHOWN).filter(|(_, more)| !more.is_empty()) {
        Some((first, more)) => format!("{}, and {} more", first.join(", "), more.len()),
        None => items.join(", "),
    }
}
