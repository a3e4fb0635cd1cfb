//! The agent's card.

use sandgate_core::Object;
use serde_json::{Value, json};

use super::Visit;
use crate::{Binding, quirks::CHAT_SKILL};

const KEY_HEADER: &str = "X-API-Key";

/// The extension by which a message's `skill` calls a tool directly.
const SKILLS_EXTENSION: &str = "urn:sandgate:skills:v1";

/// The pure 1.0 card if the visit asks for that, else one that every version accepts.
pub fn card(visit: &Visit) -> Value {
    write(visit, visit.version.as_deref().is_some_and(|version| version.trim().starts_with('1')))
}

/// A card has the skills of the visit's caller, so the extended one is the same.
pub(super) fn write(visit: &Visit, is_pure: bool) -> Value {
    let (profile, tools) = (visit.agent.profile(), visit.agent.tools(&visit.caller));
    let (base, needs_key) = (visit.site.url(), visit.site.needs_key());
    let url =
        visit.tenant.as_ref().map_or_else(|| base.clone(), |name| format!("{}/a2a/{name}", base.trim_end_matches('/')));
    let chat =
        json!({"id": CHAT_SKILL, "name": profile.chat_name, "description": profile.chat_description, "tags": ["chat"]});
    let skills = tools.iter().map(|tool| {
        let name = tool.extra.get("title").and_then(Value::as_str).unwrap_or(&tool.name);
        let description = if tool.description.is_empty() { name } else { &tool.description };
        json!({"id": tool.name, "name": name, "description": description, "tags": ["tool"]})
    });
    let schemas: Object = tools.iter().map(|tool| (tool.name.clone(), tool.input_schema.clone())).collect();
    let extension = json!({
        "uri": SKILLS_EXTENSION,
        "description": "A message with a skill's id as `skill` in its metadata calls that skill directly. Its data part is the arguments.",
        "params": {"schemas": schemas},
    });

    let modes = ["text/plain", "application/json"];
    let mut card = json!({
        "name": profile.name,
        "description": profile.description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": interfaces(&url, visit.tenant.as_deref()),
        "capabilities": {
            "streaming": true,
            "pushNotifications": profile.pushes,
            "extendedAgentCard": true,
            "extensions": [extension],
        },
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": std::iter::once(chat).chain(skills).collect::<Value>(),
    });
    if let Some(organization) = &profile.organization {
        card["provider"] = json!({"organization": organization, "url": url});
    }
    if needs_key {
        card["securitySchemes"] = json!({
            "bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}},
            "apiKey": {"apiKeySecurityScheme": {"location": "header", "name": KEY_HEADER}},
        });
        card["securityRequirements"] =
            json!([{"schemes": {"bearer": {"list": []}}}, {"schemes": {"apiKey": {"list": []}}}]);
    }
    if !is_pure {
        add_older_fields(&mut card, &url, needs_key);
    }
    if let Some((issuer, scopes)) = visit.site.issuer() {
        add_issuer(&mut card, &issuer, &scopes, is_pure);
    }
    card
}

/// Where anonymous callers are served too, the scheme is offered and not required.
fn add_issuer(card: &mut Value, issuer: &str, scopes: &[String], is_pure: bool) {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let scheme = &mut card["securitySchemes"]["oidc"];
    scheme["openIdConnectSecurityScheme"] = json!({ "openIdConnectUrl": url });
    if !is_pure {
        (scheme["type"], scheme["openIdConnectUrl"]) = ("openIdConnect".into(), url.into());
    }
    let ways = [
        ("securityRequirements", json!({"schemes": {"oidc": {"list": scopes}}})),
        ("security", json!({ "oidc": scopes })),
    ];
    for (key, way) in ways {
        if let Some(Value::Array(all)) = card.get_mut(key) {
            all.insert(0, way);
        }
    }
}

fn interfaces(url: &str, tenant: Option<&str>) -> Value {
    let interface = |url: &str, binding: Binding, version| {
        json!({
            "url": url,
            "protocolBinding": binding.name(),
            "protocolVersion": version,
        })
    };
    // A gRPC client takes a host and a port, so the tenant is all that can tell agents apart.
    let target =
        url::Url::parse(url).ok().and_then(|url| Some(format!("{}:{}", url.host()?, url.port_or_known_default()?)));
    let mut grpc = interface(&target.unwrap_or_default(), Binding::Grpc, "1.0");
    if let Some(tenant) = tenant {
        grpc["tenant"] = json!(tenant);
    }
    json!([
        interface(url, Binding::JsonRpc, "1.0"),
        interface(url.trim_end_matches('/'), Binding::Rest, "1.0"),
        grpc,
        interface(url, Binding::JsonRpc, "0.3"),
    ])
}

fn add_older_fields(card: &mut Value, url: &str, needs_key: bool) {
    card["url"] = url.into();
    card["protocolVersion"] = "0.3.0".into();
    card["preferredTransport"] = "JSONRPC".into();
    if needs_key {
        let flat = [
            ("bearer", "type", "http"),
            ("bearer", "scheme", "bearer"),
            ("apiKey", "type", "apiKey"),
            ("apiKey", "in", "header"),
            ("apiKey", "name", KEY_HEADER),
        ];
        flat.into_iter().for_each(|(scheme, key, value)| card["securitySchemes"][scheme][key] = value.into());
        card["security"] = json!([{"bearer": []}, {"apiKey": []}]);
        card["authentication"] = json!({"schemes": ["Bearer"]});
        card["supportsAuthenticatedExtendedCard"] = true.into();
    }
}
