//! How the gateway stands: its callers, its sources, and what they have done lately.

use std::sync::Arc;

use axum::{Extension, Json, extract::State, response::IntoResponse};
use sandgate_agent::{Activity, Recent};
use sandgate_confine::Level;
use sandgate_core::{Caller, Object, SourceStatus};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::{
    ToSchema,
    openapi::{ObjectBuilder, schema::SchemaType},
};

use super::{Answer, denials::Denial, schemas};
use crate::{
    http::{App, auth::Admin},
    reload::ReloadFailure,
    wiring::{Deployment, Part},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Me {
    /// Null if it is anonymous.
    #[schema(required)]
    name: Option<String>,
    admin: bool,
    roles: Vec<String>,
    /// Whether it may decide any held calls.
    approve: bool,
    /// Whether its own are among those.
    decides_own: bool,
    #[schema(schema_with = SignInMethod::schema)]
    sign_in: SignInMethod,
    /// The agents that it may use, the main one first.
    agents: Vec<AgentName>,
}

#[derive(Serialize, ToSchema)]
struct AgentName {
    id: String,
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum SignInMethod {
    Link,
    Key,
}

impl SignInMethod {
    /// The recorded surface has this with no `type`, which a derived schema would add.
    fn schema() -> ObjectBuilder {
        ObjectBuilder::new()
            .schema_type(SchemaType::AnyValue)
            .enum_values(Some([json!(Self::Link), json!(Self::Key)]))
            .description(Some("How the console is signed in to."))
    }
}

/// Tells who the caller is.
#[utoipa::path(
    get, path = "/api/v1/me", operation_id = "get_me", tag = "caller",
    responses((status = 200, description = "The caller.", body = Me)),
)]
pub(super) async fn me(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Me> {
    let approve = caller.admin || !caller.approve.is_empty();
    let decides_own = approve && (caller.is_local() || app.gateway.deployment().config.settings.approvals.allow_self);
    let sign_in = if app.gateway.gate.operator().is_some() { SignInMethod::Link } else { SignInMethod::Key };
    let generation = app.gateway.runtime.generation();
    let profiles = generation.agents().map(|agent| &agent.profile).filter(|profile| caller.agents.matches(&profile.id));
    let agents = profiles.map(|profile| AgentName { id: profile.id.clone(), name: profile.name.clone() }).collect();
    Json(Me { name: caller.name, admin: caller.admin, roles: caller.roles, approve, decides_own, sign_in, agents })
}

#[derive(Serialize, ToSchema)]
pub(super) struct SourceList {
    sources: Vec<Source>,
    models: Vec<Model>,
}

/// The health of a model that an agent has.
#[derive(Serialize, ToSchema)]
struct Model {
    name: String,
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    error: Option<String>,
}

fn models(app: &App) -> Vec<Model> {
    let model = |SourceStatus { name, ready, error, .. }| Model { name, ready, error };
    app.gateway.runtime.models().into_iter().map(model).collect()
}

/// The health of an upstream, a plugin or a policy.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Source {
    name: String,
    #[schema(value_type = schemas::SourceKind)]
    kind: &'static str,
    ready: bool,
    tools: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    error: Option<String>,
    /// Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Vec<schemas::Protocol>)]
    protocols: Option<Vec<&'static str>>,
    /// Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = schemas::LastError)]
    last_error: Option<Value>,
    /// How many of its tools have changed, and wait to be accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    changes: Option<usize>,
    /// Whether those are withheld. Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    lock: Option<bool>,
    /// For a program: `grants`, `default` or `none`. Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    confinement: Option<&'static str>,
    /// The origins that it was refused. Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    denials: Option<Vec<Denial>>,
    /// True if it is not ready only because nobody has connected an account yet. Only in the overview.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    awaits_account: Option<bool>,
}

impl From<SourceStatus> for Source {
    fn from(SourceStatus { name, kind, ready, tools, changes, error }: SourceStatus) -> Self {
        let changes = Some(changes).filter(|count| *count > 0);
        Self {
            name,
            kind,
            ready,
            tools,
            error,
            protocols: None,
            last_error: None,
            changes,
            lock: None,
            confinement: None,
            denials: None,
            awaits_account: None,
        }
    }
}

/// Gives the health of each upstream, plugin, policy and model. For admins.
#[utoipa::path(
    get, path = "/api/v1/sources", operation_id = "list_sources", tag = "admin",
    responses((status = 200, description = "The sources.", body = SourceList)),
)]
pub(super) async fn sources(State(app): State<App>, _: Admin) -> Json<SourceList> {
    let sources = app.gateway.runtime.generation().sources();
    Json(SourceList { sources: sources.into_iter().map(Source::from).collect(), models: models(&app) })
}

/// Streams upstreams' notifications, the agent's reports, and changes of the catalog. For admins.
#[utoipa::path(
    get, path = "/api/v1/notifications", operation_id = "follow_notifications", tag = "admin",
    responses(
        (
            status = 200, body = schemas::Event, content_type = "text/event-stream",
            description = "Each event's data is an object whose kind is notification, report or tools-changed.",
        ),
    ),
)]
pub(super) async fn notifications(State(app): State<App>, Admin(caller): Admin) -> impl IntoResponse {
    sandgate_net::serve_json_events(app.gateway.runtime.main_agent().announcements(&caller))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overview {
    version: &'static str,
    /// Unix seconds.
    started: i64,
    agents: Vec<AgentSummary>,
    callers: Vec<CallerSummary>,
    sources: Vec<Source>,
    models: Vec<Model>,
    /// How many tasks are in each unfinished state, and how many are `held`.
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    tasks: Object,
    /// The seconds in one bucket of `activity`.
    interval: i64,
    /// Each source's calls on this replica in the last hour. Empty buckets are left out.
    #[schema(value_type = std::collections::BTreeMap<String, Vec<schemas::Bucket>>)]
    activity: Value,
    /// Why the last reload failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = schemas::ReloadFailure)]
    reload_failure: Option<Arc<ReloadFailure>>,
}

#[derive(Serialize, ToSchema)]
struct AgentSummary {
    id: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CallerSummary {
    name: String,
    roles: Vec<String>,
    admin: bool,
    calls: u64,
}

/// Gives the agents, callers, sources and recent activity. For admins.
#[utoipa::path(
    get, path = "/api/v1/overview", operation_id = "get_overview", tag = "admin",
    responses((status = 200, description = "The overview.", body = Overview)),
)]
pub(super) async fn overview(State(app): State<App>, _: Admin) -> Answer<Overview> {
    let (runtime, deployment) = (&app.gateway.runtime, app.gateway.deployment());
    let Recent { calls, errors, mut callers, .. } = runtime.activity().recent();
    let agents = deployment.generation.agents().map(|agent| AgentSummary {
        id: agent.profile.id.clone(),
        name: agent.profile.name.clone(),
        model: agent.model.clone(),
    });
    let caller = |name: &str, roles: &[String], admin, calls| CallerSummary {
        name: name.into(),
        roles: roles.into(),
        admin,
        calls,
    };
    let mut known: Vec<_> = app
        .gateway
        .gate
        .callers()
        .all()
        .map(|own| caller(own.id(), &own.roles, own.admin, callers.remove(own.id()).unwrap_or_default()))
        .collect();
    known.extend(callers.iter().map(|(name, calls)| caller(name, &[], name == Caller::LOCAL, *calls)));
    let source = |(part, status): (&Arc<Part>, SourceStatus)| Source {
        lock: deployment
            .config
            .settings
            .upstreams
            .get(&status.name)
            .filter(|_| status.kind == "upstream")
            .map(|own| own.lock),
        confinement: part.confinement.as_ref().map(|confinement| match confinement.level() {
            Level::None => "none",
            Level::Default => "default",
            Level::Grants(_) => "grants",
        }),
        denials: denials(&deployment, part),
        awaits_account: part.source.lacks_lister().then_some(true),
        protocols: Some(protocols(&deployment, &status)),
        last_error: errors.get(&status.name).filter(|_| status.kind != "policy").map(|error| json!(error)),
        ..Source::from(status)
    };
    let tasks: Object =
        runtime.store().unfinished().await?.into_iter().map(|(state, count)| (state, count.into())).collect();
    Ok(Json(Overview {
        version: env!("CARGO_PKG_VERSION"),
        started: app.started,
        agents: agents.collect(),
        callers: known,
        sources: deployment.parts.iter().zip(deployment.generation.sources()).map(source).collect(),
        models: models(&app),
        tasks,
        interval: Activity::INTERVAL,
        activity: json!(calls),
        reload_failure: app.gateway.reload_failure.load_full(),
    }))
}

fn denials(deployment: &Deployment, part: &Part) -> Option<Vec<Denial>> {
    let allow = json!(deployment.config.settings.upstreams.get(&part.name).map(|own| &own.allow));
    Some(part.denials()?.into_iter().map(|own| Denial::new(own.at, own.message, Some(&own.line), &allow)).collect())
}

fn protocols(deployment: &Deployment, source: &SourceStatus) -> Vec<&'static str> {
    let upstream = deployment.config.settings.upstreams.get(&source.name).filter(|_| source.kind == "upstream");
    let addresses = upstream.into_iter().flat_map(|own| {
        [
            ("mcp", own.command.is_some() || own.mcp.is_some() || own.reverse.is_some()),
            ("rest", own.openapi.is_some()),
            ("a2a", own.a2a.is_some()),
        ]
    });
    addresses.filter(|(_, has)| *has).map(|(protocol, _)| protocol).collect()
}
