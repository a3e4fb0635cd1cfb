//! RFC 8693: the issuer gives a token for the service in return for the caller's own, which goes nowhere else.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{Caller, Consent, Failure, FailureKind, Result, TokenSource};
use url::Url;

use crate::{
    Settings, Subjects,
    client::{Client, Tokens},
    lister::Lister,
};

const GRANT: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

/// With more holders than this, all their tokens are exchanged anew.
const MAX_HOLDERS: usize = 100_000;

/// Locked while a token is exchanged, so that one holder's calls share it.
type Slot = Arc<tokio::sync::Mutex<Option<Tokens>>>;

/// One service's exchanged tokens. They are kept in memory.
pub struct Exchange {
    settings: Settings,
    client: Client,
    subjects: Arc<Subjects>,
    slots: Mutex<HashMap<String, Slot>>,
    lister: Lister,
}

impl Exchange {
    /// Nothing is exchanged yet.
    pub fn new(settings: Settings, token_url: Url, subjects: Arc<Subjects>) -> Self {
        let (slots, lister) = Default::default();
        Self { client: Client::at(token_url, &settings), settings, subjects, slots, lister }
    }

    /// Whose token the caller's requests are made with. The lister may have none.
    async fn holder_for(&self, caller: &Caller) -> Result<Option<String>> {
        if !caller.is_lister {
            let keyed = || {
                FailureKind::Denied.because(format!(
                    "it is reached with a token made from the caller's own, and {} has none; sign in at the issuer",
                    caller.id()
                ))
            };
            return Subjects::holder(caller).map(Some).ok_or_else(keyed);
        }
        if self.lister.needs_token() || self.settings.list_as.is_some() {
            for holder in self.lister.in_turn(self.subjects.holders(self.settings.list_as.as_deref()).await?) {
                if self.subjects.token(&holder).await?.is_some() {
                    return Ok(Some(holder));
                }
            }
        }
        Ok(None)
    }

    fn slot(&self, holder: &str) -> Slot {
        let mut slots = self.slots.lock();
        if slots.len() >= MAX_HOLDERS {
            slots.clear();
        }
        slots.entry(holder.into()).or_default().clone()
    }

    async fn exchange(&self, holder: &str) -> Result<Tokens> {
        let Some(subject) = self.subjects.token(holder).await? else {
            let account = self.settings.name.clone();
            let advice = format!(
                "To go on, send any request with a new token: {account} is reached with yours, which has expired"
            );
            return Err(Consent { account, holder: holder.into(), url: None, advice, at: chrono::Utc::now() }.missing());
        };
        let scope = self.settings.scopes.join(" ");
        let mut form = vec![("grant_type", GRANT), ("subject_token", &subject), ("subject_token_type", ACCESS_TOKEN)];
        form.extend(self.settings.audience.as_deref().map(|audience| ("audience", audience)));
        form.extend((!scope.is_empty()).then_some(("scope", &*scope)));
        match self.client.request(&self.settings, form).await {
            Ok(tokens) if tokens.access == subject => {
                Err(FailureKind::Denied
                    .because("the issuer gave the caller's own token back, which goes to no upstream"))
            }
            Err(failure) if failure.kind == FailureKind::Denied => {
                self.subjects.demote(holder, &subject).await.and(Err(failure))
            }
            exchanged => exchanged.map(Tokens::short_lived),
        }
    }
}

#[async_trait]
impl TokenSource for Exchange {
    fn is_personal(&self) -> bool {
        true
    }

    async fn token(&self, caller: &Caller) -> Result<Option<String>> {
        let Some(holder) = self.holder_for(caller).await? else { return Ok(None) };
        let slot = self.slot(&holder);
        let mut current = slot.lock().await;
        let fresh = match current.take().filter(|tokens| !tokens.are_due()) {
            Some(fresh) => fresh,
            None => self.exchange(&holder).await.map_err(|failure| match caller.is_lister {
                true => self.lister.nobody(&failure.message),
                false => failure,
            })?,
        };
        Ok(Some(current.insert(fresh).access.clone()))
    }

    async fn renew(&self, caller: &Caller, refused: Option<&str>, _: &str) -> Result<bool> {
        if refused.is_none() {
            self.lister.was_refused();
        }
        let Some(holder) = self.holder_for(caller).await? else { return Ok(false) };
        self.slot(&holder).lock().await.take_if(|tokens| refused == Some(&tokens.access));
        Ok(true)
    }

    fn listing_failed(&self) {
        self.lister.pass_on();
    }

    fn remedy(&self, caller: &Caller, _: &str) -> Option<Failure> {
        caller
            .is_lister
            .then(|| self.lister.nobody("they are listed at the first request of someone who has signed in"))
    }
}
