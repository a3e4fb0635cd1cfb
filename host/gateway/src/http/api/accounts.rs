//! A person's own accounts upstream.

use axum::{Extension, Json, extract::State};
use sandgate_core::{Caller, FailureKind, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::http::{
    App, Problem,
    consent::{self, Cookie},
    extract::{Body, Named, Parameters},
};

/// A service at which each person has their own account.
#[derive(Serialize, ToSchema)]
pub(super) struct Account {
    name: String,
    /// Where its person connects it.
    #[schema(required)]
    url: Option<String>,
    connected: bool,
    /// What they have agreed to.
    scopes: Vec<String>,
    /// When, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    since: Option<String>,
}

impl Account {
    async fn of(account: &sandgate_oauth::Account, person: &str) -> Result<Self> {
        let (scopes, since) = account.connection(person).await?.map(|own| (own.scopes, own.since.to_rfc3339())).unzip();
        let (name, url) = (account.name().into(), account.link(person).map(Into::into));
        Ok(Self { name, url, connected: since.is_some(), scopes: scopes.unwrap_or_default(), since })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct AccountList {
    accounts: Vec<Account>,
}

/// The caller, or for an admin whoever it names.
fn owner<'a>(caller: &'a Caller, named: Option<&'a str>) -> Result<&'a str> {
    match (consent::person(caller)?, named) {
        (own, None) => Ok(own),
        (own, Some(other)) if caller.admin || own == other => Ok(other),
        _ => Err(FailureKind::Denied.because("only an admin may see or disconnect another's accounts")),
    }
}

/// Lists the accounts that the caller can connect, and says which are.
#[utoipa::path(
    get, path = "/api/v1/accounts", operation_id = "list_accounts", tag = "caller",
    params(("owner" = Option<String>, Query, description = "For an admin: another caller's.")),
    responses((status = 200, description = "The accounts.", body = AccountList)),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
) -> Answer<AccountList> {
    let (named, deployment, mut accounts) = (query.take("owner"), app.gateway.deployment(), Vec::new());
    let person = owner(&caller, named.as_deref())?;
    for account in deployment.personal_accounts() {
        accounts.push(Account::of(account, person).await?);
    }
    Ok(Json(AccountList { accounts }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ConsentLink {
    /// Whom the link was made for. Anyone else is refused.
    #[serde(rename = "for")]
    made_for: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ConsentVisit {
    url: String,
}

/// Begins to connect an account. The browser that gets this reply's cookie must be the one that visits the URL.
#[utoipa::path(
    post, path = "/api/v1/accounts/{name}/connect", operation_id = "connect_account", tag = "caller",
    params(("name" = String, Path)),
    request_body = ConsentLink,
    responses((status = 200, description = "Where to agree.", body = ConsentVisit)),
)]
pub(super) async fn connect(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(name): Named,
    body: Body,
) -> Result<(Cookie, Json<ConsentVisit>), Problem> {
    let ConsentLink { made_for } = body.json()?;
    let (cookie, url) = consent::begin(&app, &caller, &name, made_for.as_deref()).await?;
    Ok((cookie, Json(ConsentVisit { url: url.into() })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AccountOwner {
    /// For an admin: another caller.
    owner: Option<String>,
}

/// Deletes an account's tokens, and asks its issuer to revoke them.
#[utoipa::path(
    post, path = "/api/v1/accounts/{name}/disconnect", operation_id = "disconnect_account", tag = "caller",
    params(("name" = String, Path)),
    request_body = AccountOwner,
    responses((status = 200, description = "The account.", body = Account)),
)]
pub(super) async fn disconnect(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(name): Named,
    body: Body,
) -> Answer<Account> {
    let (AccountOwner { owner: named }, account) = (body.json()?, consent::account(&app, &name)?);
    let person = owner(&caller, named.as_deref())?;
    account.disconnect(person).await?;
    tracing::info!(target: sandgate_agent::AUDIT, caller = person, account = name, by = caller.id(), "disconnected");
    Ok(Json(Account::of(&account, person).await?))
}
