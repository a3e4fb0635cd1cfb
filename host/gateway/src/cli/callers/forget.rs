//! `sandgate callers forget`: erasing what the store has of one person.

use std::fmt;

use sandgate_agent::USAGE_INTERVAL;
use sandgate_core::{Failure, FailureKind, Result};
use sandgate_oauth::TokenIndex;
use sandgate_store::{Belongings, OwnLabels, SqlStore, StoredKey};
use serde_json::json;

use super::{known, may_call, some_of};
use crate::{
    Config,
    callers::{BY_TOKEN, name_of},
    cli::{
        Common, Done, Exit,
        operator::agrees,
        terminal::{aside, put_json},
        usage,
    },
    storage::Storage,
    wiring::{self, Foundation},
};

#[derive(clap::Args)]
pub(in crate::cli) struct Forget {
    /// The caller's name, as `sandgate callers list` shows it
    #[arg(value_parser = caller_name)]
    name: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Also delete plugins' values whose keys only mention the name
    #[arg(long)]
    mentions: bool,
}

impl Forget {
    pub(super) async fn run(self, common: &Common) -> Done {
        let (config, name) = (common.config()?, self.name.as_str());
        let store = Storage::open_existing(&config).await.map_err(Exit::Usage)?;
        // A client that may still call has not forgotten what it has read.
        let labels = if may_call(&config, name) { OwnLabels::Keep } else { OwnLabels::Delete };
        let mut found = self.find(&store).await?;
        if found.is_nothing(labels) {
            if !found.stored.has_labels && found.stored.mentions.is_empty() && !store.needs_vacuum().await? {
                return Err(unknown(&store, name).await?.into());
            }
        } else {
            if !self.yes {
                self.confirm(&found).await?;
                found = self.find(&store).await?;
            }
            if found.tokens.count() > 0
                && let Err(failure) = revoke(&config, name).await
            {
                aside(&format!("The services were not asked to revoke the tokens: {failure}"));
            }
            found.tokens.delete(&*store).await?;
            store.forget_caller(name, &found.stored.values, labels).await?;
            aside(&format!("Deleted {found} of {name}. The log, the audit file and backups are as they were."));
        }
        if store.needs_vacuum().await? {
            if matches!(Storage::of(&config)?, Storage::File(_)) {
                aside("Rewriting the store's file, so that none of that stays in it…");
            }
            let advice = "the file may still have what was deleted; run this again";
            store.vacuum().await.map_err(|failure| failure.about(advice))?;
        }
        self.report(common, &config, &found);
        Ok(())
    }

    async fn confirm(&self, found: &Found) -> Done {
        let mut what = format!("{found} of {}", self.name);
        if !found.stored.values.is_empty() {
            what += &format!(". The values are {}", some_keys(&found.stored.values));
        }
        match agrees(&format!("The store has {what}."), "Delete them for good? [y/N] ").await? {
            Some(true) => Ok(()),
            Some(false) => Err(FailureKind::Canceled.because("nothing was deleted").into()),
            None => Err(usage(format!("pass --yes to delete {what}"))),
        }
    }

    /// Tells of what is left.
    fn report(&self, common: &Common, config: &Config, Found { stored, tokens }: &Found) {
        let (Belongings { tasks, conversations, records, has_labels, values, mentions, .. }, name) =
            (stored, &self.name);
        if common.json {
            let mentions: Vec<_> =
                mentions.iter().map(|StoredKey { plugin, key }| json!({"plugin": plugin, "key": key})).collect();
            put_json(&json!({
                "tasks": tasks, "conversations": conversations, "tokens": tokens.count(), "values": values.len(),
                "records": records, "mentions": mentions,
            }));
        } else if !mentions.is_empty() {
            aside("Kept these values, whose keys only mention the name. Pass --mentions to delete them too:");
            aside(&some_keys(mentions));
        }
        if config.settings.callers.contains_key(name) {
            aside(&format!("The config still admits {name}; remove [callers.{name}] to shut them out."));
        }
        if *has_labels && may_call(config, name) {
            aside(&format!(
                "Kept the prompt-injection labels of {name}, who can still call; `sandgate labels clear {name}` clears them."
            ));
        }
    }

    /// What is to be deleted. A task that is running would write more, so that is refused.
    async fn find(&self, store: &SqlStore) -> Result<Found> {
        if store.has_lease().await? {
            // By then a running gateway has stored its counts of the caller's last calls.
            tokio::time::sleep(USAGE_INTERVAL * 3 / 2).await;
        }
        let mut stored = store.belongings(&self.name).await?;
        if stored.running > 0 {
            return Err(FailureKind::Invalid.because(format!(
                "{} has {} running; wait, or use `sandgate tasks cancel`, and run this again",
                self.name,
                counted(stored.running, "task")
            )));
        }
        if self.mentions {
            // They come first, since those are the ones to look at before agreeing.
            stored.values.splice(..0, stored.mentions.drain(..));
        }
        Ok(Found { stored, tokens: TokenIndex::read(store).await?.of(&self.name) })
    }
}

/// What the store has of a caller.
struct Found {
    stored: Belongings,
    tokens: TokenIndex,
}

impl Found {
    fn is_nothing(&self, labels: OwnLabels) -> bool {
        let Belongings { tasks, conversations, records, has_labels, ref values, .. } = self.stored;
        let has_labels = has_labels && labels == OwnLabels::Delete;
        tasks + conversations + records == 0 && values.is_empty() && self.tokens.count() == 0 && !has_labels
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Belongings { tasks, conversations, records, has_labels, ref values, .. } = self.stored;
        let all = [
            (tasks, "task"),
            (conversations, "conversation"),
            (self.tokens.count() as u64, "token"),
            (values.len() as u64, "plugin value"),
            (records + u64::from(has_labels), "other record"),
        ];
        let some: Vec<_> =
            all.into_iter().filter(|(count, _)| *count > 0).map(|(count, thing)| counted(count, thing)).collect();
        f.write_str(&some.join(", "))
    }
}

/// Disconnects the person's accounts, which asks each service to revoke its token.
async fn revoke(config: &Config, person: &str) -> Result<()> {
    for account in wiring::accounts(config, &Foundation::open(config).await?)? {
        account.disconnect(person).await?;
    }
    Ok(())
}

/// A JWT's subject may be given as its issuer writes it.
fn caller_name(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix(BY_TOKEN) {
        Some(subject) if !subject.contains(['+', '=']) => Ok(name_of(subject)),
        _ if text.starts_with(|c: char| c.is_alphanumeric() || c == '_') => Ok(text.into()),
        _ => Err("no caller can have that name"),
    }
}

/// The failure for a name of which nothing is stored. Whoever erases a person must not take a slip for success.
async fn unknown(store: &SqlStore, name: &str) -> Result<Failure> {
    let wanted = name.to_lowercase().replace('|', "+");
    let described =
        known(store).await?.into_iter().map(|(id, shown)| shown.iter().fold(id, |id, shown| format!("{id} ({shown})")));
    let near: Vec<_> = described.filter(|caller| caller.to_lowercase().contains(&wanted)).collect();
    let advice = match near.is_empty() {
        true => "`sandgate callers list` shows whom it has".into(),
        false => format!("it has {}", some_of(near)),
    };
    Ok(FailureKind::NotFound.because(format!("the store has nothing of {name}; {advice}")))
}

fn some_keys(keys: &[StoredKey]) -> String {
    some_of(keys.iter().map(|StoredKey { plugin, key }| format!("{key:?} of {plugin}")).collect())
}

fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
