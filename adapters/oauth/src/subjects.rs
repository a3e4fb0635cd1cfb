//! Callers' own tokens, kept so that work which outlasts their request can still exchange one.
//!
//! A person has one for each client and scope that they sign in with, so no client gains from another's.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use sandgate_core::{Caller, Result};
use serde::{Deserialize, Serialize};

use crate::{Vault, digest};

pub(crate) const PREFIX: &str = "subject/";

/// How long a token that has been noted is not looked at again, and how many such are remembered.
const NOTED_FOR: TimeDelta = TimeDelta::seconds(30);
const MAX_NOTED: usize = 100_000;

/// The token of each holder that lasts longest.
pub struct Subjects {
    vault: Arc<Vault>,
    noted: Mutex<HashMap<String, DateTime<Utc>>>,
}

/// This form is stored.
#[derive(Serialize, Deserialize)]
struct Subject {
    token: String,
    expires: DateTime<Utc>,
}

impl Subjects {
    /// Nothing is read yet.
    pub fn new(vault: Arc<Vault>) -> Self {
        Self { vault, noted: Mutex::default() }
    }

    /// Whose token the caller's is. None if it has come with none.
    pub fn holder(caller: &Caller) -> Option<String> {
        Some(format!("{}/{}", caller.name.as_ref()?, caller.sign_in.as_ref()?.grant))
    }

    /// Keeps a valid token that a caller has sent. Says whether the store had none as good.
    pub async fn note(&self, holder: &str, token: &str, expires: DateTime<Utc>) -> Result<bool> {
        let (id, name, now) = (digest(token), format!("{PREFIX}{holder}"), Utc::now());
        if self.noted.lock().get(&id).is_some_and(|until| now < *until) {
            return Ok(false);
        }
        let is_new = loop {
            let before = self.vault.read::<Subject>(&name).await?;
            if before.as_ref().is_some_and(|before| before.record.token == token || before.record.expires > expires) {
                break false;
            }
            if self.vault.replace(&name, before.as_ref(), Some(&Subject { token: token.into(), expires })).await? {
                break true;
            }
        };
        let mut noted = self.noted.lock();
        if noted.len() >= MAX_NOTED {
            noted.clear();
        }
        noted.insert(id, now + NOTED_FOR);
        Ok(is_new)
    }

    /// The holder's token, unless it has expired.
    pub(crate) async fn token(&self, holder: &str) -> Result<Option<String>> {
        let subject = self.vault.read::<Subject>(&format!("{PREFIX}{holder}")).await?.map(|read| read.record);
        Ok(subject.filter(|subject| Utc::now() < subject.expires).map(|subject| subject.token))
    }

    /// Lets any other token take the place of one that its issuer refuses.
    pub(crate) async fn demote(&self, holder: &str, token: &str) -> Result<()> {
        let name = format!("{PREFIX}{holder}");
        if let Some(before) = self.vault.read::<Subject>(&name).await?.filter(|read| read.record.token == token) {
            let expires = before.record.expires.min(Utc::now() + NOTED_FOR * 2);
            self.vault.replace(&name, Some(&before), Some(&Subject { token: token.into(), expires })).await?;
        }
        Ok(())
    }

    /// The holders that have a token, or those of one person.
    pub(crate) async fn holders(&self, person: Option<&str>) -> Result<Vec<String>> {
        let start = person.map(|person| format!("{person}/")).unwrap_or_default();
        let rests = self.vault.names(&format!("{PREFIX}{start}")).await?;
        Ok(rests.into_iter().map(|rest| format!("{start}{rest}")).collect())
    }
}
