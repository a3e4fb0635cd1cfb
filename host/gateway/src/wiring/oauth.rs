//! The source of tokens that an `oauth` table stands for.

use std::sync::Arc;

use sandgate_core::{Result, TokenSource};
use sandgate_oauth::{Account, ClientCredentials, Exchange, Settings};
use sandgate_rest::TokensAt;
use url::Url;

use super::Wiring;
use crate::config::settings::{self, Grant, OAuth};

/// A source of tokens, and the same as an account if people log in to it.
pub(super) type Tokens = (Arc<dyn TokenSource>, Option<Arc<Account>>);

/// The tokens for each of an upstream's addresses.
#[derive(Default)]
pub(super) struct UpstreamTokens {
    pub(super) mcp: Option<Arc<dyn TokenSource>>,
    pub(super) rest: Option<TokensAt>,
    pub(super) a2a: Option<Arc<dyn TokenSource>>,
    pub(super) personal: Option<Arc<dyn TokenSource>>,
    pub(super) account: Option<Arc<Account>>,
}

impl Wiring<'_> {
    /// A person's own token goes to every address, so that no call is made in another's name. A shared one goes only to
    /// the first, and a REST API fetches its own if it can.
    pub(super) fn upstream_tokens(&self, name: &str, upstream: &settings::Upstream) -> Result<UpstreamTokens> {
        let settings::Upstream { oauth: Some(oauth), mcp, openapi, base_url, a2a, .. } = upstream else {
            return Ok(UpstreamTokens::default());
        };
        let key = format!("upstreams.{name}.oauth");
        let api = openapi.as_ref().map(|openapi| base_url.as_ref().unwrap_or(openapi));
        let fault = |reason| self.config.fault(&key, reason);
        let first = mcp.as_ref().or(api).or(a2a.as_ref());
        let first = first.ok_or_else(|| fault("it is for an upstream with an `mcp` URL, `a2a` or `openapi`"))?;
        let has_shared_login = upstream.command.is_some()
            || upstream.reverse.is_some()
            || upstream.headers.keys().any(|name| name.trim().eq_ignore_ascii_case("authorization"));
        if oauth.is_personal() && has_shared_login {
            return Err(fault(
                "with `command`, `reverse` or an Authorization header, calls would not be made as their caller",
            ));
        }

        let service = match sandgate_net::web_url(first.trim()) {
            None if mcp.is_none() && oauth.grant() == Grant::Code => {
                return Err(fault("it needs the API's `base_url`"));
            }
            // The description says where the API is, and nothing is discovered there.
            None if mcp.is_none() && openapi.is_some() => self.url(&key, "http://described.invalid")?,
            _ => self.url(format_args!("upstreams.{name}"), first)?,
        };
        let mut settings =
            Settings { list_as: upstream.list_as.clone(), ..self.oauth_settings(&key, name, service, oauth)? };
        let has_own_client = !oauth.is_personal()
            && oauth.client_secret.is_some()
            && (mcp.is_some() || oauth.grant() == Grant::ClientCredentials);
        let own_client = (openapi.is_some() && has_own_client).then(|| client_at_described_url(settings.clone()));
        if own_client.is_some() && oauth.authorization_url.is_none() {
            settings.token_url = None;
        }

        let (source, account) = self.tokens(&key, settings, oauth)?;
        let for_address = |is_first: bool| (is_first || oauth.is_personal()).then(|| source.clone());
        let shared_with_rest =
            for_address(mcp.is_none()).map(|source| Box::new(move |_| Ok(source.clone())) as TokensAt);
        Ok(UpstreamTokens {
            mcp: for_address(mcp.is_some()),
            rest: own_client.or(shared_with_rest),
            a2a: for_address(mcp.is_none() && openapi.is_none()),
            personal: for_address(false),
            account,
        })
    }

    /// The tokens that the host adds to a component's requests to one origin.
    pub(super) fn plugin_tokens(&self, key: &str, plugin: &str, origin: &str, oauth: &OAuth) -> Result<Tokens> {
        let service = self.url(key, origin)?;
        let name = format!("{plugin}@{}", service.authority());
        self.tokens(key, self.oauth_settings(key, &name, service, oauth)?, oauth)
    }

    fn oauth_settings(&self, key: &str, name: &str, service: Url, oauth: &OAuth) -> Result<Settings> {
        let url = |name, text: &Option<String>| {
            text.as_ref().map(|text| self.url(format_args!("{key}.{name}"), text)).transpose()
        };
        Ok(Settings {
            client_id: oauth.client_id.clone(),
            client_secret: oauth.client_secret.clone(),
            client_metadata_url: oauth.client_metadata_url.clone(),
            scopes: oauth.scope.iter().flat_map(|scope| scope.split_whitespace()).map(Into::into).collect(),
            audience: oauth.audience.clone(),
            authorization_url: url("authorization_url", &oauth.authorization_url)?,
            token_url: url("token_url", &oauth.token_url)?,
            ..Settings::new(name, service)
        })
    }

    fn tokens(&self, key: &str, settings: Settings, oauth: &OAuth) -> Result<Tokens> {
        let foundation = self.foundation;
        if oauth.is_personal() {
            foundation.vault.require_key().map_err(|failure| self.config.fault(key, failure))?;
        }
        let (has_id, has_secret) = (settings.client_id.is_some(), settings.client_secret.is_some());
        let fault = match (oauth.grant(), settings.token_url.clone()) {
            _ if has_secret && !has_id => "a `client_secret` needs its `client_id`",
            (Grant::ClientCredentials, _) if oauth.per_caller => {
                "client credentials are the gateway's, and never `per_caller`"
            }
            (Grant::ClientCredentials, _) if !has_secret => {
                "client credentials are a `client_id` and a `client_secret`"
            }
            (Grant::ClientCredentials, _) => return Ok((Arc::new(ClientCredentials::new(settings)), None)),
            (Grant::TokenExchange, _) if self.config.settings.jwt.is_none() => {
                "a caller has a token to exchange only with [jwt]"
            }
            (Grant::TokenExchange, Some(url)) if has_id => {
                return Ok((Arc::new(Exchange::new(settings, url, foundation.subjects.clone())), None));
            }
            (Grant::TokenExchange, _) => "a token exchange needs a `token_url` and a `client_id`",
            (Grant::Code, url) if url.is_some() != settings.authorization_url.is_some() => {
                "a login needs both `authorization_url` and `token_url`, or neither; client credentials need a `client_secret`, or `client_secret = \"\"` for a client that has none"
            }
            (Grant::Code, Some(_)) if !has_id => "with an `authorization_url`, it needs a `client_id`",
            (Grant::Code, _) => {
                let account =
                    Arc::new(Account::new(settings, oauth.per_caller, foundation.vault.clone(), self.home.clone()));
                return Ok((account.clone(), Some(account)));
            }
        };
        Err(self.config.fault(key, fault))
    }
}

fn client_at_described_url(settings: Settings) -> TokensAt {
    Box::new(move |described| {
        let token_url = Some(settings.token_url.clone().map_or(described, Ok)?);
        Ok(Arc::new(ClientCredentials::new(Settings { token_url, ..settings.clone() })))
    })
}
