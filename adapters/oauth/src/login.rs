//! One person's stored tokens for one service, which one process at a time refreshes.
//!
//! An issuer that gets the same refresh token twice takes it for stolen, and revokes the login.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use sandgate_core::{Caller, FailureKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Settings, Vault,
    client::{Client, TIMEOUT, Tokens},
    digest,
    server::authentication,
};

/// If the process that refreshes is gone, another does it after this long.
const LEASE: Duration = TIMEOUT.saturating_mul(2);
const POLL: Duration = Duration::from_millis(50);

/// This form is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    /// As it was at the consent. The refresh token goes to no other server.
    pub(crate) client: Client,
    pub(crate) tokens: Tokens,
    pub(crate) since: DateTime<Utc>,
    /// Scopes that the service has since asked for.
    pub(crate) wanted: Vec<String>,
    /// Until when one process has the refresh token to itself.
    pub(crate) leased_until: Option<DateTime<Utc>>,
}

/// Where a login is kept.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) vault: Arc<Vault>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) name: String,
}

/// What the names of a service's logins start with. Each goes on with its person.
pub(crate) fn prefix(service_id: &str) -> String {
    format!("login/{service_id}/")
}

impl Login {
    pub(crate) fn new(client: Client, tokens: Tokens) -> Self {
        Self { client, since: tokens.received, tokens, wanted: Vec::new(), leased_until: None }
    }

    /// The operator's login as format 2 has it, with its name from here on. None if that has no tokens.
    pub(crate) fn of_format_2(service: &str, stored: &[u8]) -> Option<(String, Self)> {
        let stored: Value = serde_json::from_slice(stored).ok()?;
        let (server, credentials) = (&stored["server"], &stored["credentials"]);
        let list = |value: &Value| Vec::deserialize(value).unwrap_or_default();
        let received = credentials["token_received_at"].as_i64().and_then(DateTime::from_timestamp_secs);
        let tokens = Tokens::read(&credentials["token_response"], received.unwrap_or_else(Utc::now))?;
        let client = Client {
            token_url: server["token_endpoint"].as_str()?.parse().ok()?,
            revocation_url: None,
            may_be_private: true,
            authentication: authentication(&server["token_endpoint_auth_methods_supported"]),
            id: credentials["client_id"].as_str()?.into(),
            secret: stored["client_secret"].as_str().map(Into::into),
            resource: serde_json::from_str::<(String, String)>(service).ok().map(|(_, url)| url),
        };
        let login = Self::new(client, Tokens { scopes: list(&credentials["granted_scopes"]), ..tokens });
        Some((prefix(&digest(service)) + Caller::LOCAL, Self { wanted: list(&stored["wanted"]), ..login }))
    }
}

impl Place {
    pub(crate) async fn read(&self) -> Result<Option<Login>> {
        Ok(self.vault.read(&self.name).await?.map(|read| read.record))
    }

    /// The access token, refreshed if it is due or is the one that was `refused`. None if the person must log in.
    pub(crate) async fn token(&self, refused: Option<&str>) -> Result<Option<String>> {
        loop {
            let Some(read) = self.vault.read::<Login>(&self.name).await? else { return Ok(None) };
            let Login { tokens, leased_until, .. } = &read.record;
            let is_refused = refused == Some(&tokens.access);
            let usable = (!is_refused && !tokens.have_expired()).then(|| tokens.access.clone());
            let is_leased = leased_until.is_some_and(|end| Utc::now() < end);
            match &tokens.refresh {
                None => return Ok(usable),
                Some(_) if usable.is_some() && (is_leased || !tokens.are_due()) => return Ok(usable),
                Some(_) if is_leased => tokio::time::sleep(POLL).await,
                Some(_) => {
                    // A call that is dropped must lose neither the lease nor the one copy of the next refresh token.
                    let place = self.clone();
                    let refreshing = self.vault.refreshes.spawn(async move {
                        let leased = Login { leased_until: Some(Utc::now() + LEASE), ..read.record.clone() };
                        match place.vault.replace(&place.name, Some(&read), Some(&leased)).await? {
                            true => place.refresh(leased).await,
                            false => Ok(None),
                        }
                    });
                    match refreshing.await.map_err(|error| FailureKind::Failed.because(error))? {
                        Ok(None) => {}
                        Ok(fresh) => return Ok(fresh),
                        Err(failure) => return usable.map(Some).ok_or(failure),
                    }
                }
            }
        }
    }

    /// Gives the new access token, unless the login has been revoked, ended or replaced.
    async fn refresh(&self, leased: Login) -> Result<Option<String>> {
        let sent = leased.tokens.refresh.as_deref().unwrap_or_default();
        let form = vec![("grant_type", "refresh_token"), ("refresh_token", sent)];
        let granted = leased.client.request(&self.settings, form).await;
        let is_ours = |login: &Login| login.tokens.refresh == leased.tokens.refresh;
        let settle = |stored: Option<&Login>| {
            let login = stored?.clone();
            let tokens = match &granted {
                _ if !is_ours(&login) => return Some(login),
                Ok(new) => Tokens {
                    refresh: new.refresh.clone().or(login.tokens.refresh),
                    scopes: login.tokens.scopes,
                    ..new.clone()
                },
                Err(failure) if failure.kind == FailureKind::Denied => return None,
                Err(_) => login.tokens,
            };
            Some(Login { tokens, leased_until: None, ..login })
        };
        let before = loop {
            match self.vault.edit(&self.name, settle).await {
                Err(failure) if failure.kind == FailureKind::Unavailable => tokio::time::sleep(10 * POLL).await,
                settled => break settled?,
            }
        };
        match granted {
            Ok(new) => Ok(before.filter(is_ours).map(|_| new.access)),
            Err(failure) if failure.kind == FailureKind::Denied => {
                tracing::warn!("a login to {} has ended: {failure}", self.settings.name);
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }
}
