//! OAuth tokens by client credentials.

use std::time::{Duration, Instant};

use sandgate_core::{FailureKind, Result};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use crate::{client_for, read_body, successful, unreachable};

/// OAuth client credentials.
pub struct OAuthClient {
    /// Where tokens come from.
    pub token_url: Url,
    /// The client's id.
    pub id: String,
    /// The client's secret.
    pub secret: String,
    /// The scope to ask for.
    pub scope: Option<String>,
}

/// One client's token, which is fetched anew when it runs out.
pub struct Tokens {
    client: OAuthClient,
    current: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    /// Nothing is fetched yet.
    pub fn new(client: OAuthClient) -> Self {
        Self { client, current: Mutex::default() }
    }

    /// A token that has not run out. Callers that come while one is fetched share it.
    pub async fn get(&self) -> Result<String> {
        let mut current = self.current.lock().await;
        let fresh = match current.take().filter(|(_, expires)| Instant::now() < *expires) {
            Some(fresh) => fresh,
            None => self.client.token().await.map_err(|failure| failure.about("no OAuth token"))?,
        };
        Ok(current.insert(fresh).0.clone())
    }

    /// Drops a token that the server no longer takes.
    pub async fn forget(&self) {
        *self.current.lock().await = None;
    }
}

impl OAuthClient {
    async fn token(&self) -> Result<(String, Instant)> {
        let url = &self.token_url;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let request = client_for(url)?.post(url.clone()).timeout(Duration::from_secs(30));
        let in_body = [form.as_slice(), &[("client_id", &self.id), ("client_secret", &self.secret)]].concat();
        let second_way = request.try_clone().map(|request| request.form(&in_body));
        let send =
            async |request: reqwest::RequestBuilder| request.send().await.map_err(|error| unreachable(url, &error));
        let mut response = send(request.basic_auth(&self.id, Some(&self.secret)).form(&form)).await?;
        // Servers must take Basic authentication, but some take credentials only in the body.
        if let Some(request) = second_way.filter(|_| matches!(response.status().as_u16(), 400 | 401)) {
            response = send(request).await?;
        }
        let body = read_body(successful(response).await?, 1 << 20).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = reply["access_token"]
            .as_str()
            .ok_or_else(|| FailureKind::Failed.because("the reply has no access_token"))?;
        let lifetime = Duration::from_secs(reply["expires_in"].as_u64().unwrap_or(300).min(86_400));
        Ok((token.into(), Instant::now() + lifetime.mul_f32(0.9)))
    }
}
