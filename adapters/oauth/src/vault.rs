//! Records in the store that only a holder of its key can read or change.

use std::sync::Arc;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sandgate_core::{Failure, FailureKind, Result, Store, Write, Written};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tokio_util::task::TaskTracker;

use crate::login::Login;

/// The variable that has the key.
pub const KEY_VARIABLE: &str = "SANDGATE_STORE_KEY";

/// Whose data the records are. No plugin's name has a control character.
pub(crate) const OWNER: &str = "\u{1}tokens";

/// Whose the logins of format 2 are, which were not encrypted.
const PLAIN_OWNER: &str = "\u{1}logins";

const QUOTA: usize = 1 << 30;
pub(crate) const PAGE: u32 = 1000;

/// The store's tokens.
pub struct Vault {
    store: Arc<dyn Store>,
    key: Option<Key>,
    pub(crate) refreshes: TaskTracker,
}

struct Key(LessSafeKey);

/// A record, with the bytes that it was read from.
pub(crate) struct Read<T> {
    pub(crate) record: T,
    sealed: Vec<u8>,
}

impl Vault {
    /// Fails if the store has tokens that this key cannot open. Those that are not yet encrypted are from here on.
    pub async fn open(store: Arc<dyn Store>, key: Option<&str>) -> Result<Self> {
        let vault = Self { store, key: key.map(Key::new).transpose()?, refreshes: TaskTracker::new() };
        if let Some(name) = vault.store.keys(OWNER, "", None, 1).await?.0.pop() {
            vault.read::<serde::de::IgnoredAny>(&name).await?;
        }
        for service in vault.store.keys(PLAIN_OWNER, "", None, PAGE).await?.0 {
            let plain = vault.store.value(PLAIN_OWNER, &service).await?.0.unwrap_or_default();
            if let Some((name, login)) = Login::of_format_2(&service, &plain) {
                vault.replace(&name, None, Some(&login)).await?;
            }
            remove(&*vault.store, PLAIN_OWNER, &service).await?;
            vault.store.empty_log().await?;
        }
        Ok(vault)
    }

    /// Waits for the refreshes under way. Each holds the only copy of a login's next refresh token.
    pub async fn settle(&self) {
        self.refreshes.close();
        drop(tokio::time::timeout(crate::client::TIMEOUT, self.refreshes.wait()).await);
    }

    /// Deletes every token, which takes no key. Gives how many records there were.
    pub async fn forget_all(store: &dyn Store) -> Result<usize> {
        let mut count = 0;
        for owner in [OWNER, PLAIN_OWNER] {
            while let Some(name) = store.keys(owner, "", None, 1).await?.0.pop() {
                remove(store, owner, &name).await?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// Fails if it has no key, and so can keep nothing.
    pub fn require_key(&self) -> Result<()> {
        self.key().map(drop)
    }

    fn key(&self) -> Result<&Key> {
        self.key.as_ref().ok_or_else(|| {
            FailureKind::Invalid.because(format!(
                "tokens are stored encrypted, so set {KEY_VARIABLE}, the same on each replica; make one with `openssl rand -hex 32`"
            ))
        })
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Read<T>>> {
        let Some(sealed) = self.store.value(OWNER, name).await?.0 else { return Ok(None) };
        let record = serde_json::from_slice(&self.key()?.open(name, &sealed).ok_or_else(wrong_key)?);
        let damaged =
            |_| FailureKind::Failed.because("a stored token is damaged; `sandgate forget-tokens` deletes all");
        Ok(Some(Read { record: record.map_err(damaged)?, sealed }))
    }

    /// Sets or deletes a record, unless it has changed since it was read. Says whether it did.
    pub(crate) async fn replace<T: Serialize>(
        &self,
        name: &str,
        before: Option<&Read<T>>,
        now: Option<&T>,
    ) -> Result<bool> {
        let sealed = now.map(|now| self.key()?.seal(name, serde_json::json!(now).to_string())).transpose()?;
        let expected = Some(before.map(|before| &before.sealed[..]));
        let write = Write::Value {
            owner: OWNER,
            caller: None,
            key: name,
            value: sealed.as_deref(),
            expected,
            quota: QUOTA,
            labels: Default::default(),
        };
        Ok(self.store.write(write, None).await? == Written::Done)
    }

    /// Makes a record of what it is now, however many others change it meanwhile. Gives what it was.
    pub(crate) async fn edit<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        edit: impl Fn(Option<&T>) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            let before = self.read(name).await?;
            let now = edit(before.as_ref().map(|before| &before.record));
            if self.replace(name, before.as_ref(), now.as_ref()).await? {
                return Ok(before.map(|before| before.record));
            }
        }
    }

    /// The first names that start so, without that start.
    pub(crate) async fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self.store.keys(OWNER, prefix, None, PAGE).await?.0;
        Ok(names.into_iter().map(|name| name[prefix.len()..].into()).collect())
    }
}

pub(crate) async fn remove(store: &dyn Store, owner: &str, key: &str) -> Result<()> {
    store
        .write(
            Write::Value {
                owner,
                caller: None,
                key,
                value: None,
                expected: None,
                quota: QUOTA,
                labels: Default::default(),
            },
            None,
        )
        .await
        .map(drop)
}

fn wrong_key() -> Failure {
    FailureKind::Invalid.because(format!(
        "the store's tokens were encrypted with another key; set {KEY_VARIABLE} to that, or put its file back. If it is lost, \
         run `sandgate forget-tokens`, and everyone connects again"
    ))
}

/// A record is its nonce and then its ciphertext. Its name is authenticated too, so that one person's cannot be copied
/// to another's place.
impl Key {
    fn new(text: &str) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(text.trim())).ok();
        let short = || {
            FailureKind::Invalid
                .because(format!("{KEY_VARIABLE} needs 16 characters or more; make one with `openssl rand -hex 32`"))
        };
        key.filter(|_| text.trim().chars().count() >= 16).map(|key| Self(LessSafeKey::new(key))).ok_or_else(short)
    }

    fn seal(&self, name: &str, plain: String) -> Result<Vec<u8>> {
        let (nonce, mut bytes) = (rand::random::<[u8; NONCE_LEN]>(), plain.into_bytes());
        let sealed = self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(name), &mut bytes);
        sealed.map_err(|_| FailureKind::OverLimit.because("a token is too long to be encrypted"))?;
        Ok([&nonce[..], &bytes].concat())
    }

    fn open(&self, name: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk()?;
        let mut bytes = rest.to_vec();
        Some(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(name), &mut bytes).ok()?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_opens_only_with_its_key_and_under_its_name() {
        let [key, other] = ["sixteen letters.", "Sixteen letters."].map(|text| Key::new(text).unwrap());
        let sealed = key.seal("login/ann", "token".into()).unwrap();
        assert_eq!(key.open("login/ann", &sealed).unwrap(), b"token");
        assert_eq!((key.open("login/bob", &sealed), other.open("login/ann", &sealed)), (None, None));
        assert_ne!(key.seal("login/ann", "token".into()).unwrap(), sealed);
        assert!(Key::new("fifteen letters").is_err());
    }
}
