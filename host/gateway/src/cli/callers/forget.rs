//! `sandgate callers forget`: erasing what the store has of one person.

use std::{fmt, io};

use sandgate_agent::USAGE_INTERVAL;
use sandgate_confine::{Home, label, remove_abandoned};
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
        let mut found = self.find(&config, &store).await?;
        // An erasure that fails is known by this on the next try, when nothing else may be left of the name.
        let erasure = label(name);
        if !found.counts().is_empty() {
            if !self.yes {
                self.confirm(&found).await?;
                found = self.find(&config, &store).await?;
            }
            store.begin_erasure(&erasure).await?;
            if found.is_in_store() {
                found.delete_stored(&config, &store, name).await?;
            }
        }
        let is_erasing = store.is_erasing(&erasure).await?;
        // A failure with the files must not hold up the store's rewriting.
        let files = if is_erasing || self.yes { found.delete_files(&config) } else { Ok(()) };
        if !found.counts().is_empty() {
            aside(&format!("Deleted {found} of {name}. The log, the audit file and backups are as they were."));
        }
        if !is_erasing && !found.stored.has_labels {
            files?;
            found.tell_of_mentions();
            return Err(unknown(&store, name).await?.into());
        }
        if store.needs_vacuum().await? {
            if matches!(Storage::of(&config)?, Storage::File(_)) {
                aside("Rewriting the store's file, so that none of that stays in it…");
            }
            let advice = "the file may still have what was deleted; run this again";
            store.vacuum().await.map_err(|failure| failure.about(advice))?;
        }
        files?;
        store.end_erasure(&erasure).await?;
        self.report(common, &config, &found);
        Ok(())
    }

    async fn confirm(&self, found: &Found) -> Done {
        let mut what = format!("{found} of {}", self.name);
        if !found.stored.values.is_empty() {
            what += &format!(". The values are {}", some_keys(&found.stored.values));
        }
        match agrees(&format!("The gateway has {what}."), "Delete them for good? [y/N] ").await? {
            Some(true) => Ok(()),
            Some(false) => Err(FailureKind::Canceled.because("nothing was deleted").into()),
            None => Err(usage(format!("pass --yes to delete {what}"))),
        }
    }

    /// Tells of what is left.
    fn report(&self, common: &Common, config: &Config, found: &Found) {
        let (Belongings { tasks, conversations, records, has_labels, values, mentions, .. }, name) =
            (&found.stored, &self.name);
        let keeps_labels = *has_labels && found.labels == OwnLabels::Keep;
        if common.json {
            let mentions: Vec<_> =
                mentions.iter().map(|StoredKey { plugin, key }| json!({"plugin": plugin, "key": key})).collect();
            put_json(&json!({
                "tasks": tasks, "conversations": conversations, "tokens": found.tokens.count(), "values": values.len(),
                "homes": found.homes.len(), "records": records, "mentions": mentions, "keptLabels": keeps_labels,
            }));
        } else {
            found.tell_of_mentions();
        }
        if config.settings.callers.contains_key(name) {
            aside(&format!("The config still admits {name}; remove [callers.{name}] to shut them out."));
        }
        let has_confined_server = config.settings.upstreams.values().any(|upstream| upstream.allow.is_some());
        if has_confined_server && found.homes.is_empty() {
            aside(&format!(
                "No server has files of {name} in {}. If the gateway has another cache, run this again with its SANDGATE_CACHE.",
                config.cache().display()
            ));
        }
        if keeps_labels {
            aside(&format!(
                "Kept the prompt-injection labels of {name}, who can still call; `sandgate labels clear {name}` clears them."
            ));
        }
    }

    /// What is to be deleted. A task that is running would write more, so that is refused.
    async fn find(&self, config: &Config, store: &SqlStore) -> Result<Found> {
        if store.has_lease().await? {
            // By then a running gateway has stored its counts of the caller's last calls.
            tokio::time::sleep(USAGE_INTERVAL * 3 / 2).await;
        }
        let everyone = store.owners().await?.into_iter().chain(config.settings.callers.keys().cloned()).collect();
        let mut stored = store.belongings(&self.name, &everyone).await?;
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
        Ok(Found {
            stored,
            tokens: TokenIndex::read(store).await?.of(&self.name),
            homes: homes(config, &self.name).map_err(out_of_reach)?,
            labels: if may_call(config, &self.name) { OwnLabels::Keep } else { OwnLabels::Delete },
        })
    }
}

/// The one kind of thing that is kept in files, and not in the store.
const HOME: &str = "server home";

/// What the gateway has of a caller.
struct Found {
    stored: Belongings,
    tokens: TokenIndex,
    /// The home folders of the confined servers that ran for this caller alone.
    homes: Vec<Home>,
    labels: OwnLabels,
}

impl Found {
    /// How much there is to delete, for each kind that has any.
    fn counts(&self) -> Vec<(u64, &'static str)> {
        let Belongings { tasks, conversations, records, has_labels, labels_quote, ref values, .. } = self.stored;
        // Labels that are kept still lose what they quote.
        let changes_labels = labels_quote || (has_labels && self.labels == OwnLabels::Delete);
        let all = [
            (tasks, "task"),
            (conversations, "conversation"),
            (self.tokens.count() as u64, "token"),
            (values.len() as u64, "plugin value"),
            (self.homes.len() as u64, HOME),
            (records + u64::from(changes_labels), "other record"),
        ];
        all.into_iter().filter(|(count, _)| *count > 0).collect()
    }

    fn is_in_store(&self) -> bool {
        self.counts().iter().any(|(_, thing)| *thing != HOME)
    }

    async fn delete_stored(&self, config: &Config, store: &SqlStore, name: &str) -> Result<()> {
        if self.tokens.count() > 0
            && let Err(failure) = revoke(config, name).await
        {
            aside(&format!("The services were not asked to revoke the tokens: {failure}"));
        }
        self.tokens.delete(store).await?;
        store.forget_caller(name, &self.stored.values, self.labels).await
    }

    /// Tries every folder, and gives the first failure. Afterwards `homes` has only those that were emptied. Nothing tells
    /// whose an abandoned temporary folder was, so they all go.
    fn delete_files(&mut self, config: &Config) -> Result<()> {
        let mut failures = Vec::new();
        self.homes.retain(|home| home.empty().map_err(|error| failures.push(error)).is_ok());
        let folders = wiring::server_folders(config).map_err(out_of_reach)?;
        let swept = folders.iter().flat_map(|folder| remove_abandoned(folder));
        let count = swept.filter_map(|outcome| outcome.map_err(|error| failures.push(error)).ok()).count() as u64;
        if count > 0 {
            aside(&format!("Deleted {} that no server was using.", counted(count, "temporary folder")));
        }
        failures.into_iter().next().map_or(Ok(()), |error| Err(out_of_reach(error)))
    }

    fn tell_of_mentions(&self) {
        if !self.stored.mentions.is_empty() {
            aside("Kept these values, whose keys only mention the name. Pass --mentions to delete them too:");
            aside(&some_keys(&self.stored.mentions));
        }
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<_> = self.counts().into_iter().map(|(count, thing)| counted(count, thing)).collect();
        f.write_str(&counts.join(", "))
    }
}

fn homes(config: &Config, name: &str) -> io::Result<Vec<Home>> {
    let folders = wiring::server_folders(config)?;
    let homes: io::Result<Vec<_>> = folders.iter().map(|folder| Home::all_of(name, folder)).collect();
    Ok(homes?.into_iter().flatten().collect())
}

fn out_of_reach(error: io::Error) -> Failure {
    FailureKind::Failed
        .because(format!("cannot delete the servers' files: {error}; mend that, and run this again with --yes"))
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
