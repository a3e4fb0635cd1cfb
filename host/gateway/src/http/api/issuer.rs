//! Signing in to the console through the gateway's issuer. None of this needs a key.

use axum::{Json, extract::State};
use sandgate_core::{FailureKind, Result};
use sandgate_oauth::{ConsoleSignIn, Settings, Started};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, sign_in::SignInToken};
use crate::{
    config::settings::Jwt,
    http::{App, consent::home, extract::Body},
};

#[derive(Serialize, ToSchema)]
pub(super) struct SignInIssuer {
    /// Null if the gateway takes no tokens.
    #[schema(required)]
    issuer: Option<String>,
    /// The console's URL that the issuer comes back to.
    #[schema(required)]
    console: Option<String>,
}

/// Tells whether the console can sign in through an issuer. It needs no key.
#[utoipa::path(
    get, path = "/api/v1/sign-in", operation_id = "get_sign_in", tag = "caller",
    security(()),
    responses((status = 200, description = "The issuer.", body = SignInIssuer)),
)]
pub(super) async fn describe(State(app): State<App>) -> Json<SignInIssuer> {
    let issuer = app.gateway.gate.callers().issuer.as_ref().map(|issuer| issuer.settings.issuer.clone());
    Json(SignInIssuer { console: issuer.as_ref().and(home(&app).ok()).map(|home| format!("{home}ui/")), issuer })
}

#[derive(Serialize, ToSchema)]
pub(super) struct SignInStart {
    /// Where to send the browser.
    url: String,
    /// What it must come back with.
    state: String,
    /// For this browser alone to keep.
    ticket: String,
}

/// Starts a sign-in at the issuer. It needs no key.
#[utoipa::path(
    post, path = "/api/v1/sign-in/start", operation_id = "start_sign_in", tag = "caller",
    security(()),
    responses((status = 200, description = "The sign-in.", body = SignInStart)),
)]
pub(super) async fn start(State(app): State<App>) -> Answer<SignInStart> {
    let issuer = app.gateway.gate.callers().issuer.clone().ok_or_else(no_issuer)?;
    let (client, redirect) = client(&app, &issuer.settings)?;
    let Started { url, state, ticket } = issuer.console.start(client, &issuer.metadata().await?, &redirect).await?;
    Ok(Json(SignInStart { url, state, ticket }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignInFinish {
    code: String,
    ticket: String,
}

/// Redeems the code that the issuer has sent back. It needs no key.
#[utoipa::path(
    post, path = "/api/v1/sign-in/finish", operation_id = "finish_sign_in", tag = "caller",
    security(()),
    request_body = SignInFinish,
    responses((status = 200, description = "The issuer's access token.", body = SignInToken)),
)]
pub(super) async fn finish(State(app): State<App>, body: Body) -> Answer<SignInToken> {
    let SignInFinish { code, ticket } = body.json()?;
    let issuer = app.gateway.gate.callers().issuer.clone().ok_or_else(no_issuer)?;
    let (client, redirect) = client(&app, &issuer.settings)?;
    let token = ConsoleSignIn::finish(&client, &issuer.metadata().await?, &redirect, &code, &ticket).await?;
    Ok(Json(SignInToken { token }))
}

/// The console as a client, and its redirect URI. It asks for the resource that MCP clients do, which an issuer knows.
fn client(app: &App, jwt: &Jwt) -> Result<(Settings, String)> {
    let home = home(app)?;
    let service = home.join("mcp").map_err(|error| FailureKind::Invalid.because(error))?;
    let client = Settings {
        client_id: jwt.client_id.clone(),
        client_secret: jwt.client_secret.clone(),
        scopes: jwt.scopes.clone(),
        ..Settings::new("the console", service)
    };
    Ok((client, format!("{home}ui/")))
}

fn no_issuer() -> sandgate_core::Failure {
    FailureKind::NotFound.because("this gateway has no issuer; sign in with a key")
}
