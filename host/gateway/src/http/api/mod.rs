//! `/api/v1`. A new route is listed here, and in `openapi.rs`.
//!
//! The doc comments of handlers, requests and replies are published in `/openapi.json`.

mod a2a_schemas;
mod accounts;
mod calls;
mod changes;
mod decisions;
mod denials;
mod issuer;
mod labels;
mod openapi;
mod overview;
mod plugins;
mod schemas;
mod sign_in;
mod tasks;
mod usage;

use axum::{
    Json, Router,
    http::{Method, header, request::Parts},
    routing::{get, post},
};

pub(crate) use self::calls::{reply_json, tools_json};
use super::{App, Problem};

type Answer<T> = Result<Json<T>, Problem>;

/// Each path is written whole, since a nested router would rewrite every request's.
pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/api/v1/me", get(overview::me))
        .route("/api/v1/sign-in/links", post(sign_in::new_link))
        .route("/api/v1/overview", get(overview::overview))
        .route("/api/v1/sources", get(overview::sources))
        .route("/api/v1/plugins", get(plugins::list))
        .route("/api/v1/notifications", get(overview::notifications))
        .route("/api/v1/tools", get(calls::list_tools))
        .route("/api/v1/tools/{*name}", post(calls::call_tool))
        .route("/api/v1/messages", post(calls::send_message))
        .route("/api/v1/upstreams/{name}/messages", post(calls::ask_upstream))
        .route("/api/v1/upstreams/{name}/changes", get(changes::list))
        .route("/api/v1/upstreams/{name}/accept", post(changes::accept))
        .route("/api/v1/accounts", get(accounts::list))
        .route("/api/v1/accounts/{name}/connect", post(accounts::connect))
        .route("/api/v1/accounts/{name}/disconnect", post(accounts::disconnect))
        .route("/api/v1/decisions", get(decisions::list))
        .route("/api/v1/labels", get(labels::list))
        .route("/api/v1/labels/clear", post(labels::clear))
        .route("/api/v1/usage", get(usage::report))
        .route("/api/v1/tasks", get(tasks::list))
        .route("/api/v1/tasks/{id}", get(tasks::get))
        .route("/api/v1/tasks/{id}/steps", get(tasks::steps))
        .route("/api/v1/tasks/{id}/cancel", post(tasks::cancel))
        .route("/api/v1/tasks/{id}/answer", post(tasks::answer))
        .route("/api/v1/tasks/{id}/approve", post(tasks::approve))
        .route("/api/v1/tasks/{id}/reject", post(tasks::reject))
}

/// Whether the request only reads how things stand, as an open page of the console does every few seconds.
pub(super) fn is_poll(head: &Parts) -> bool {
    let Some(path) = head.uri.path().strip_prefix("/api/v1/").filter(|_| head.method == Method::GET) else {
        return false;
    };
    let searches =
        || url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).any(|(key, _)| key == "q");
    let polled = ["accounts", "decisions", "labels", "overview", "plugins", "sources", "tasks", "upstreams"];
    path.split('/').next().is_some_and(|first| polled.contains(&first)) && !searches()
}

/// Those that need no key.
pub(super) fn open_routes() -> Router<App> {
    // The validator would be another site's.
    let settings = utoipa_swagger_ui::Config::from("../openapi.json").validator_url("none").use_base_layout();
    let page = utoipa_swagger_ui::SwaggerUi::new("/docs").config(settings);
    Router::from(page)
        .route("/api/v1/sign-in", get(issuer::describe).post(sign_in::sign_in))
        .route("/api/v1/sign-in/start", post(issuer::start))
        .route("/api/v1/sign-in/finish", post(issuer::finish))
        .route(
            "/openapi.json",
            get(async || ([(header::CONTENT_TYPE, "application/json")], openapi::DESCRIPTION.as_str())),
        )
}
