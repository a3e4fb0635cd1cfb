//! The agent's card.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json, value::RawValue};

use super::{Visit, skills::Skills};
use crate::Binding;

const KEY_HEADER: &str = "X-API-Key";

/// The extension by which a message's `skill` calls a tool directly.
const SKILLS_EXTENSION: &str = "urn:sandgate:skills:v1";

/// An agent's card, which serializes as its JSON.
pub struct Card {
    /// All but its `skills` and its `capabilities`.
    rest: Value,
    pushes: bool,
    skills: Arc<Skills>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Capabilities<'a> {
    streaming: bool,
    push_notifications: bool,
    extended_agent_card: bool,
    extensions: [Extension<'a>; 1],
}

#[derive(Serialize)]
struct Extension<'a> {
    uri: &'a str,
    description: &'a str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    schemas: &'a RawValue,
}

impl Card {
    /// Differs whenever its JSON does.
    pub fn tag(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.rest.to_string(), self.pushes, self.skills.hash).hash(&mut hasher);
        hasher.finish()
    }
}

impl Serialize for Card {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let extension = Extension {
            uri: SKILLS_EXTENSION,
            description: "A message with a skill's id as `skill` in its metadata calls that skill directly. Its data part is the arguments.",
            params: Params { schemas: &self.skills.schemas },
        };
        let capabilities = Capabilities {
            streaming: true,
            push_notifications: self.pushes,
            extended_agent_card: true,
            extensions: [extension],
        };
        let mut fields = serializer.serialize_map(None)?;
        self.rest.as_object().into_iter().flatten().try_for_each(|(key, value)| fields.serialize_entry(key, value))?;
        fields.serialize_entry("capabilities", &capabilities)?;
        fields.serialize_entry("skills", &self.skills.list)?;
        fields.end()
    }
}

/// The pure 1.0 card if the visit asks for that, else one that every version accepts.
pub fn card(visit: &Visit) -> Card {
    write(visit, visit.version.as_deref().is_some_and(|version| version.trim().starts_with('1')))
}

/// A card has the skills of the visit's caller, so the extended one is the same.
pub(super) fn write(visit: &Visit, is_pure: bool) -> Card {
    let profile = visit.agent.profile();
    let (base, needs_key) = (visit.site.url(), visit.site.needs_key());
    let url =
        visit.tenant.as_ref().map_or_else(|| base.clone(), |name| format!("{}/a2a/{name}", base.trim_end_matches('/')));
    let modes = ["text/plain", "application/json"];
    let mut card = json!({
        "name": profile.name,
        "description": profile.description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": interfaces(&url, visit.tenant.as_deref()),
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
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
    Card { rest: card, pushes: profile.pushes, skills: Skills::of(profile, &visit.agent.entries(&visit.caller)) }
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
