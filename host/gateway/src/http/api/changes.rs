//! Changes to an upstream's tools.

use std::sync::Arc;

use axum::{Json, extract::State};
use sandgate_agent::{Definitions, Source};
use sandgate_core::{FailureKind, Result, abridge};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, schemas};
use crate::http::{
    App,
    auth::Admin,
    extract::{Body, Named},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    /// That of the changes that were read. If they are no longer the same, nothing is accepted.
    digest: Option<String>,
}

/// Gives how an upstream's tools have changed since they were accepted. For admins.
#[utoipa::path(
    get, path = "/api/v1/upstreams/{name}/changes", operation_id = "list_changes", tag = "admin",
    params(("name" = String, Path)),
    responses((status = 200, description = "The changes.", body = schemas::Changes)),
)]
pub(super) async fn list(State(app): State<App>, _: Admin, Named(name): Named) -> Answer<Value> {
    Ok(Json(json!(definitions(&source(&app, &name), &name)?.changes().await?)))
}

/// Accepts those changes. For admins.
#[utoipa::path(
    post, path = "/api/v1/upstreams/{name}/accept", operation_id = "accept_changes", tag = "admin",
    params(("name" = String, Path)),
    request_body = Acceptance,
    responses((status = 200, description = "What was accepted.", body = schemas::Changes)),
)]
pub(super) async fn accept(
    State(app): State<App>,
    Admin(caller): Admin,
    Named(name): Named,
    body: Body,
) -> Answer<Value> {
    let (Acceptance { digest }, source) = (body.json()?, source(&app, &name));
    let accepted = definitions(&source, &name)?.accept(digest.as_deref()).await?;
    tracing::info!(upstream = name, caller = caller.id(), digest = accepted.digest, "changed tools are accepted");
    source.iter().for_each(|source| source.list_again());
    Ok(Json(json!(accepted)))
}

fn source(app: &App, name: &str) -> Option<Arc<Source>> {
    app.gateway.deployment().parts.iter().find(|part| part.name == name).map(|part| part.source.clone())
}

fn definitions<'a>(source: &'a Option<Arc<Source>>, name: &str) -> Result<&'a Definitions> {
    let missing = || FailureKind::NotFound.because(format!("there is no upstream named {:?}", abridge(name, 100)));
    source.as_deref().and_then(Source::definitions).ok_or_else(missing)
}
