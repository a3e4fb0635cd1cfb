//! The operator of a gateway that has no callers: its key, and the console's sign-ins that stand for the key.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::time::Instant;

use super::digest;

/// What the key and each token start with, so that a wrong one can be told from one that is meant for another server.
const PREFIX: &str = "sandgate-";

const LINK_LIFETIME: Duration = Duration::from_secs(10 * 60);
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// Of links, and of sessions. A further one ends the oldest.
const MAX_OPEN: usize = 100;

pub(crate) struct Operator {
    key: [u8; 32],
    links: Expiring,
    sessions: Expiring,
}

/// When each secret expires, by its digest.
#[derive(Default)]
struct Expiring(Mutex<HashMap<[u8; 32], Instant>>);

impl Operator {
    pub(crate) fn new(key: &str) -> Self {
        Self { key: digest(key), links: Expiring::default(), sessions: Expiring::default() }
    }

    pub(crate) fn new_secret() -> String {
        format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 24]>()))
    }

    /// Whether the text has the form of an operator's key or token, valid or not.
    pub(crate) fn is_secret(text: &str) -> bool {
        text.starts_with(PREFIX)
    }

    pub(crate) fn accepts(&self, secret: &str) -> bool {
        let digest = digest(secret);
        self.key.ct_eq(&digest).into() || self.sessions.0.lock().get(&digest).is_some_and(|end| Instant::now() < *end)
    }

    /// A link that signs in once, below the gateway's URL. The code is in the fragment, which no server logs.
    pub(crate) fn new_link(&self) -> String {
        format!("ui/#sign-in={}", self.links.add(hex::encode(rand::random::<[u8; 16]>()), LINK_LIFETIME))
    }

    /// Uses a link's code up, and gives a token for the console.
    pub(crate) fn sign_in(&self, code: &str) -> Option<String> {
        self.links.0.lock().remove(&digest(code)).filter(|end| Instant::now() < *end)?;
        Some(self.sessions.add(Self::new_secret(), SESSION_LIFETIME))
    }
}

impl Expiring {
    fn add(&self, secret: String, lifetime: Duration) -> String {
        let mut open = self.0.lock();
        if open.len() >= MAX_OPEN
            && let Some(oldest) = open.values().min().copied()
        {
            open.retain(|_, end| *end > oldest);
        }
        open.insert(digest(&secret), Instant::now() + lifetime);
        secret
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_link_signs_in_once_and_both_it_and_its_session_expire() {
        let operator = Operator::new("key");
        let [first, second] = [(); 2].map(|()| operator.new_link().split_once('=').unwrap().1.to_owned());
        assert!(!operator.accepts(&first));
        let token = operator.sign_in(&first).unwrap();
        assert_eq!(operator.sign_in(&first), None);

        tokio::time::advance(LINK_LIFETIME).await;
        assert_eq!(operator.sign_in(&second), None);
        assert!(operator.accepts(&token));
        tokio::time::advance(SESSION_LIFETIME).await;
        assert!(!operator.accepts(&token) && operator.accepts("key"));
    }
}
