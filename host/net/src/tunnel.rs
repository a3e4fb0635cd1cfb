//! The same grants, for a program that makes its own connections.

use std::{io, time::Duration};

use reqwest::header::HeaderValue;
use sandgate_core::{FailureKind, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::{Origin, Url};

use crate::{GuestWeb, OriginPattern, address::is_public, probe::proxy_for};

const CONNECTING: Duration = Duration::from_secs(10);
const MAX_PROXY_REPLY: usize = 16 << 10;

impl GuestWeb {
    /// Whether the URL's origin is among the granted ones.
    pub fn is_granted(&self, url: &Url) -> bool {
        self.origins.iter().any(|pattern| pattern.matches(url))
    }

    /// Whether any granted origin has this port.
    pub fn has_port(&self, port: u16) -> bool {
        self.origins.iter().any(|pattern| match pattern {
            OriginPattern::Exact(origin) => matches!(origin, Origin::Tuple(_, _, own) if *own == port),
            OriginPattern::Below(url) => url.port_or_known_default() == Some(port),
            OriginPattern::Host(_) | OriginPattern::Any => true,
        })
    }

    /// Whether any granted origin has this name.
    pub fn has_host(&self, name: &str) -> bool {
        self.origins.iter().any(|pattern| match pattern {
            OriginPattern::Exact(origin) => matches!(origin, Origin::Tuple(_, own, _) if own.to_string() == name),
            OriginPattern::Below(url) => url.domain().is_some_and(|parent| name.ends_with(&format!(".{parent}"))),
            OriginPattern::Host(url) => url.host_str() == Some(name),
            OriginPattern::Any => true,
        })
    }

    /// A connection to the URL's origin, if a request to it would be admitted.
    pub async fn connect(&self, url: &Url) -> Result<TcpStream> {
        self.admit(url).await?;
        let address =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let connecting = async {
            if let Some(proxy) = proxy_for(url) {
                let uri = proxy.uri();
                let stream =
                    TcpStream::connect(format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80)))
                        .await?;
                return through_proxy(stream, &address, proxy.basic_auth()).await.map(Some);
            }
            // The very addresses that were checked are connected to, so that a name cannot change in between.
            let found: Vec<_> = tokio::net::lookup_host(&address).await?.collect();
            match self.may_be_private(url) || found.iter().all(|found| is_public(found.ip())) {
                true => TcpStream::connect(&found[..]).await.map(Some),
                false => Ok(None),
            }
        };
        let connected = tokio::time::timeout(CONNECTING, connecting).await.unwrap_or_else(|late| Err(late.into()));
        let unreachable = |error| FailureKind::Unavailable.because(format!("cannot reach {address}: {error}"));
        let stream = connected.map_err(unreachable)?.ok_or_else(|| self.private(url))?;
        stream.set_nodelay(true).map_err(unreachable)?;
        Ok(stream)
    }
}

async fn through_proxy(mut proxy: TcpStream, address: &str, login: Option<&HeaderValue>) -> io::Result<TcpStream> {
    let login = login.and_then(|login| login.to_str().ok()).map(|login| format!("Proxy-Authorization: {login}\r\n"));
    let request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{}\r\n", login.unwrap_or_default());
    proxy.write_all(request.as_bytes()).await?;
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_PROXY_REPLY {
        reply.push(proxy.read_u8().await?);
    }
    match reply.split(|byte| *byte == b' ').nth(1) {
        Some([b'2', ..]) => Ok(proxy),
        _ => Err(io::Error::other("the proxy refuses")),
    }
}
