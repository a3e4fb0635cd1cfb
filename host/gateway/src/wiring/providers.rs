//! Model providers: the standard ones from the environment, with the config's tables over them.

use std::collections::BTreeSet;

use sandgate_core::Result;
use sandgate_llm::{Api, Provider, Providers};

use crate::{Config, config::settings};

/// A provider that needs no table.
struct Standard {
    name: &'static str,
    api: Api,
    url: &'static str,
    /// The variable for another address.
    url_variable: &'static str,
    key_variables: &'static [&'static str],
}

const STANDARD: [Standard; 5] = [
    Standard {
        name: "ollama",
        api: Api::Ollama,
        url: "http://127.0.0.1:11434",
        url_variable: "OLLAMA_HOST",
        key_variables: &[],
    },
    Standard {
        name: "openai",
        api: Api::OpenAi,
        url: "https://api.openai.com/v1",
        url_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
    },
    Standard {
        name: "anthropic",
        api: Api::Anthropic,
        url: "https://api.anthropic.com/v1",
        url_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY"],
    },
    Standard {
        name: "google",
        api: Api::Google,
        url: "https://generativelanguage.googleapis.com/v1beta",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    },
    Standard { name: "mock", api: Api::Mock, url: "http://localhost", url_variable: "", key_variables: &[] },
];

pub(super) fn all(config: &Config) -> Result<Providers> {
    let tables = &config.settings.providers;
    let names: BTreeSet<_> =
        STANDARD.iter().map(|standard| standard.name).chain(tables.keys().map(String::as_str)).collect();
    let provider =
        |name: &str| Ok((name.to_owned(), provider(config, name, &tables.get(name).cloned().unwrap_or_default())?));
    names.into_iter().map(provider).collect::<Result<_>>().map(Providers)
}

fn provider(config: &Config, name: &str, table: &settings::Provider) -> Result<Provider> {
    let standard = STANDARD.iter().find(|standard| standard.name == name);
    let api = table.api.map(|api| match api {
        settings::Api::Ollama => Api::Ollama,
        settings::Api::OpenAi => Api::OpenAi,
        settings::Api::Anthropic => Api::Anthropic,
        settings::Api::Google => Api::Google,
        settings::Api::Mock => Api::Mock,
    });
    let key = format!("providers.{name}");
    if standard.is_none() && api.is_none() && table.base_url.is_none() {
        return Err(config.fault(key, "it needs a `base_url`"));
    }
    let api = api.or(standard.map(|standard| standard.api)).unwrap_or(Api::OpenAi);
    // Another name gets no standard key from the environment, since its server may be anyone's.
    let (url_variable, key_variables) =
        standard.map_or(("", &[][..]), |standard| (standard.url_variable, standard.key_variables));
    let chosen_url = table.base_url.clone().or_else(|| config.environment.get(url_variable));
    let usual_url = STANDARD.iter().find(|usual| usual.api == api).map_or("", |usual| usual.url);
    let base_url = sandgate_llm::base_url(api, chosen_url.as_deref().unwrap_or(usual_url))
        .map_err(|failure| config.fault(if table.base_url.is_some() { key.as_str() } else { url_variable }, failure))?;
    let own_key = table.api_key.clone().filter(|key| !key.is_empty());
    let needs_key = chosen_url.is_none() && !matches!(api, Api::Ollama | Api::Mock);
    let key_source = key_variables
        .first()
        .filter(|_| own_key.is_none())
        .map_or(format!("{key}.api_key"), |variable| (*variable).into());
    Ok(Provider {
        api,
        base_url,
        api_key: own_key
            .or_else(|| key_variables.iter().find_map(|name| config.environment.get(name)))
            .map(|key| key.trim().into()),
        key_source: needs_key.then_some(key_source),
        temperature: table.temperature,
        max_tokens: table.max_tokens,
        context_length: table.context_length,
        timeout: table.timeout.0,
    })
}
