//! Each agent as a model of OpenAI's chat API, for front ends that speak nothing else.
//!
//! Such a front end knows of no task and no context. It sends the whole conversation each time, so the `transcript`
//! is what finds both again.

mod reply;
mod request;
mod transcript;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use sandgate_core::{Agent, Caller, Failure, FailureKind, abridge};
use serde_json::{Value, json};

use self::{reply::Reply, request::ChatRequest, transcript::Transcript};
use super::{
    App, Problem,
    extract::{Body, Named},
};

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/v1/models", get(models))
        .route("/v1/models/{id}", get(model))
        .route("/v1/chat/completions", post(complete))
}

/// A [`Problem`] in that API's form.
pub(super) struct Refusal(pub(super) Problem);

impl Refusal {
    fn json(&self) -> Value {
        let Problem { status, failure } = &self.0;
        let kind = match status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": failure.message, "type": kind, "param": null, "code": failure.kind}})
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = self.0.failure.retry_after().map(|seconds| [(header::RETRY_AFTER, seconds)]);
        (self.0.status, retry_after, Json(self.json())).into_response()
    }
}

fn agent(app: &App, caller: &Caller, id: &str) -> Result<Arc<dyn Agent>, Failure> {
    let missing = || {
        FailureKind::NotFound.because(format!("there is no model {:?}; /v1/models lists the agents", abridge(id, 100)))
    };
    let agent = app.gateway.runtime.agent(id).ok_or_else(missing)?;
    caller.require_agent(id).map(|()| agent)
}

fn as_model(app: &App, id: &str) -> Value {
    json!({"id": id, "object": "model", "created": app.started, "owned_by": "sandgate"})
}

async fn models(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Value> {
    let generation = app.gateway.runtime.generation();
    let ids = generation.agents().map(|agent| &agent.profile.id).filter(|id| caller.agents.matches(id));
    Json(json!({"object": "list", "data": ids.map(|id| as_model(&app, id)).collect::<Value>()}))
}

async fn model(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
) -> Result<Json<Value>, Refusal> {
    agent(&app, &caller, &id)?;
    Ok(Json(as_model(&app, &id)))
}

async fn complete(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    body: Result<Body, Problem>,
) -> Result<Response, Refusal> {
    let request: ChatRequest = body.map_err(Refusal)?.json()?;
    agent(&app, &caller, &request.model)?;
    let (streams, with_usage) = (request.stream == Some(true), request.wants_usage());
    let transcript = Transcript::new(app.gateway.runtime.clone(), caller, request)?;
    let reply = Reply::new(transcript.send().await?, transcript);
    Ok(if streams { reply.streamed(with_usage).await } else { reply.whole().await })
}
