//! Whether a server is there.

use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use sandgate_core::{FailureKind, Result};
use url::Url;

use crate::{client_for, is_loopback, shown, unreachable};

/// The proxy that a request to this URL goes through.
pub(crate) fn proxy_for(url: &Url) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    PROXIES.intercept(&url.origin().ascii_serialization().parse().ok()?).filter(|_| !is_loopback(url))
}

pub(crate) fn is_proxied(url: &Url) -> bool {
    proxy_for(url).is_some()
}

/// Connects, and sends no request. Only a proxy needs one, and gets a `HEAD` of the root with no secret.
pub async fn accepts_connections(url: &Url) -> Result<()> {
    if is_proxied(url) {
        let asking = client_for(url)?.head(url.origin().ascii_serialization()).send();
        return asking.await.map(drop).map_err(|error| unreachable(url, &error));
    }
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let connected = tokio::net::TcpStream::connect(address).await;
    connected
        .map(drop)
        .map_err(|error| FailureKind::Unavailable.because(format!("cannot reach {}: {error}", shown(url))))
}

/// Sends a `HEAD` with no secret. Any answer will do, but that of a proxy with nothing behind it.
pub async fn answers_requests(url: &Url) -> Result<()> {
    let response = client_for(url)?.head(url.clone()).send().await.map_err(|error| unreachable(url, &error))?;
    match response.status() {
        status if (502..=504).contains(&status.as_u16()) => {
            Err(FailureKind::Unavailable.because(format!("{} answers {status}", shown(url))))
        }
        _ => Ok(()),
    }
}
