//! A client of a running gateway's REST API.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use reqwest::{Method, RequestBuilder};
use sandgate_core::{Failure, FailureKind, Result};
use sandgate_net::{MAX_REPLY, client_for, read_body, successful, unreachable};
use serde_json::Value;
use url::{Host, Url};

use super::{
    Common, Done, Exit,
    remote::{key_or_variable, server_url, with_key_advice},
};
use crate::{Config, callers::key_file};

pub(super) struct Api {
    /// The gateway's URL.
    pub(super) base: Url,
    key: Option<String>,
}

/// The flags that choose the gateway, and who calls it.
#[derive(clap::Args)]
pub(super) struct Target {
    /// The gateway's URL [default: the config's address]
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A caller's key [default: $SANDGATE_KEY, or else the operator's]
    #[arg(long, global = true)]
    key: Option<String>,
}

impl Target {
    /// Whether a flag names the gateway, which then need not be the config's.
    pub(super) fn is_elsewhere(&self) -> bool {
        self.server.is_some()
    }

    pub(super) fn api(&self, common: &Common) -> Done<Api> {
        Api::new(common, self.server.clone(), key_or_variable(self.key.clone()))
    }
}

impl Api {
    /// With no `server` it is the config's gateway. With no `key`, that gateway and no other gets the operator's.
    pub(super) fn new(common: &Common, server: Option<String>, key: Option<String>) -> Done<Self> {
        let config = common.document().and_then(|document| document.parse_for_editing().map_err(Exit::Usage));
        let (server, config) = match (server, config) {
            (Some(server), config) => (server, config.ok()),
            (None, config) => {
                let config = config?;
                let scheme = if config.settings.tls.is_some() { "https" } else { "http" };
                (format!("{scheme}://{}", config.settings.listen), Some(config))
            }
        };
        let mut base = server_url(&server.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:"))?;
        let key = key.or_else(|| operators_key(config.as_ref()?, &mut base));
        Ok(Self { base, key })
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The URL of a path below `/api/v1`.
    pub(super) fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        url
    }

    pub(super) async fn get(&self, url: Url) -> Result<Value> {
        self.request(Method::GET, url, None).await
    }

    pub(super) async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.request(Method::POST, self.url(path), Some(body)).await
    }

    async fn request(&self, method: Method, url: Url, body: Option<Value>) -> Result<Value> {
        let request = client_for(&url)?.request(method, url.clone()).timeout(Duration::from_secs(30));
        let request = self.key.iter().fold(request, RequestBuilder::bearer_auth);
        let sent = body.iter().fold(request, RequestBuilder::json).send().await;
        let away = |error| unreachable(&url, &error).about("is the gateway running? If it is elsewhere, pass --server");
        let response = successful(sent.map_err(away)?).await.map_err(|failure| self.with_advice(failure))?;
        if response.status() == reqwest::StatusCode::NO_CONTENT {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&read_body(response, MAX_REPLY).await?).map_err(no_sandgate)
    }

    fn with_advice(&self, failure: Failure) -> Failure {
        if self.key.is_none() && failure.detail("status").is_some_and(|status| status == 403) {
            return failure
                .about("no key was found; run this as the gateway's user and with its config, or pass --key");
        }
        with_key_advice(failure)
    }
}

/// The key, if the config's gateway serves at this URL. `localhost` is narrowed to the address that the gateway has,
/// since another server could have the same port in the other family.
fn operators_key(config: &Config, url: &mut Url) -> Option<String> {
    let address = match url.host()? {
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.into(),
        Host::Domain("localhost") => Ipv4Addr::LOCALHOST.into(),
        Host::Domain(_) => return None,
    };
    let key = key_file::find(config, SocketAddr::new(address, url.port_or_known_default()?))?;
    // With TLS it is the certificate that says so, and it is for the name.
    if url.scheme() == "http" {
        url.set_ip_host(address).ok()?;
    }
    Some(key)
}

/// A string of a reply, or an empty one if it has none there.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn no_sandgate<E>(_: E) -> Failure {
    FailureKind::Failed.because("that server is no Sandgate")
}
