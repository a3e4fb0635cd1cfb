//! Signing the operator in to the console, on a gateway that has no callers.

use axum::{Json, extract::State};
use sandgate_core::FailureKind;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use crate::http::{App, auth::Admin, credentials::unauthorized, extract::Body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    code: String,
}

pub(super) async fn sign_in(State(app): State<App>, body: Body) -> Answer {
    let SignIn { code } = body.json()?;
    let token = app.gateway.gate.operator().and_then(|operator| operator.sign_in(&code));
    let spent = || unauthorized("that link has been used, or has expired; `sandgate console` prints a new one");
    Ok(Json(json!({"token": token.ok_or_else(spent)?})))
}

pub(super) async fn new_link(State(app): State<App>, _: Admin) -> Answer {
    let has_callers =
        || FailureKind::NotFound.because("this gateway has callers, and so no links; sign in with a caller's key");
    Ok(Json(json!({"link": app.gateway.gate.operator().ok_or_else(has_callers)?.new_link()})))
}
