//! The IAB Tech Lab buyer agent's environment variables. Secrets stay references to their variables.

use serde_json::{Value, json};

use super::{Converted, table};
use crate::config::Environment;

/// Its other settings, which concern its own crew and storage.
const UNUSED: [&str; 6] = [
    "OPENDIRECT_ACCOUNT_ID",
    "OPENDIRECT_ADVERTISER_BRAND_ID",
    "AAMP_REGISTRY_URL",
    "AAMP_REGISTRY_AUTH_TOKEN",
    "REDIS_URL",
    "DATABASE_URL",
];

struct Variables<'a>(&'a Environment);

impl Variables<'_> {
    fn value(&self, name: &str) -> Option<String> {
        Some(self.0.get(&self.0.spelling(name)?)?.trim().replace("${", "$${"))
    }

    fn reference(&self, name: &str) -> Option<String> {
        self.0.spelling(name).map(|name| format!("${{{name}}}"))
    }

    /// A number, or else the text, which the native form then refuses by its key.
    fn number(&self, name: &str) -> Option<Value> {
        self.value(name).map(|text| text.parse::<serde_json::Number>().map_or_else(|_| json!(text), Value::from))
    }
}

/// None if no variable names a seller.
pub(in crate::config) fn settings(environment: &Environment) -> Option<Converted> {
    let variables = Variables(environment);
    let sellers = variables.value("SELLER_ENDPOINTS").or_else(|| variables.value("IAB_SERVER_URL"));
    let opendirect = variables.value("OPENDIRECT_BASE_URL");
    sellers.as_ref().or(opendirect.as_ref())?;

    let agent_type = variables.value("A2A_AGENT_TYPE").unwrap_or_else(|| "buyer".into());
    let bases = sellers
        .iter()
        .flat_map(|list| list.split(','))
        .map(|base| base.trim().trim_end_matches('/'))
        .filter(|base| !base.is_empty());
    let sellers = bases.zip(1..).map(|(base, number)| {
        let protocol = variables.value("DEFAULT_PROTOCOL").map_or_else(|| "mcp".into(), |name| name.to_lowercase());
        let seller = json!({
            "mcp": format!("{base}/mcp/sse"),
            "a2a": format!("{base}/a2a/{agent_type}/jsonrpc"),
            "default_protocol": protocol,
            "translator": "builtin:iab",
        });
        (if number == 1 { "seller".into() } else { format!("seller{number}") }, seller)
    });
    let opendirect = opendirect.map(|base_url| {
        let headers = match variables.reference("OPENDIRECT_TOKEN") {
            Some(token) => json!({"Authorization": format!("Bearer {token}")}),
            None => json!({"X-API-Key": variables.reference("OPENDIRECT_API_KEY")}),
        };
        (
            "opendirect".to_owned(),
            json!({"openapi": "builtin:opendirect", "base_url": base_url, "headers": headers, "timeout": "30s"}),
        )
    });

    let unused = UNUSED.iter().filter(|name| variables.value(name).is_some());
    let mut warnings: Vec<_> = unused.map(|name| format!("{name} is not used")).collect();
    let (model, providers) = model(&variables, &mut warnings).unzip();
    let native = json!({
        "agent": {"id": "buyer", "name": "Buyer", "model": model},
        "agents": {"seller": {"name": "Seller", "model": model}},
        "providers": providers,
        "upstreams": table(sellers.chain(opendirect)),
        "callers": {"buyer": variables.reference("API_KEY").map(|key| json!({"key": key, "admin": true}))},
    });
    Some(Converted { native, warnings })
}

fn model(variables: &Variables<'_>, warnings: &mut Vec<String>) -> Option<(String, Value)> {
    let written = variables.value("DEFAULT_LLM_MODEL")?;
    let base_url = variables.value("OPENAI_COMPATIBLE_LLM_API_BASE_URL");
    let (provider, name, key) = match written.split_once('/') {
        _ if base_url.is_some() => ("compatible", written.as_str(), "OPENAI_COMPATIBLE_LLM_API_KEY"),
        Some(("anthropic", name)) => ("anthropic", name, "ANTHROPIC_API_KEY"),
        Some(("openai", name)) => ("openai", name, "OPENAI_API_KEY"),
        Some(("gemini" | "google", name)) => ("google", name, "GOOGLE_API_KEY"),
        Some(("ollama" | "ollama_chat", name)) => ("ollama", name, "OLLAMA_API_KEY"),
        _ => {
            warnings
                .push(format!("DEFAULT_LLM_MODEL is not used: Sandgate has no provider for {written:?}; pass --model"));
            return None;
        }
    };
    let settings = json!({
        "base_url": base_url,
        "api_key": variables.reference(key),
        "temperature": variables.number("LLM_TEMPERATURE"),
        "max_tokens": variables.number("LLM_MAX_TOKENS"),
    });
    Some((format!("{provider}:{name}"), json!({ provider: settings })))
}
