//! The components, with what each imports, was granted and was denied.

use axum::{Json, extract::State};
use sandgate_core::SourceStatus;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{denials::Denial, schemas};
use crate::{
    http::{App, auth::Admin},
    plugins::{
        Loader,
        imports::{self, Import},
    },
};

#[derive(Serialize, ToSchema)]
pub(super) struct PluginList {
    plugins: Vec<Plugin>,
}

#[derive(Serialize, ToSchema)]
struct Plugin {
    name: String,
    kind: PluginKind,
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// Why it did not load.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    tools: Vec<String>,
    #[schema(value_type = Vec<schemas::Import>)]
    imports: Vec<Import>,
    /// Its grants, without the values of environment variables.
    #[schema(value_type = Object)]
    allow: Value,
    denials: Vec<Denial>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum PluginKind {
    Plugin,
    Policy,
    Translator,
}

/// Lists each component with its imports, grants and recent denials. For admins.
#[utoipa::path(
    get, path = "/api/v1/plugins", operation_id = "list_plugins", tag = "admin",
    responses((status = 200, description = "The components.", body = PluginList)),
)]
pub(super) async fn list(State(app): State<App>, _: Admin) -> Json<PluginList> {
    let (deployment, recent) = (app.gateway.deployment(), app.gateway.runtime.activity().recent());
    let (generation, tools) = (&deployment.generation, deployment.generation.tools());
    let entry = |loader: &Loader, status: SourceStatus| {
        let is_own = |name: &String| generation.whereabouts(name).is_some_and(|(source, _)| source == status.name);
        let own_tools = || tools.iter().map(|tool| tool.name.clone()).filter(is_own).collect();
        let (kind, title, names) = match status.kind {
            "policy" => (PluginKind::Policy, "policy", loader.settings.tools.clone().unwrap_or(vec!["*".into()])),
            "plugin" => (PluginKind::Plugin, "plugin", own_tools()),
            _ => (PluginKind::Translator, "the translator of", own_tools()),
        };
        let (component, mut allow) = (loader.component(), json!(loader.settings.allow));
        allow["env"] = loader.settings.allow.env.keys().map(String::as_str).collect();
        let denials = recent.denials.get(&format!("{title} {}", status.name)).into_iter().flatten();
        let denials =
            denials.map(|own| Denial::new(own.at, own.message.clone(), own.line.as_deref(), &allow)).collect();
        Plugin {
            name: status.name,
            kind,
            source: without_secrets(&loader.settings.source),
            digest: component.map(sandgate_core::Plugin::digest).map(String::from),
            error: status.error,
            tools: names,
            imports: component
                .map(|component| imports::against_grants(component, &loader.settings.allow))
                .unwrap_or_default(),
            allow,
            denials,
        }
    };
    let components = deployment
        .parts
        .iter()
        .zip(generation.sources())
        .filter_map(|(part, status)| Some(entry(part.loader.as_ref()?, status)));
    Json(PluginList { plugins: components.collect() })
}

fn without_secrets(source: &str) -> String {
    url::Url::parse(source)
        .ok()
        .filter(|url| url.scheme().starts_with("http"))
        .map_or(source.into(), |url| sandgate_net::shown(&url))
}
