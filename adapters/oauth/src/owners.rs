//! Whose the store's tokens are. Their names say so, and so none of this takes the key.

use std::collections::BTreeSet;

use sandgate_core::{Result, Store};

use crate::{
    account::consent_slot,
    subjects,
    vault::{OWNER, PAGE, remove},
};

/// The names of all records in the vault.
pub struct TokenIndex(Vec<String>);

impl TokenIndex {
    /// Reads them.
    pub async fn read(store: &dyn Store) -> Result<Self> {
        let mut names = Vec::<String>::new();
        loop {
            let page = store.keys(OWNER, "", names.last().map(String::as_str), PAGE).await?.0;
            if page.is_empty() {
                return Ok(Self(names));
            }
            names.extend(page);
        }
    }

    /// Everyone who has a token.
    pub fn people(&self) -> BTreeSet<String> {
        self.0.iter().filter_map(|name| person_of(name)).map(Into::into).collect()
    }

    /// How many records there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Just this person's logins, tokens to exchange and open consents.
    #[must_use]
    pub fn of(mut self, person: &str) -> Self {
        let is_own_consent =
            |slot: &str| slot.split_once('.').is_some_and(|(service, _)| slot == consent_slot(service, person));
        self.0.retain(|name| {
            person_of(name) == Some(person) || name.strip_prefix("consent/").is_some_and(is_own_consent)
        });
        self
    }

    /// Deletes the records.
    pub async fn delete(&self, store: &dyn Store) -> Result<()> {
        for name in &self.0 {
            remove(store, OWNER, name).await?;
        }
        Ok(())
    }
}

/// `login/SERVICE/PERSON` or `subject/PERSON/GRANT`.
fn person_of(name: &str) -> Option<&str> {
    match name.strip_prefix(subjects::PREFIX) {
        Some(holder) => Some(holder.rsplit_once('/')?.0),
        None => Some(name.strip_prefix("login/")?.split_once('/')?.1),
    }
}
