//! How a request was addressed, and the checks of its `Host` and `Origin`.

use std::{net::SocketAddr, sync::Arc};

use arc_swap::ArcSwapOption;
use axum::{extract::Request, http::HeaderMap};
use sandgate_core::{FailureKind, Result, abridge};
use sandgate_net::is_loopback;
use url::Url;

use super::{App, Problem, cors};
use crate::Config;

/// For a listener that is not loopback.
pub(super) const SHORTEST_KEY: usize = 16;

/// Refuses to serve the network to anyone by accident.
pub(crate) fn require_safe(config: &Config, address: SocketAddr) -> Result<()> {
    if !address.ip().is_loopback()
        && config.settings.callers.is_empty()
        && config.settings.jwt.is_none()
        && !config.settings.allow_anonymous
    {
        let reason =
            format!("others can reach {address}; add [callers.NAME] with a key, or set `allow_anonymous = true`");
        return Err(config.fault("listen", reason));
    }
    require_long_keys(config, address)
}

/// Refuses an upstream that is this gateway's own MCP server, whose tools would be imported again without end.
pub(crate) fn require_no_loop(config: &Config, address: SocketAddr) -> Result<()> {
    let is_here = |url: &url::Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_own_host = match address.ip().to_string().as_str() {
            "0.0.0.0" | "::" => is_loopback(url),
            own @ ("127.0.0.1" | "::1") => host == own || host == "localhost",
            own => host == own,
        };
        is_own_host && url.port_or_known_default() == Some(address.port()) && ["/mcp", "/mcp/sse"].contains(&url.path())
    };
    let url_of = |upstream: &crate::config::settings::Upstream| sandgate_net::web_url(upstream.mcp.as_ref()?.trim());
    match config.settings.upstreams.iter().find(|(_, upstream)| url_of(upstream).is_some_and(|url| is_here(&url))) {
        Some((name, _)) => {
            Err(config
                .fault(format_args!("upstreams.{name}"), "that is this gateway's own address; delete the upstream"))
        }
        None => Ok(()),
    }
}

/// Refuses a key that others, who can reach the listener, might guess.
pub(crate) fn require_long_keys(config: &Config, address: SocketAddr) -> Result<()> {
    let settings = &config.settings;
    let is_public = !address.ip().is_loopback();
    let callers = settings.callers.iter().filter(|_| is_public);
    let keys = callers
        .flat_map(|(name, own)| own.key.given().into_iter().map(move |key| (format!("callers.{name}.key"), key)));
    let is_loopback =
        |listen: &str| sandgate_net::web_url(&format!("http://{listen}")).is_some_and(|url| is_loopback(&url));
    let can_dial_in = is_public || settings.reverse_mcp.as_ref().is_some_and(|own| !is_loopback(&own.listen));
    // Another system's tool servers already have their tokens.
    let upstreams = settings.upstreams.iter().filter(|_| can_dial_in && !config.is_foreign);
    let tokens = upstreams.filter_map(|(name, own)| {
        Some((format!("upstreams.{name}.reverse.token"), own.reverse.as_ref()?.token.as_deref()?))
    });
    match keys.chain(tokens).find(|(_, key)| (1..SHORTEST_KEY).contains(&key.trim().chars().count())) {
        Some((key, _)) => Err(config.fault(key, format_args!("others can reach the gateway, so it needs {SHORTEST_KEY} characters or more; make one with `openssl rand -hex 16`"))),
        None => Ok(()),
    }
}

/// The URL by which a request reached us, as its own headers have it.
#[derive(Clone)]
pub(super) struct Addressed {
    pub(super) direct: Arc<Url>,
    forwarded: Forwarded,
}

/// What a proxy says of the URL that the peer used.
#[derive(Clone)]
struct Forwarded {
    scheme: Option<String>,
    host: Option<String>,
    prefix: Option<String>,
}

impl Addressed {
    /// The URL that the peer used, which is the one that it can reach.
    pub(super) fn base_url(&self, app: &App) -> String {
        if let Some(public) = &app.gateway.deployment().public_url {
            return public.to_string();
        }
        let Forwarded { scheme, host, prefix } = &self.forwarded;
        let (scheme, host, prefix) = (scheme.as_deref(), host.as_deref(), prefix.as_deref());
        let scheme = if scheme.map_or(app.has_tls, |scheme| scheme == "https") { "https" } else { "http" };
        let prefix = prefix.filter(|prefix| prefix.starts_with('/')).unwrap_or_default().trim_end_matches('/');
        let url = Url::parse(&format!("{scheme}://{}{prefix}/", host.unwrap_or(self.direct.authority())));
        url.unwrap_or_else(|_| Url::clone(&self.direct)).into()
    }

    /// Its path, with no slash at the end.
    pub(super) fn base_path(&self, app: &App) -> String {
        Url::parse(&self.base_url(app)).map(|url| url.path().trim_end_matches('/').into()).unwrap_or_default()
    }
}

/// The last `Host` and its URL. Most requests have the same one, and parsing it costs more than the other checks.
#[derive(Default)]
pub(super) struct LastHost(ArcSwapOption<(String, Arc<Url>)>);

impl LastHost {
    fn url(&self, has_tls: bool, host: &str) -> Option<Arc<Url>> {
        if let Some((_, url)) = self.0.load().as_deref().filter(|(last, _)| last == host) {
            return Some(url.clone());
        }
        let url = Arc::new(Url::parse(&format!("{}://{host}", if has_tls { "https" } else { "http" })).ok()?);
        self.0.store(Some(Arc::new((host.into(), url.clone()))));
        Some(url)
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|value| !value.is_empty())
}

/// Keeps web pages out, and takes the path of `public_url` and any trailing slash off the request's.
pub(super) fn front(app: &App, mut request: Request) -> Result<Request, Problem> {
    let deployment = app.gateway.deployment();
    let public = deployment.public_url.as_ref();
    let authority = request.uri().authority().map(|authority| authority.as_str());
    let host = header(request.headers(), "host").or(authority).unwrap_or("localhost");
    let refuse = |what: &str, value: &str| {
        Problem::from(
            FailureKind::Denied
                .because(format!("the {what} {:?} is not this gateway's; set `public_url` to it", abridge(value, 100))),
        )
    };
    let addressed = app.last_host.url(app.has_tls, host).ok_or_else(|| refuse("Host", host))?;
    // A page can point its own name at loopback. On any other listener, the names that lead here cannot be known.
    if app.is_loopback && !is_loopback(&addressed) && public.is_none_or(|public| public.host() != addressed.host()) {
        return Err(refuse("Host", host));
    }
    if let Some(origin) = header(request.headers(), "origin") {
        let is_own = |url: Url| {
            (url.host() == addressed.host() && url.port() == addressed.port())
                || public.is_some_and(|public| public.origin() == url.origin())
        };
        if !Url::parse(origin).is_ok_and(is_own) && !cors::admits(&deployment.config, origin) {
            let mut refusal = refuse("Origin", origin);
            refusal.failure.message += ", or name it in `cors.origins`";
            return Err(refusal);
        }
    }
    let first = |name| header(request.headers(), name)?.split(',').next().map(|value| value.trim().to_owned());
    let forwarded = Forwarded {
        scheme: first("x-forwarded-proto"),
        host: first("x-forwarded-host"),
        prefix: first("x-forwarded-prefix"),
    };
    request.extensions_mut().insert(Addressed { direct: addressed, forwarded });

    let whole = request.uri().path();
    let base = public.map_or("", |public| public.path().trim_end_matches('/'));
    let path = whole.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(whole);
    let path = if path == "/docs/" || path == "/ui/" { path } else { path.trim_end_matches('/') };
    if path != whole && whole != "/" {
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(uri) = format!("/{}{query}", path.trim_start_matches('/')).parse() {
            *request.uri_mut() = uri;
        }
    }
    Ok(request)
}
