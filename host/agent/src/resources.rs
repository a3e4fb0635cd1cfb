//! The resources and prompts of all published upstreams, as one server's. Each request passes the pipeline.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use sandgate_core::{Content, FailureKind, Primitive, ToolCall, abridge};
use serde_json::{Value, json};

use crate::{
    Source,
    catalog::CatalogTool,
    journal::{Flow, Stop, ended},
    pipeline::{self, Access, Scope, raw},
    sources::Raw,
};

/// Every list of this kind, as one. An upstream that cannot be asked does not take the others with it.
pub(crate) async fn browse(scope: &Scope, primitive: Primitive, action: &str) -> Vec<Value> {
    let ways = ways_in(scope, primitive);
    // Clients ask for these as they connect, and most upstreams have none.
    let labelled = async |item: &Arc<CatalogTool>| {
        let aside = scope.aside();
        let entries = list(&aside, item, action).await;
        if !entries.is_empty() {
            let raised = scope.raise(aside.labels(), None).await;
            raised.inspect_err(|failure| tracing::warn!("a list is left out: {failure}")).ok()?;
        }
        Some(entries)
    };
    let lists = join_all(ways.iter().map(labelled)).await.into_iter().flatten();
    let mut seen = HashSet::new();
    let is_new = |entry: &Value| {
        seen.insert(["uri", "uriTemplate", "name"].iter().find_map(|key| entry.get(key)).map(Value::to_string))
    };
    lists.flatten().filter(is_new).collect()
}

/// The upstreams that may have what the arguments name, the likeliest first.
pub(crate) async fn holders(scope: &Scope, primitive: Primitive, arguments: &Value) -> Vec<String> {
    let mut ways = ways_in(scope, primitive);
    let (key, wanted) = subject(primitive, arguments);
    ways.retain(|item| primitive == Primitive::Resources || wanted.starts_with(&item.source.prefix));
    if ways.len() > 1 {
        let scope = &scope.aside();
        let rank = async |item: &Arc<CatalogTool>| {
            if list(scope, item, "list").await.iter().any(|entry| entry[key] == wanted) {
                return usize::MAX;
            }
            let templates =
                if primitive == Primitive::Resources { list(scope, item, "templates").await } else { Vec::new() };
            let starts = templates.iter().filter_map(|entry| entry["uriTemplate"].as_str()?.split('{').next());
            starts.filter(|start| wanted.starts_with(start)).map(str::len).max().unwrap_or_default()
        };
        let mut ranked: Vec<_> = join_all(ways.iter().map(rank)).await.into_iter().zip(ways).collect();
        ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        // A tool's result may link to a resource that no list has. Only then is each upstream asked.
        let asked = if ranked[0].0 > 0 { 1 } else { ranked.len() };
        ways = ranked.into_iter().take(asked).map(|(_, item)| item).collect();
    }
    ways.iter().map(|item| item.source.name.clone()).collect()
}

/// Puts the request to each upstream, until one knows what it names. Gives that one too.
pub(crate) async fn consult(
    scope: &Scope,
    primitive: Primitive,
    upstreams: &[String],
    call: &ToolCall,
) -> Flow<(Arc<Source>, Content)> {
    let (key, wanted) = subject(primitive, &call.arguments);
    let what = if primitive == Primitive::Resources { "resource" } else { "prompt" };
    let mut miss = FailureKind::NotFound.because(format!("there is no {what} {:?}", abridge(wanted, 200)));
    for upstream in upstreams {
        let item = raw::item(scope, upstream, Raw::Primitive(primitive)).await?;
        let mut call = ToolCall { name: item.entry.tool.name.clone(), ..call.clone() };
        if primitive == Primitive::Prompts {
            call.arguments[key] = wanted.strip_prefix(&item.source.prefix).into();
        }
        match ended(pipeline::run(&scope.step(), &Access::published(scope.agent()), &item, call).await)? {
            Err(failure) if matches!(failure.kind, FailureKind::NotFound | FailureKind::Invalid) => miss = failure,
            outcome => return Ok((item.source.clone(), outcome?)),
        }
    }
    Err(miss.into())
}

fn subject(primitive: Primitive, arguments: &Value) -> (&'static str, &str) {
    let key = if primitive == Primitive::Resources { "uri" } else { "name" };
    (key, arguments[key].as_str().unwrap_or_default())
}

fn ways_in(scope: &Scope, primitive: Primitive) -> Vec<Arc<CatalogTool>> {
    let (catalog, access, way) =
        (scope.generation().catalog(), Access::published(scope.agent()), Raw::Primitive(primitive));
    let way_in = |source: &Arc<Source>| catalog.by_id(way.id(&source.name).as_str())?.ok();
    let items = scope.generation().sources.iter().filter(|source| source.trouble().is_none()).filter_map(way_in);
    items.filter(|item| item.source_tool.raw == Some(way) && access.includes(scope.caller(), &item.entry.id)).collect()
}

async fn list(scope: &Scope, item: &CatalogTool, action: &str) -> Vec<Value> {
    let arguments = if action == "list" { json!({}) } else { json!({ "action": action }) };
    let call = ToolCall::new(item.entry.tool.name.clone(), arguments);
    let listed = pipeline::run(&scope.step(), &Access::published(scope.agent()), item, call).await;
    let listed = listed.map_err(Stop::without_task).inspect_err(|failure| match failure.kind {
        FailureKind::Denied | FailureKind::InputRequired => tracing::debug!("a list is left out: {failure}"),
        _ => tracing::warn!("a list is left out: {failure}"),
    });
    let mut entries = listed.ok().and_then(|content| content.first_data()?.as_array().cloned()).unwrap_or_default();
    if item.source_tool.raw == Some(Raw::Primitive(Primitive::Prompts)) {
        for name in entries.iter_mut().filter_map(|entry| entry.get_mut("name")) {
            *name = format!("{}{}", item.source.prefix, name.as_str().unwrap_or_default()).into();
        }
    }
    entries
}
