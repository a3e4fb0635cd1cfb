//! Where a confined program's connections end.
//!
//! Whatever address it asked for, its first bytes say which host it wants: the server name of TLS, or HTTP's `Host`.
//! If that origin is granted, the gateway connects to it by name and passes the bytes on, unread.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind, Result, abridge};
use sandgate_net::{GuestWeb, web_url};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use url::Url;

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD: usize = 64 << 10;
const MAX_DENIALS: usize = 20;

/// How long a connection may say nothing.
const FIRST_WORDS: Duration = Duration::from_secs(60);

/// The first byte of a TLS handshake.
const TLS: u8 = 0x16;

/// An origin that a program was refused.
#[derive(Clone)]
pub struct Denial {
    /// Unix seconds.
    pub at: i64,
    /// What it tried.
    pub message: String,
    /// The line of config that would allow it.
    pub line: String,
}

pub(crate) struct Denials {
    upstream: String,
    latest: Mutex<VecDeque<Denial>>,
}

impl Denials {
    pub(crate) fn new(upstream: &str) -> Self {
        Self { upstream: upstream.into(), latest: Mutex::default() }
    }

    pub(crate) fn all(&self) -> Vec<Denial> {
        self.latest.lock().iter().cloned().collect()
    }

    fn add(&self, message: String, line: String) {
        let mut latest = self.latest.lock();
        // Once it is full, a program that tries name after name could flood the log.
        if latest.len() < MAX_DENIALS && latest.iter().all(|earlier| earlier.message != message) {
            tracing::warn!("upstream {}: {message}", self.upstream);
        }
        latest.retain(|earlier| earlier.message != message);
        latest.push_front(Denial { at: chrono::Utc::now().timestamp(), message, line });
        latest.truncate(MAX_DENIALS);
    }
}

pub(crate) struct Relay {
    pub(crate) web: GuestWeb,
    denials: Arc<Denials>,
    places: Arc<Semaphore>,
}

/// What a connection opens with.
enum Opening {
    Tls {
        name: Option<String>,
    },
    Http {
        host: Option<String>,
    },
    /// It takes the gateway for a proxy, and asks for this `host:port`.
    Connect(String),
    /// The same, for a request in plain HTTP.
    Proxied(String),
}

impl Relay {
    pub(crate) fn new(web: GuestWeb, denials: Arc<Denials>) -> Self {
        Self { web, denials, places: Arc::new(Semaphore::new(MAX_CONNECTIONS)) }
    }

    /// None if the program has too many connections.
    pub(crate) fn place(&self) -> Option<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().ok()
    }

    pub(crate) fn deny(&self, origin: &str) {
        let origin = abridge(origin, 300);
        self.denials
            .add(format!("{origin} is not granted; add it to `allow.http`"), format!("allow.http = [{origin:?}]"));
    }

    /// Serves a connection that was meant for `address`, a `host:port`.
    pub(crate) async fn serve(&self, mut program: TcpStream, mut address: String) {
        let (mut head, mut opening) = (Vec::new(), None);
        // A tunnel has an opening of its own.
        for _ in 0..2 {
            opening = tokio::time::timeout(FIRST_WORDS, read_opening(&mut program, &mut head)).await.ok().flatten();
            let Some(Opening::Connect(wanted)) = &opening else { break };
            (address, head) = (wanted.clone(), Vec::new());
            drop(program.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await);
        }
        let (scheme, host) = match opening {
            Some(Opening::Tls { name }) => ("https", name),
            Some(Opening::Http { host }) => ("http", host),
            Some(Opening::Proxied(wanted)) => {
                address = wanted;
                ("http", None)
            }
            _ => return,
        };
        match self.open(scheme, host, &address).await {
            Ok(mut server) => {
                // Either side may break off, which the other then sees.
                if server.write_all(&head).await.is_ok() {
                    drop(tokio::io::copy_bidirectional(&mut program, &mut server).await);
                }
            }
            Err(Failure { kind, message, .. }) if scheme == "http" => {
                let status = if kind == FailureKind::Denied { "403 Forbidden" } else { "502 Bad Gateway" };
                let reply = format!(
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{message}",
                    message.len()
                );
                drop(program.write_all(reply.as_bytes()).await);
            }
            Err(failure) => tracing::debug!("{failure}"),
        }
    }

    async fn open(&self, scheme: &str, host: Option<String>, address: &str) -> Result<TcpStream> {
        let url = origin(scheme, host, address).ok_or_else(|| FailureKind::Denied.because("it names no valid host"))?;
        self.web.connect(&url).await.inspect_err(|failure| match failure.kind {
            FailureKind::Denied if !self.web.is_granted(&url) => self.deny(&url.origin().ascii_serialization()),
            FailureKind::Denied => self.denials.add(failure.message.clone(), "allow.private_network = true".into()),
            _ => {}
        })
    }
}

/// The named host, or else that of the address, at the address's port.
fn origin(scheme: &str, host: Option<String>, address: &str) -> Option<Url> {
    let mut url = web_url(&format!("{scheme}://{address}"))?;
    if let Some(host) = host {
        url.set_host(web_url(&format!("http://{host}"))?.host_str()).ok()?;
    }
    Some(url)
}

/// Reads into `head` until that shows what it is. None if it is neither TLS nor HTTP/1.
async fn read_opening(program: &mut TcpStream, head: &mut Vec<u8>) -> Option<Opening> {
    while head.len() < MAX_HEAD && program.read_buf(head).await.ok()? > 0 {
        if head[0] == TLS {
            let (mut acceptor, mut unread) = (rustls::server::Acceptor::default(), &head[..]);
            while acceptor.read_tls(&mut unread).ok()? > 0 {
                if let Some(accepted) = acceptor.accept().ok()? {
                    return Some(Opening::Tls { name: accepted.client_hello().server_name().map(Into::into) });
                }
            }
            continue;
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(head).ok()?.is_complete() {
            let host = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
            return Some(match (request.method?, web_url(request.path?)) {
                ("CONNECT", _) => Opening::Connect(request.path?.into()),
                (_, Some(url)) if url.scheme() == "http" => {
                    Opening::Proxied(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
                }
                // It would have us send in the clear what it meant for TLS.
                (_, Some(_)) => return None,
                _ => Opening::Http { host: host.map(|host| String::from_utf8_lossy(host.value).into()) },
            });
        }
    }
    None
}
