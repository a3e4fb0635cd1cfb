//! `/api/v1`. `assets/openapi.json` describes it.

mod calls;
mod overview;
mod tasks;

use axum::{
    Json, Router,
    http::header,
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
    routing::{get, post},
};
use futures::{Stream, StreamExt};
use sandgate_core::HEARTBEAT;
use serde_json::Value;

pub(crate) use self::calls::{reply_json, tools_json};
use super::{App, Problem};

type Answer = Result<Json<Value>, Problem>;

const DESCRIPTION: &str = include_str!("../../../assets/openapi.json");

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/me", get(overview::me))
        .route("/overview", get(overview::overview))
        .route("/sources", get(overview::sources))
        .route("/plugins", get(overview::plugins))
        .route("/notifications", get(overview::notifications))
        .route("/tools", get(calls::list_tools))
        .route("/tools/{*name}", post(calls::call_tool))
        .route("/messages", post(calls::send_message))
        .route("/upstreams/{name}/messages", post(calls::ask_upstream))
        .route("/tasks", get(tasks::list))
        .route("/tasks/{id}", get(tasks::get))
        .route("/tasks/{id}/steps", get(tasks::steps))
        .route("/tasks/{id}/cancel", post(tasks::cancel))
        .route("/tasks/{id}/answer", post(tasks::answer))
        .route(
            "/tasks/{id}/approve",
            post(async |app, caller, id, body| tasks::decide(true, app, caller, id, body).await),
        )
        .route(
            "/tasks/{id}/reject",
            post(async |app, caller, id, body| tasks::decide(false, app, caller, id, body).await),
        )
}

pub(super) fn description() -> Router<App> {
    // The validator would be another site's.
    let settings = utoipa_swagger_ui::Config::from("../openapi.json").validator_url("none").use_base_layout();
    let page = utoipa_swagger_ui::SwaggerUi::new("/docs").config(settings);
    Router::from(page).route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], DESCRIPTION)))
}

fn events(items: impl Stream<Item: serde::Serialize> + Send + 'static) -> impl IntoResponse {
    (
        [("x-accel-buffering", "no")],
        Sse::new(items.map(|item| Event::default().json_data(item))).keep_alive(KeepAlive::new().interval(HEARTBEAT)),
    )
}
