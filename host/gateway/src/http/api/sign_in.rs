//! Signing the operator in to the console, on a gateway that has no callers.

use axum::{Json, extract::State};
use sandgate_core::FailureKind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::http::{App, auth::Admin, credentials::unauthorized, extract::Body};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    code: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct SignInToken {
    pub(super) token: String,
}

/// Uses up the code of a console link. It needs no key.
#[utoipa::path(
    post, path = "/api/v1/sign-in", operation_id = "sign_in", tag = "caller",
    security(()),
    request_body = SignIn,
    responses(
        (
            status = 200, body = SignInToken,
            description = "A token that stands for the operator's key, for 12 hours or until a restart.",
        ),
    ),
)]
pub(super) async fn sign_in(State(app): State<App>, body: Body) -> Answer<SignInToken> {
    let SignIn { code } = body.json()?;
    let token = app.gateway.gate.operator().and_then(|operator| operator.sign_in(&code));
    let spent = || unauthorized("that link has been used, or has expired; `sandgate console` prints a new one");
    Ok(Json(SignInToken { token: token.ok_or_else(spent)? }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct SignInLink {
    link: String,
}

/// Makes a link that signs in to the console once, on a gateway that has no callers.
#[utoipa::path(
    post, path = "/api/v1/sign-in/links", operation_id = "create_sign_in_link", tag = "admin",
    responses((status = 200, description = "The link, relative to the gateway's URL.", body = SignInLink)),
)]
pub(super) async fn new_link(State(app): State<App>, _: Admin) -> Answer<SignInLink> {
    let has_callers =
        || FailureKind::NotFound.because("this gateway has callers, and so no links; sign in with a caller's key");
    Ok(Json(SignInLink { link: app.gateway.gate.operator().ok_or_else(has_callers)?.new_link() }))
}
