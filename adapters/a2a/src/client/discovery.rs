//! Finding an agent's card, and what it says of where and how to call.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use sandgate_core::{FailureKind, Result, new_id};
use sandgate_net::{client_for, read_body, refusal, shown, unreachable};
use serde_json::{Value, json};
use url::Url;

use super::{
    card::{in_v1_form, interfaces},
    endpoint::Endpoint,
};
use crate::{
    Binding, quirks,
    wire::{Method, Version, read::text},
};

const CARD_PATHS: [&str; 2] = [".well-known/agent-card.json", ".well-known/agent.json"];
const MAX_CARD: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Found {
    /// In the 1.0 form.
    pub(super) card: Arc<Value>,
    /// Where that was, if the agent has one.
    pub(super) card_url: Option<Url>,
    /// The places where the endpoint may be, likeliest first. There is always one.
    pub(super) urls: Vec<Url>,
    /// Every dialect, likeliest first.
    pub(super) versions: [Version; 3],
    pub(super) binding: Binding,
    pub(super) tenant: Option<String>,
    pub(super) streams: bool,
    pub(super) is_cleverchatty: bool,
}

pub(super) async fn discover(address: &Url, headers: &HeaderMap, binding: Option<Binding>) -> Result<Found> {
    let path = address.path().trim_end_matches('/');
    if path.ends_with(".json") {
        let card = fetch(address, headers).await?.ok_or_else(|| no_card(address))?;
        let base = path.rsplit_once("/.well-known/").or(path.rsplit_once('/')).map_or("", |(base, _)| base);
        return Ok(Found { card_url: Some(address.clone()), ..read_card(card, &at(address, base), true, binding)? });
    }
    // An RPC URL has its card one level up, or at the root.
    let mut bases = vec![path, path.rsplit_once('/').map_or("", |(parent, _)| parent), ""];
    bases.dedup();
    let mut refused = None;
    for (base, name) in bases.into_iter().flat_map(|base| CARD_PATHS.map(|name| (base, name))) {
        let url = at(address, &format!("{base}/{name}"));
        match fetch(&url, headers).await {
            Ok(Some(card)) => {
                return Ok(Found { card_url: Some(url), ..read_card(card, address, base == path, binding)? });
            }
            Ok(None) => {}
            Err(failure) if failure.detail("status").is_some() => drop(refused.get_or_insert(failure)),
            Err(failure) => return Err(failure),
        }
    }
    // An agent with no card still shows itself by answering in JSON-RPC.
    let probe = Endpoint {
        url: address.clone(),
        version: Version::V03,
        tenant: None,
        binding: Binding::JsonRpc,
        headers: headers.clone(),
        bearer: Default::default(),
        redactor: Default::default(),
    };
    match probe.call_once(Method::Get, json!({"id": new_id()})).await {
        Err(failure) if failure.detail("code").is_none() => Err(refused.unwrap_or_else(|| no_card(address))),
        _ => read_card(json!({"name": shown(address)}), address, false, binding),
    }
}

fn no_card(address: &Url) -> sandgate_core::Failure {
    FailureKind::Unavailable
        .because(format!("{} has no valid agent card; give the agent's base URL, or its card's", shown(address)))
}

/// Whether the card is still where it was.
pub(super) async fn probe(card_url: &Url, headers: &HeaderMap) -> Result<()> {
    fetch(card_url, headers).await?.map(drop).ok_or_else(|| no_card(card_url))
}

/// None if there is no card here.
async fn fetch(url: &Url, headers: &HeaderMap) -> Result<Option<Value>> {
    let response = client_for(url)?
        .get(url.clone())
        .headers(headers.clone())
        .send()
        .await
        .map_err(|error| unreachable(&at(url, ""), &error))?;
    match response.status().as_u16() {
        404 | 405 | 501 => Ok(None),
        200..300 => Ok(serde_json::from_slice(&read_body(response, MAX_CARD).await?)
            .ok()
            .filter(|card: &Value| text(&card["name"]).is_some())),
        _ => Err(refusal(response).await),
    }
}

fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url
}

/// Cards often name `localhost`, `0.0.0.0` or a proxy's inner address, and requests carry the operator's secrets. So
/// only the path of the card's URL is taken. With `is_base`, the address is where the card was, and not the endpoint.
fn read_card(card: Value, address: &Url, is_base: bool, wanted: Option<Binding>) -> Result<Found> {
    let interfaces = interfaces(&card);
    let (binding, chosen) = choose(&interfaces, wanted)?;
    let versions = match chosen["protocolVersion"].as_str().unwrap_or_default() {
        version if version.starts_with('1') => Version::ALL,
        version if version.starts_with("0.1") => [Version::V01, Version::V03, Version::V1],
        _ => [Version::V03, Version::V01, Version::V1],
    };

    let is_cleverchatty = quirks::is_cleverchatty_server(&card);
    let named = text(&chosen["url"]).and_then(|url| address.join(url).ok());
    let trusted = named
        .as_ref()
        .filter(|named| is_base && !is_cleverchatty && (named.origin() == address.origin() || address.path() == "/"));
    let with_slash = at(address, &format!("{}/", address.path().trim_end_matches('/')));
    let own_path = |named: &Url| {
        if named.origin() == address.origin() && named.query().is_some() {
            named.clone()
        } else {
            at(address, named.path())
        }
    };
    let candidates = [
        trusted.map(own_path),
        is_cleverchatty.then(|| with_slash.clone()),
        Some(address.clone()),
        Some(with_slash),
        named.as_ref().map(own_path),
    ];
    let mut urls = Vec::from_iter((binding == Binding::Grpc).then(|| grpc_address(address, &chosen["url"])));
    for url in candidates.into_iter().flatten().filter(|_| binding != Binding::Grpc) {
        if !urls.contains(&url) {
            urls.push(url);
        }
    }
    Ok(Found {
        card_url: None,
        binding,
        urls,
        versions,
        tenant: text(&chosen["tenant"]).map(Into::into),
        streams: card["capabilities"]["streaming"] == true,
        is_cleverchatty,
        card: Arc::new(in_v1_form(card, interfaces)),
    })
}

/// The other bindings are spoken only in 1.0.
fn choose(interfaces: &[Value], wanted: Option<Binding>) -> Result<(Binding, &Value)> {
    let is_v1 =
        |interface: &Value| interface["protocolVersion"].as_str().is_some_and(|version| version.starts_with('1'));
    let spoken = interfaces.iter().filter_map(|interface| {
        let name = interface["protocolBinding"].as_str()?;
        let binding = Binding::ALL.into_iter().find(|binding| binding.name().eq_ignore_ascii_case(name))?;
        (wanted.is_none_or(|wanted| wanted == binding) && (binding == Binding::JsonRpc || is_v1(interface)))
            .then_some((binding, interface))
    });
    spoken.min_by_key(|(binding, interface)| (*binding != Binding::JsonRpc, !is_v1(interface))).ok_or_else(|| {
        FailureKind::Unavailable.because(match wanted {
            Some(wanted) => {
                format!("its card offers no {} interface that Sandgate speaks; change its `binding`", wanted.name())
            }
            None => "its card offers neither JSON-RPC, nor HTTP+JSON or gRPC in version 1.0".into(),
        })
    })
}

/// gRPC often has a port of its own. The host stays the operator's, and so does the scheme.
fn grpc_address(address: &Url, named: &Value) -> Url {
    let named = text(named).unwrap_or_default().trim_end_matches('/');
    let mut url = at(address, "");
    url.set_query(None);
    if let Some(port) = named.rsplit_once(':').and_then(|(_, port)| port.parse().ok()) {
        // An http or https URL takes any port.
        let _ = url.set_port(Some(port));
    }
    url
}
