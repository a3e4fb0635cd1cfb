//! A person's way to connect an account: their link, the authorization server, and the gateway's callback.
//!
//! Only the link's own person can begin, and only the browser that began can end. So neither a link nor an
//! authorization URL that is passed on connects anyone's account for someone else.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, HeaderName, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use sandgate_core::{Caller, FailureKind, Result, abridge};
use sandgate_oauth::{Account, Callback};
use url::{Url, form_urlencoded};

use super::{
    App, Problem,
    credentials::Credentials,
    extract::{Named, Parameters},
};

/// A `Set-Cookie`.
pub(super) type Cookie = [(HeaderName, String); 1];

pub(super) fn routes() -> Router<App> {
    Router::new().route("/connect/{account}", get(link)).route("/oauth/callback/{account}", get(callback))
}

pub(super) fn account(app: &App, name: &str) -> Result<Arc<Account>> {
    let found = app.gateway.deployment().personal_accounts().find(|account| account.name() == name).cloned();
    found.ok_or_else(|| {
        FailureKind::NotFound.because(format!("there is no account {:?} to connect", abridge(name, 100)))
    })
}

/// The person whose accounts the caller may see and change. For the operator's, that takes the operator's key.
pub(super) fn person(caller: &Caller) -> Result<&str> {
    caller
        .name
        .as_deref()
        .ok_or_else(|| FailureKind::Denied.because("accounts are a person's own; sign in, or send a key"))
}

/// Gives the URL at the authorization server, and the cookie for the browser that goes there.
pub(super) async fn begin(app: &App, caller: &Caller, name: &str, made_for: Option<&str>) -> Result<(Cookie, Url)> {
    let (account, person, home) = (account(app, name)?, person(caller)?, home(app)?);
    if let Some(other) = made_for.filter(|other| *other != person) {
        let reason = format!("this link was made for {:?}, and you are {person}", abridge(other, 100));
        return Err(FailureKind::Denied.because(reason));
    }
    let redirect = format!("{home}oauth/callback/{name}");
    let visit = account.begin(person, &redirect, None).await.map_err(|failure| failure.about(name))?;
    Ok((set_cookie(&home, &account, &visit.proof, 600), visit.url))
}

/// A browser has no key to send, so the console signs it in first.
async fn link(
    State(app): State<App>,
    Named(name): Named,
    mut query: Parameters,
    head: Parts,
) -> Result<Response, Problem> {
    let (credentials, made_for) = (Credentials::of(&head), query.take("for"));
    if !credentials.has_key() {
        let pairs = [("connect", &name)].into_iter().chain(made_for.as_ref().map(|person| ("for", person)));
        return Ok(to_console("..", pairs).into_response());
    }
    let caller = credentials.identify(&app).await?;
    app.rates.admit(&caller, false, app.replicas.as_deref()).await?;
    let (cookie, url) = begin(&app, &caller, &name, made_for.as_deref()).await?;
    Ok((cookie, Redirect::to(url.as_str())).into_response())
}

/// Each account has its own, or one issuer could send a browser on to another and be given that one's code (RFC 9700).
async fn callback(State(app): State<App>, Named(name): Named, head: Parts) -> Response {
    let callback = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    // Spawned, so that a browser that leaves cannot leave a code redeemed and not stored.
    let finished = tokio::spawn(finish(app, name, callback, head.headers)).await;
    finished.unwrap_or_else(|error| Err(FailureKind::Failed.because(error))).unwrap_or_else(|failure| {
        let Problem { status, failure } = failure.into();
        let page = format!("The account was not connected: {failure}\n");
        (status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], page).into_response()
    })
}

async fn finish(app: App, name: String, callback: Callback, headers: HeaderMap) -> Result<Response> {
    let (state, home) = (callback.get("state").map_or("", String::as_str), home(&app)?);
    let account = account(&app, &name).ok().filter(|account| account.has_begun(state));
    let account =
        account.ok_or_else(|| FailureKind::Invalid.because("this is no consent that the gateway has begun"))?;
    let cookies = headers.get_all(header::COOKIE).iter().flat_map(|all| all.to_str()).flat_map(|all| all.split(';'));
    let start = format!("{}=", cookie_name(&home, &account));
    let proof = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&start)).next_back();

    let person = account.finish(&callback, proof.unwrap_or_default()).await?;
    tracing::info!(target: sandgate_agent::AUDIT, caller = person, account = account.name(), "connected");
    let is_given = |consent: &sandgate_core::Consent| consent.account == account.name() && consent.holder == person;
    app.gateway.runtime.account_connected(&person, is_given).await?;
    Ok((set_cookie(&home, &account, "", 0), to_console("../..", [("connected", account.name())])).into_response())
}

pub(super) fn home(app: &App) -> Result<Url> {
    (app.gateway.deployment().home)()
        .ok_or_else(|| FailureKind::Unavailable.because("the gateway needs a `public_url`"))
}

/// Relative, since a proxy may serve the gateway below a path.
fn to_console<V: AsRef<str>>(root: &str, query: impl IntoIterator<Item = (&'static str, V)>) -> Redirect {
    Redirect::to(&format!(
        "{root}/ui/#/accounts?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    ))
}

/// With that prefix, no other host of the site can set it.
fn cookie_name(home: &Url, account: &Account) -> String {
    format!("{}sandgate-consent-{}", if home.scheme() == "https" { "__Host-" } else { "" }, account.id())
}

fn set_cookie(home: &Url, account: &Account, value: &str, seconds: u32) -> Cookie {
    let (name, secure) = (cookie_name(home, account), if home.scheme() == "https" { "; Secure" } else { "" });
    [(header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}
