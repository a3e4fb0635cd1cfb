//! How the gateway stands: its callers, its sources, and what they have done lately.

use axum::{Extension, Json, extract::State, response::IntoResponse};
use sandgate_agent::{Activity, Recent};
use sandgate_core::{Caller, Object, SourceStatus};
use serde_json::{Value, json};

use super::Answer;
use crate::{
    http::{App, auth::Admin},
    plugins::{Loader, imports},
    wiring::Generation,
};

pub(super) async fn me(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Value> {
    let approve = caller.admin || !caller.approve.is_empty();
    let sign_in = if app.gateway.gate.operator().is_some() { "link" } else { "key" };
    Json(
        json!({"name": caller.name, "admin": caller.admin, "roles": caller.roles, "approve": approve, "signIn": sign_in}),
    )
}

pub(super) async fn sources(State(app): State<App>, _: Admin) -> Json<Value> {
    Json(json!({"sources": app.gateway.runtime.toolbox().sources()}))
}

pub(super) async fn notifications(State(app): State<App>, Admin(caller): Admin) -> impl IntoResponse {
    sandgate_net::serve_json_events(app.gateway.runtime.main_agent().announcements(&caller))
}

pub(super) async fn overview(State(app): State<App>, _: Admin) -> Answer {
    let (runtime, generation) = (&app.gateway.runtime, app.gateway.generation());
    let Recent { calls, errors, mut callers, .. } = runtime.activity().recent();
    let agents = generation
        .toolbox
        .agents()
        .map(|agent| sparse(json!({"id": agent.profile.id, "name": agent.profile.name, "model": agent.model})));
    let caller = |name: &str, roles: &[String], admin, calls: u64| {
        json!({
            "name": name,
            "roles": roles,
            "admin": admin,
            "calls": calls,
        })
    };
    let mut known: Vec<_> = app
        .gateway
        .gate
        .callers()
        .all()
        .map(|own| caller(own.id(), &own.roles, own.admin, callers.remove(own.id()).unwrap_or_default()))
        .collect();
    known.extend(callers.iter().map(|(name, calls)| caller(name, &[], name == Caller::LOCAL, *calls)));
    let source = |status: SourceStatus| {
        let mut source = json!(status);
        source["protocols"] = json!(protocols(&generation, &status));
        source["lastError"] = json!(errors.get(&status.name).filter(|_| status.kind != "policy"));
        sparse(source)
    };
    let tasks: Object =
        runtime.store().unfinished().await?.into_iter().map(|(state, count)| (state, count.into())).collect();
    Ok(Json(sparse(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "started": app.started,
        "agents": agents.collect::<Value>(),
        "callers": known,
        "sources": generation.toolbox.sources().into_iter().map(source).collect::<Value>(),
        "tasks": tasks,
        "interval": Activity::INTERVAL,
        "activity": calls,
        "reloadFailure": app.gateway.reload_failure.load().as_deref(),
    }))))
}

fn protocols(generation: &Generation, source: &SourceStatus) -> Vec<&'static str> {
    let upstream = generation.config.settings.upstreams.get(&source.name).filter(|_| source.kind == "upstream");
    let addresses = upstream.into_iter().flat_map(|own| {
        [
            ("mcp", own.command.is_some() || own.mcp.is_some() || own.reverse.is_some()),
            ("rest", own.openapi.is_some()),
            ("a2a", own.a2a.is_some()),
        ]
    });
    addresses.filter(|(_, has)| *has).map(|(protocol, _)| protocol).collect()
}

pub(super) async fn plugins(State(app): State<App>, _: Admin) -> Json<Value> {
    let (generation, recent) = (app.gateway.generation(), app.gateway.runtime.activity().recent());
    let (toolbox, tools) = (&generation.toolbox, generation.toolbox.tools());
    let entry = |loader: &Loader, status: SourceStatus| {
        let (kind, title, names) = match status.kind {
            "policy" => ("policy", "policy", loader.settings.tools.clone().unwrap_or(vec!["*".into()])),
            kind => {
                let is_own = |name: &String| toolbox.whereabouts(name).is_some_and(|(source, _)| source == status.name);
                let names = tools.iter().map(|tool| tool.name.clone()).filter(is_own).collect();
                if kind == "plugin" { (kind, kind, names) } else { ("translator", "the translator of", names) }
            }
        };
        let (component, mut allow) = (loader.component(), json!(loader.settings.allow));
        allow["env"] = loader.settings.allow.env.keys().map(String::as_str).collect();
        sparse(json!({
            "name": status.name,
            "kind": kind,
            "source": without_secrets(&loader.settings.source),
            "digest": component.map(sandgate_core::Plugin::digest),
            "error": status.error,
            "tools": names,
            "imports": component.map(|component| imports::against_grants(component, &loader.settings.allow)).unwrap_or_default(),
            "allow": allow,
            "denials": recent.denials.get(&format!("{title} {}", status.name)).cloned().unwrap_or_default(),
        }))
    };
    let components = generation
        .parts
        .iter()
        .zip(toolbox.sources())
        .filter_map(|(part, status)| Some(entry(part.loader.as_ref()?, status)));
    Json(json!({"plugins": components.collect::<Value>()}))
}

fn without_secrets(source: &str) -> String {
    url::Url::parse(source)
        .ok()
        .filter(|url| url.scheme().starts_with("http"))
        .map_or(source.into(), |url| sandgate_net::shown(&url))
}

fn sparse(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
