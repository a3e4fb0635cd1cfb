//! Clients for the URLs that the operator wrote.

use std::{
    error::Error,
    sync::{Arc, LazyLock},
    time::Duration,
};

use reqwest::{Client, ClientBuilder, redirect};
use rustls::crypto::CryptoProvider;
use sandgate_core::{Failure, FailureKind, Result};
use url::Url;

use crate::is_loopback;

/// The most redirects that one request follows.
pub const MAX_REDIRECTS: usize = 10;

/// Chooses the TLS provider, unless the program that embeds us has.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time of aws-lc")]
pub fn install_tls() -> Arc<CryptoProvider> {
    let ring = rustls::crypto::ring::default_provider;
    drop(ring().install_default());
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring()))
}

pub(crate) fn build(configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client> {
    install_tls();
    let builder = Client::builder()
        .user_agent(concat!("sandgate/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        // Shorter than the 5 s after which common servers close an idle connection, which would race with a request.
        .pool_idle_timeout(Duration::from_secs(4));
    let built = configure(builder).build();
    built.map_err(|error| FailureKind::Unavailable.because(format!("there is no HTTP client: {}", root_cause(&error))))
}

/// The client for a URL. It honours the proxy variables, except for loopback. It follows a redirect only within the
/// origin, since the request may carry the operator's secrets.
pub fn client_for(url: &Url) -> Result<Client> {
    static DIRECT: LazyLock<Result<Client>> = LazyLock::new(|| build(|builder| same_origin(builder).no_proxy()));
    static PROXIED: LazyLock<Result<Client>> = LazyLock::new(|| build(same_origin));
    if is_loopback(url) { DIRECT.clone() } else { PROXIED.clone() }
}

/// The same, for a caller that follows redirects by itself.
pub fn one_hop_client_for(url: &Url) -> Result<Client> {
    static DIRECT: LazyLock<Result<Client>> = LazyLock::new(|| build(|builder| manual(builder).no_proxy()));
    static PROXIED: LazyLock<Result<Client>> = LazyLock::new(|| build(manual));
    if is_loopback(url) { DIRECT.clone() } else { PROXIED.clone() }
}

pub(crate) fn manual(builder: ClientBuilder) -> ClientBuilder {
    builder.redirect(redirect::Policy::none())
}

/// The same for gRPC, which speaks HTTP/2 without asking first.
pub fn grpc_client_for(url: &Url) -> Result<Client> {
    fn grpc(builder: ClientBuilder) -> ClientBuilder {
        builder.redirect(redirect::Policy::none()).http2_prior_knowledge()
    }
    static DIRECT: LazyLock<Result<Client>> = LazyLock::new(|| build(|builder| grpc(builder).no_proxy()));
    static PROXIED: LazyLock<Result<Client>> = LazyLock::new(|| build(grpc));
    if is_loopback(url) { DIRECT.clone() } else { PROXIED.clone() }
}

/// The client for a download, which carries no secret. Hosts of releases redirect to others, but never to plain HTTP.
pub fn download_client(url: &Url) -> Result<Client> {
    let policy = redirect::Policy::custom(|attempt| {
        let stays_local = is_loopback(attempt.url()) && attempt.previous().iter().all(is_loopback);
        let is_safe = attempt.url().scheme() == "https" || stays_local;
        if is_safe && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    build(|builder| {
        if is_loopback(url) { builder.no_proxy() } else { builder }
            .redirect(policy)
            .read_timeout(Duration::from_secs(60))
    })
}

fn same_origin(builder: ClientBuilder) -> ClientBuilder {
    builder.redirect(redirect::Policy::custom(|attempt| {
        let within = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        if within && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    }))
}

/// A URL without the parts that may hold a secret.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// A request's error as a sentence. Its kind says whether the request may have arrived.
pub fn unreachable(url: &Url, error: &reqwest::Error) -> Failure {
    let (url, cause) = (shown(url), root_cause(error));
    if error.is_connect() || error.is_builder() {
        FailureKind::Unavailable.because(format!("cannot reach {url}: {cause}"))
    } else if error.is_timeout() {
        FailureKind::Timeout.because(format!("{url} did not answer in time"))
    } else {
        FailureKind::OutcomeUnknown.because(format!("the connection to {url} broke: {cause}"))
    }
}

/// Reqwest's own message quotes the URL with its query, so only its causes are shown.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(|| "the request failed".into(), ToString::to_string)
}

pub(crate) fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |error| (*error).source())
}
