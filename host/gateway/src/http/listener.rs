//! Connections: TLS, and the limits on how many there are and how slow they may be.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{Extensions, HeaderValue, Version, header},
    response::Response,
};
use axum_server::{
    accept::Accept,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use sandgate_core::Result;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{Notify, Semaphore},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Config, config::settings};

/// While a new connection waits for a place, one that has had no request for this long gives up its own.
const CROWDED_IDLE: Duration = Duration::from_secs(1);

type Service = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Response, Infallible>> + Send + Sync>;

/// The address that a request's connection comes from.
#[derive(Clone, Copy)]
pub(super) struct Peer(IpAddr);

impl Peer {
    pub(super) fn of(request: &Extensions) -> IpAddr {
        request.get().map_or(Ipv4Addr::UNSPECIFIED.into(), |Self(address)| *address)
    }
}

/// What is done with each connection.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) service: Service,
    pub(super) tls: Option<RustlsAcceptor>,
    pub(super) limits: settings::Connections,
    /// Lets requests in flight end, and takes no more.
    pub(super) closing: CancellationToken,
}

/// The certificate and key that `key` of the config names.
pub(super) async fn acceptor(
    config: &Config,
    key: &str,
    tls: Option<&settings::Tls>,
) -> Result<Option<RustlsAcceptor>> {
    let Some(tls) = tls else { return Ok(None) };
    sandgate_net::install_tls();
    let keys = RustlsConfig::from_pem_file(config.path(&tls.cert), config.path(&tls.key)).await.map_err(|error| {
        let (cert, private) = (tls.cert.display(), tls.key.display());
        config.fault(key, format_args!("{cert} and {private} are no usable certificate and key: {error}"))
    })?;
    Ok(Some(RustlsAcceptor::new(keys).handshake_timeout(config.settings.connections.idle.0)))
}

impl Server {
    /// Returns once it is closing and its connections have ended.
    pub(super) async fn serve(self, listener: TcpListener) {
        let (places, connections) = (Arc::new(Semaphore::new(self.limits.max.get() as usize)), TaskTracker::new());
        let crowded = Arc::new(Notify::new());
        let accepting = async {
            loop {
                match listener.accept().await {
                    Ok((socket, peer)) => {
                        let place = loop {
                            if places.available_permits() == 0 {
                                crowded.notify_waiters();
                            }
                            if let Ok(place) = timeout(CROWDED_IDLE / 2, places.clone().acquire_owned()).await {
                                break place;
                            }
                        };
                        let (server, crowded) = (self.clone(), crowded.clone());
                        connections
                            .spawn(async move { (server.greet(socket, Peer(peer.ip()), &crowded).await, place) });
                    }
                    Err(error) => {
                        tracing::warn!("a connection was not accepted: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        self.closing.run_until_cancelled(accepting).await;
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn greet(self, socket: TcpStream, peer: Peer, crowded: &Notify) {
        drop(socket.set_nodelay(true));
        let mut socket = tokio_io_timeout::TimeoutStream::new(socket);
        socket.set_write_timeout(Some(self.limits.idle.0));
        let socket = Box::pin(socket);
        match &self.tls {
            None => self.converse(socket, peer, crowded).await,
            // Boxed, so that a plain connection does not carry the size of this one.
            Some(tls) => {
                let in_the_way = async {
                    sleep(CROWDED_IDLE).await;
                    crowded.notified().await;
                };
                let accepted = tokio::select! {
                    accepted = Box::pin(tls.accept(socket, ())) => accepted,
                    () = in_the_way => return,
                };
                match accepted {
                    Ok((socket, _)) => Box::pin(self.converse(socket, peer, crowded)).await,
                    Err(error) => tracing::debug!("a TLS handshake failed: {error}"),
                }
            }
        }
    }

    async fn converse(
        &self,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: Peer,
        crowded: &Notify,
    ) {
        let opened = Instant::now();
        let (idle, quiet_since) = (self.limits.idle.0, Arc::new(Mutex::new(opened)));
        let (service, clock) = (self.service.clone(), Arc::downgrade(&quiet_since));
        let service = tower::service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(peer);
            let busy = Busy(clock.upgrade());
            let has_body = request.version() < Version::HTTP_2 && !HttpBody::is_end_stream(request.body());
            let responding = service(request.map(Body::new));
            async move {
                let is_whole = |body: &Body| body.size_hint().exact().is_some();
                // The closure owns the guard, so the connection counts as busy until the body is dropped.
                let streaming = move |body: Body| {
                    Body::new(body.map_frame(move |frame| {
                        let _busy = &busy;
                        frame
                    }))
                };
                let mut response = responding.await?;
                // A refusal may come before the body was read, and then the connection cannot be used again.
                if has_body && matches!(response.status().as_u16(), 400..500) {
                    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response.map(|body| if is_whole(&body) { body } else { streaming(body) }))
            }
        });
        let builder = auto::Builder::new(TokioExecutor::new());
        let mut connection = std::pin::pin!(
            builder.serve_connection_with_upgrades(TokioIo::new(socket), TowerToHyperService::new(service))
        );
        // It gives how long the connection then has to close.
        let idling = async {
            let mut limit = idle;
            loop {
                let since = if Arc::strong_count(&quiet_since) > 1 { Instant::now() } else { *quiet_since.lock() };
                if since.elapsed() >= limit {
                    // One that has had a request may still be sending the reply.
                    return if since == opened { limit } else { idle };
                }
                limit = match timeout_at(since + idle, crowded.notified()).await {
                    Ok(()) => idle.min(CROWDED_IDLE),
                    Err(_) => idle,
                };
            }
        };
        // An error is the peer's own affair: it went away, or does not speak HTTP.
        let grace = tokio::select! {
            _ = &mut connection => return,
            grace = idling => grace,
            () = self.closing.cancelled() => Duration::MAX,
        };
        connection.as_mut().graceful_shutdown();
        drop(timeout(grace, connection).await);
    }
}

/// A request in flight. Its connection has been quiet since the last one ended.
struct Busy(Option<Arc<Mutex<Instant>>>);

impl Drop for Busy {
    fn drop(&mut self) {
        if let Some(quiet_since) = &self.0 {
            *quiet_since.lock() = Instant::now();
        }
    }
}
