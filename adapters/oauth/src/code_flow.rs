//! The authorization code flow, with PKCE. It may begin in one process and end in another.

use std::collections::HashMap;

use rmcp::transport::auth::{InMemoryStateStore, OAuthClientConfig, StateStore};
use sandgate_core::{FailureKind, Result, abridge};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Settings,
    client::{Client, Tokens},
    server::{Server, failure},
};

/// The parameters with which a browser comes back.
pub type Callback = HashMap<String, String>;

/// A flow whose person is at the authorization server. This form is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CodeFlow {
    pub(crate) client: Client,
    pub(crate) redirect: String,
    pub(crate) verifier: String,
    pub(crate) scopes: Vec<String>,
    /// The `iss` of the callback, and whether it must have one (RFC 9207).
    pub(crate) issuer: Option<(String, bool)>,
}

/// What a flow asks for.
pub(crate) struct Asking<'a> {
    pub(crate) redirect: &'a str,
    pub(crate) state: &'a str,
    pub(crate) scopes: Vec<String>,
    /// For a server that was not discovered.
    pub(crate) resource: Option<&'a str>,
}

impl CodeFlow {
    /// Gives it with the URL for the person to visit.
    pub(crate) async fn begin(mut server: Server, settings: &Settings, asking: Asking<'_>) -> Result<(Self, Url)> {
        let Asking { redirect, state, scopes, resource } = asking;
        let scope_names: Vec<_> = scopes.iter().map(String::as_str).collect();
        let takes_documents = server.says("client_id_metadata_document_supported") == true;
        let document = settings.client_metadata_url.as_ref().filter(|_| takes_documents);
        let known = match settings.client_id.as_ref().or(document) {
            Some(id) => OAuthClientConfig::new(id, redirect),
            None => server.manager.register_client("Sandgate", redirect, &scope_names).await.map_err(|error| {
                FailureKind::Unavailable.because(format!("{}; give it a `client_id`", failure(error)))
            })?,
        };
        let mut client = Client { secret: known.client_secret.clone(), ..server.client(known.client_id.clone())? };

        let states = InMemoryStateStore::new();
        server.manager.set_state_store(states.clone());
        server.manager.configure_client(known).map_err(failure)?;
        let url = server.manager.get_authorization_url(&scope_names).await.map_err(failure)?;
        let mut url = server.endpoint(&url)?;
        let mut query: Vec<_> = url.query_pairs().into_owned().collect();
        let mut take = |key: &str| query.extract_if(.., |(own, _)| own == key).last().map(|(_, value)| value);
        let (its_state, its_resource) = (take("state").unwrap_or_default(), take("resource"));
        let verifier = states.load(&its_state).await.map_err(failure)?.map(|stored| stored.pkce_verifier);

        client.resource = if server.is_discovered { its_resource } else { resource.map(Into::into) };
        // Without it, OpenID Connect gives no refresh token.
        let prompt = (scope_names.contains(&"offline_access") && query.iter().all(|(key, _)| key != "prompt"))
            .then_some("consent");
        let more = [
            ("state", Some(state)),
            ("resource", client.resource.as_deref()),
            ("audience", settings.audience.as_deref()),
            ("prompt", prompt),
        ];
        url.query_pairs_mut()
            .clear()
            .extend_pairs(query)
            .extend_pairs(more.iter().filter_map(|(key, value)| Some((key, (*value)?))));

        let says_who_it_is = server.says("authorization_response_iss_parameter_supported") == true;
        let issuer = server.metadata.issuer.clone().map(|issuer| (issuer, says_who_it_is));
        Ok((Self { client, redirect: redirect.into(), verifier: verifier.unwrap_or_default(), scopes, issuer }, url))
    }

    /// Redeems the callback's code.
    pub(crate) async fn finish(&self, settings: &Settings, callback: &Callback) -> Result<Tokens> {
        if let Some((issuer, is_required)) = &self.issuer
            && callback.get("iss").map_or(*is_required, |said| said != issuer)
        {
            return Err(
                FailureKind::Denied.because(format!("the answer is not from the issuer {}", abridge(issuer, 200)))
            );
        }
        let code = callback.get("code").ok_or_else(|| {
            let said: Vec<_> =
                ["error", "error_description"].iter().filter_map(|key| callback.get(*key).cloned()).collect();
            FailureKind::Denied.because(format!("the login was refused: {}", abridge(&said.join(": "), 300)))
        })?;
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect),
        ];
        let tokens = self.client.request(settings, form).await?;
        Ok(if tokens.scopes.is_empty() { Tokens { scopes: self.scopes.clone(), ..tokens } } else { tokens })
    }
}
