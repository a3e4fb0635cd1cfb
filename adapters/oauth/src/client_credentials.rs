//! The gateway's own tokens, by its client id and secret.

use async_trait::async_trait;
use sandgate_core::{Caller, Failure, Result, TokenSource};
use tokio::sync::Mutex;

use crate::{
    Settings,
    client::{Client, Tokens},
    server::Server,
};

/// One client's token, which is fetched anew when it runs out. Callers that come meanwhile share it.
pub struct ClientCredentials {
    settings: Settings,
    current: Mutex<Option<Tokens>>,
}

impl ClientCredentials {
    /// Nothing is fetched yet.
    pub fn new(settings: Settings) -> Self {
        Self { settings, current: Mutex::default() }
    }

    async fn fetch(&self) -> Result<Tokens> {
        let (settings, mut scopes) = (&self.settings, self.settings.scopes.clone());
        let client = match &settings.token_url {
            Some(url) => Client::at(url.clone(), settings),
            None => {
                let server = Server::of(settings, None).await?;
                if scopes.is_empty() {
                    scopes = server.manager.select_scopes(None, &[]);
                }
                let client = server.client(settings.client_id.clone().unwrap_or_default())?;
                Client { resource: Some(settings.service.to_string()), ..client }
            }
        };
        let scope = scopes.join(" ");
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!scope.is_empty()).then_some(("scope", &*scope)));
        form.extend(settings.audience.as_deref().map(|audience| ("audience", audience)));
        client.request(settings, form).await.map(Tokens::short_lived)
    }
}

#[async_trait]
impl TokenSource for ClientCredentials {
    fn is_personal(&self) -> bool {
        false
    }

    async fn token(&self, _: &Caller) -> Result<Option<String>> {
        let mut current = self.current.lock().await;
        let fresh = match current.take().filter(|tokens| !tokens.are_due()) {
            Some(fresh) => fresh,
            None => self.fetch().await?,
        };
        Ok(Some(current.insert(fresh).access.clone()))
    }

    async fn renew(&self, _: &Caller, refused: Option<&str>, _: &str) -> Result<bool> {
        self.current.lock().await.take_if(|tokens| refused == Some(&tokens.access));
        Ok(true)
    }

    fn remedy(&self, _: &Caller, _: &str) -> Option<Failure> {
        None
    }
}
