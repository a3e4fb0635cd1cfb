//! Whether a call that has lacked a person's tokens would now have them.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{Consent, Consents, Result};

use crate::{Account, Subjects};

/// Where people's own tokens come from.
pub struct PersonalTokens {
    /// The services that each person logs in to.
    pub accounts: Vec<Arc<Account>>,
    /// What is exchanged for the other services.
    pub subjects: Arc<Subjects>,
}

#[async_trait]
impl Consents for PersonalTokens {
    async fn is_given(&self, Consent { account, holder, at, .. }: &Consent) -> Result<bool> {
        Ok(match self.accounts.iter().find(|own| own.name() == account) {
            Some(account) => account.connection(holder).await?.is_some_and(|login| login.since > *at),
            None => self.subjects.token(holder).await?.is_some(),
        })
    }
}
