//! Who gets in: the checks of `Host` and `Origin`, and of keys.

use std::net::SocketAddr;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::Response,
};
use sandgate_core::{Caller, FailureKind, Result, abridge};
use sandgate_net::is_loopback;
use url::Url;

use super::{App, Problem};
use crate::Config;

/// Refuses to serve the network to anyone by accident.
pub(crate) fn require_safe(config: &Config, address: SocketAddr) -> Result<()> {
    if !address.ip().is_loopback() && config.settings.callers.is_empty() && !config.settings.allow_anonymous {
        let reason =
            format!("others can reach {address}; add [callers.NAME] with a key, or set `allow_anonymous = true`");
        return Err(config.fault("listen", reason));
    }
    Ok(())
}

/// The URL by which a request reached us, as its own headers have it.
#[derive(Clone)]
pub(super) struct Addressed(pub(super) Url);

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|value| !value.is_empty())
}

/// Keeps web pages out, and takes the path of `public_url` and any trailing slash off the request's.
pub(super) async fn front(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let generation = app.gateway.generation();
    let public = generation.public_url.as_ref();
    let authority = request.uri().authority().map(|authority| authority.as_str());
    let host = header(request.headers(), "host").or(authority).unwrap_or("localhost");
    let refuse = |what: &str, value: &str| {
        Problem::from(
            FailureKind::Denied
                .because(format!("the {what} {:?} is not this gateway's; set `public_url` to it", abridge(value, 100))),
        )
    };
    let addressed = Url::parse(&format!("http://{host}")).map_err(|_| refuse("Host", host))?;
    // A page can point its own name at loopback. On any other listener, the names that lead here cannot be known.
    if app.is_loopback && !is_loopback(&addressed) && public.is_none_or(|public| public.host() != addressed.host()) {
        return Err(refuse("Host", host));
    }
    if let Some(origin) = header(request.headers(), "origin") {
        let is_own = |url: Url| {
            (url.host() == addressed.host() && url.port() == addressed.port())
                || public.is_some_and(|public| public.origin() == url.origin())
        };
        if !Url::parse(origin).is_ok_and(is_own) {
            return Err(refuse("Origin", origin));
        }
    }
    request.extensions_mut().insert(Addressed(addressed));

    let whole = request.uri().path();
    let base = public.map_or("", |public| public.path().trim_end_matches('/'));
    let path = whole.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(whole);
    let path = if path == "/docs/" { path } else { path.trim_end_matches('/') };
    if path != whole && whole != "/" {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(uri) = format!("/{}{query}", path.trim_start_matches('/')).parse() {
            *request.uri_mut() = uri;
        }
    }
    drop(generation);
    Ok(next.run(request).await)
}

/// Adds the request's [`Caller`] to it.
pub(super) async fn authenticate(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let mut caller = identify(&app, &request)?;
    caller.agent_id = header(request.headers(), "x-agent-id").map(str::parse).transpose()?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub(super) fn identify(app: &App, request: &Request) -> Result<Caller, Problem> {
    let (generation, headers) = (app.gateway.generation(), request.headers());
    let bearer = header(headers, "authorization").map(|value| match value.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key,
        _ => value,
    });
    let keys: Vec<_> = bearer.into_iter().chain(header(headers, "x-api-key")).collect();
    let refuse = |reason: &str| Problem::new(StatusCode::UNAUTHORIZED, FailureKind::Denied.because(reason));
    if !generation.callers.is_empty() && !keys.is_empty() {
        return keys
            .into_iter()
            .find_map(|key| generation.callers.with_key(key))
            .ok_or_else(|| refuse("that key is not valid"));
    }
    let is_private = app.is_loopback && generation.callers.is_empty();
    if !is_private && !generation.config.settings.allow_anonymous {
        return Err(refuse("this gateway needs a key; send it as `Authorization: Bearer KEY` or `X-API-Key`"));
    }
    // A proxy on this machine must not make operators of those behind it.
    let is_direct = request.extensions().get::<Addressed>().is_some_and(|addressed| is_loopback(&addressed.0))
        && ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"]
            .iter()
            .all(|name| !headers.contains_key(*name));
    Ok(Caller { admin: is_private && is_direct, ..Caller::anonymous() })
}
