//! The web as one plugin may see it, and as peers' webhooks may lead to it.

use std::{
    net::SocketAddr,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use reqwest::{
    Client, Method, Response, StatusCode, dns,
    header::{self, HeaderMap, HeaderValue},
};
use sandgate_core::{Caller, Cause, Effect, Failure, FailureKind, HttpRequest, HttpResponse, Result, Web, abridge};
use url::Url;

use crate::{
    Bearer, OriginPattern, Redactor, Secrets,
    address::{is_public, literal},
    client::{MAX_REDIRECTS, build, causes, manual},
    headers::{header_name, traced},
    is_loopback, one_hop_client_for,
    probe::is_proxied,
    read_body, unreachable,
};

/// Headers that belong to the connection, or that would hide an echoed secret from the [`Redactor`].
const HOST_ONLY: [&str; 9] = [
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A plugin's granted origins, with the operator's secrets.
pub struct GuestWeb {
    pub(crate) origins: Vec<OriginPattern>,
    /// The origins that may be private.
    private: Vec<OriginPattern>,
    /// How the operator would allow one that is.
    fix: &'static str,
    secrets: Vec<Secrets>,
    redactor: Redactor,
    max_response: usize,
    follows_redirects: bool,
}

impl GuestWeb {
    /// With `private_network`, a granted name may resolve to a private address.
    pub fn new(origins: Vec<OriginPattern>, private_network: bool, secrets: Vec<Secrets>, max_response: usize) -> Self {
        let mut redactor = Redactor::default();
        secrets.iter().flat_map(|secrets| &secrets.values).for_each(|value| redactor.add(value));
        let is_address = |pattern: &&OriginPattern| {
            let OriginPattern::Exact(origin) = pattern else { return false };
            origin.ascii_serialization().parse().is_ok_and(|url| literal(&url).is_some() || is_loopback(&url))
        };
        let private =
            origins.iter().filter(is_address).cloned().chain(private_network.then_some(OriginPattern::Any)).collect();
        let fix = "write that address out in `allow.http`, or set `allow.private_network`";
        Self { origins, private, fix, secrets, redactor, max_response, follows_redirects: true }
    }

    /// Any public origin, and these others. No redirect is followed, since it would carry the peer's token away.
    pub fn for_webhooks(private: Vec<OriginPattern>) -> Self {
        let fix = "the operator may name it in `push.allow`";
        Self {
            private,
            fix,
            follows_redirects: false,
            ..Self::new(vec![OriginPattern::Any], false, Vec::new(), 1 << 20)
        }
    }

    /// Any public origin, and these others, for a download that an API redirects to.
    pub fn for_downloads(private: Vec<OriginPattern>) -> Self {
        let fix = "the operator may name it in the upstream's `downloads`";
        Self { private, fix, ..Self::new(vec![OriginPattern::Any], false, Vec::new(), crate::MAX_REPLY) }
    }

    /// For an OAuth server that a service has named. No redirect is followed, since it would carry a secret away.
    pub fn for_issuer(may_be_private: bool) -> Self {
        let fix = "a public service may not name one, so write it as `oauth.token_url`";
        Self { fix, ..Self::for_webhooks(Vec::from_iter(may_be_private.then_some(OriginPattern::Any))) }
    }

    /// Sends a request that is the gateway's own.
    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse> {
        self.send_for(&Caller::anonymous(), request).await
    }

    /// Fails if a request to this URL would be refused now. A name that does not resolve passes, since it may later.
    pub async fn check(&self, url: &Url) -> Result<()> {
        self.admit(url).await?;
        let Some(name) = url.domain().filter(|_| !self.may_be_private(url)) else { return Ok(()) };
        match tokio::time::timeout(std::time::Duration::from_secs(2), public_addresses(name)).await {
            Ok(Err(refused)) if refused.is::<Private>() => Err(self.private(url)),
            _ => Ok(()),
        }
    }

    pub(crate) fn may_be_private(&self, url: &Url) -> bool {
        self.private.iter().any(|pattern| pattern.matches(url))
    }

    pub(crate) fn private(&self, url: &Url) -> Failure {
        FailureKind::Denied
            .because(format!("{} is a private address; {}", url.origin().ascii_serialization(), self.fix))
            .caused_by(Cause::PrivateAddress)
    }

    async fn follow(&self, caller: &Caller, request: HttpRequest, redactor: &mut Redactor) -> Result<Response> {
        let invalid =
            |what: &str, text: &str| FailureKind::Invalid.because(format!("{:?} is no {what}", abridge(text, 100)));
        let mut url: Url = request.url.parse().map_err(|_| invalid("absolute URL", &request.url))?;
        let mut method: Method =
            request.method.to_uppercase().parse().map_err(|_| invalid("HTTP method", &request.method))?;
        if [Method::CONNECT, Method::TRACE].contains(&method) {
            return Err(FailureKind::Denied.because(format!("a plugin may not send {method}")));
        }
        let mut headers = traced(guest_headers(&request.headers)?);
        let mut body = bytes::Bytes::from(request.body);
        let mut secrets = self.secrets.iter().find(|secrets| secrets.origin == url.origin());
        let mut bearer = Bearer::new(secrets.and_then(|secrets| secrets.tokens.as_ref()), caller, redactor);
        let mut may_have_acted = false;

        for _ in 0..=MAX_REDIRECTS {
            let client = self.admit(&url).await?;
            let (mut target, mut sent) = (url.clone(), headers.clone());
            if let Some(secrets) = secrets {
                secrets.attach(&mut target, &mut sent);
            }
            let send = async |token: HeaderMap| {
                let request = client.request(method.clone(), target.clone()).headers(sent.clone()).headers(token);
                request.body(body.clone()).send().await.map_err(|error| {
                    match causes(&error).any(|cause| cause.is::<Private>()) {
                        true => self.private(&url),
                        false => unreachable(&url, &error),
                    }
                })
            };
            let response = bearer.send(&send).await;
            let response = response
                .map_err(|failure| if may_have_acted { failure.with_effect(Effect::Perhaps) } else { failure })?;
            may_have_acted |= !method.is_safe();
            let location = response.headers().get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            let location = location.filter(|_| self.follows_redirects);
            let (Some(mut next), 301..=303 | 307 | 308) = (location, response.status().as_u16()) else {
                return Ok(response);
            };
            if response.status() == StatusCode::SEE_OTHER
                || (response.status().as_u16() < 303 && method == Method::POST)
            {
                (method, body) = (Method::GET, bytes::Bytes::new());
            }
            if next.origin() != url.origin() {
                (secrets, bearer) = Default::default();
                headers.remove(header::AUTHORIZATION);
                headers.remove(header::COOKIE);
                // A server that keeps the query across a redirect would hand a secret in it to the next host.
                next = redactor.text(next.as_str()).parse().map_err(|_| invalid("URL to redirect to", "Location"))?;
            }
            url = next;
        }
        Err(FailureKind::OverLimit.because(format!("the request was redirected more than {MAX_REDIRECTS} times")))
    }

    /// Checks the URL against the grant, and gives the client that checks its address.
    pub(crate) async fn admit(&self, url: &Url) -> Result<Client> {
        static PUBLIC: LazyLock<Result<Client>> =
            LazyLock::new(|| build(|builder| manual(builder).no_proxy().dns_resolver(Arc::new(PublicOnly))));

        if !matches!(url.scheme(), "http" | "https") {
            return Err(FailureKind::Invalid.because(format!("the scheme {:?} is not http or https", url.scheme())));
        }
        let origin = url.origin().ascii_serialization();
        if !self.is_granted(url) {
            let failure = FailureKind::Denied.because(format!("{origin} is not granted; add it to `allow.http`"));
            return Err(failure.caused_by(Cause::UngrantedOrigin(origin)));
        }
        let may_be_private = self.may_be_private(url);
        if !may_be_private && (is_loopback(url) || literal(url).is_some_and(|address| !is_public(address))) {
            return Err(self.private(url));
        }
        match (is_proxied(url), may_be_private, url.domain()) {
            (false, false, _) => PUBLIC.clone(),
            // The proxy resolves the name itself, and may know names that we do not; this check is all that we can do.
            (true, false, Some(name)) => match public_addresses(name).await {
                Err(refused) if refused.is::<Private>() => Err(self.private(url)),
                _ => one_hop_client_for(url),
            },
            _ => one_hop_client_for(url),
        }
    }

    async fn exchange(&self, caller: &Caller, request: HttpRequest, redactor: &mut Redactor) -> Result<HttpResponse> {
        let response = self.follow(caller, request, redactor).await?;
        let status = response.status().as_u16();
        // Stripping a secret changes the body's length.
        let kept = response.headers().iter().filter(|(name, _)| !HOST_ONLY.contains(&name.as_str()));
        let headers =
            kept.map(|(name, value)| (name.to_string(), redactor.text(&String::from_utf8_lossy(value.as_bytes()))));
        let headers = headers.collect();
        let body = read_body(response, self.max_response).await.map_err(|mut failure| {
            if failure.kind == FailureKind::OverLimit {
                failure.message.push_str(" (limits.output)");
            }
            failure
        })?;
        Ok(HttpResponse { status, headers, body: redactor.bytes(body) })
    }
}

#[async_trait]
impl Web for GuestWeb {
    async fn send_for(&self, caller: &Caller, request: HttpRequest) -> Result<HttpResponse> {
        let mut redactor = self.redactor.clone();
        let timeout = request.timeout.unwrap_or(std::time::Duration::MAX);
        let response = tokio::time::timeout(timeout, self.exchange(caller, request, &mut redactor)).await;
        let late = || Err(FailureKind::Timeout.because(format!("the request had no answer within {timeout:?}")));
        response.unwrap_or_else(|_| late()).map_err(|failure| redactor.failure(failure))
    }
}

fn guest_headers(headers: &[(String, String)]) -> Result<HeaderMap> {
    const MAX_HEADERS: usize = 100;
    if headers.len() > MAX_HEADERS {
        return Err(FailureKind::OverLimit.because(format!("a request may have {MAX_HEADERS} headers")));
    }
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let name = header_name(name)?;
        let broken =
            |_| FailureKind::Invalid.because(format!("the value of the header {name} has a control character"));
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(broken)?;
        if !HOST_ONLY.contains(&name.as_str()) {
            map.append(name, value);
        }
    }
    Ok(map)
}

#[derive(Debug, thiserror::Error)]
#[error("the name leads to a private address")]
struct Private;

/// Checks the very addresses that are then connected to, so that a name cannot change in between.
struct PublicOnly;

impl dns::Resolve for PublicOnly {
    fn resolve(&self, name: dns::Name) -> dns::Resolving {
        Box::pin(async move { Ok(Box::new(public_addresses(name.as_str()).await?.into_iter()) as dns::Addrs) })
    }
}

async fn public_addresses(name: &str) -> Result<Vec<SocketAddr>, Box<dyn std::error::Error + Send + Sync>> {
    let addresses: Vec<_> = tokio::net::lookup_host((name, 0)).await?.collect();
    if addresses.iter().all(|address| is_public(address.ip())) { Ok(addresses) } else { Err(Private.into()) }
}
