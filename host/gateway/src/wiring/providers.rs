//! Model providers: the standard ones from the environment, with the config's tables over them.

use std::collections::BTreeSet;

use sandgate_core::{CallerSecrets, Result, Template};
use sandgate_llm::{Address, Api, Provider, Providers};
use sandgate_net::Headers;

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

/// A smaller window leaves no room for a tool and an answer.
const LEAST_CONTEXT: u32 = 256;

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
        settings::Api::Responses => Api::Responses,
        settings::Api::Anthropic => Api::Anthropic,
        settings::Api::Google => Api::Google,
        settings::Api::Mock => Api::Mock,
    });
    let key = format!("providers.{name}");
    if standard.is_none() && api.is_none() && table.base_url.is_none() {
        return Err(config.fault(key, "it needs a `base_url`"));
    }
    let family = api.or(standard.map(|standard| standard.api)).unwrap_or(Api::OpenAi);
    // Another name gets no standard key from the environment, since its server may be anyone's.
    let (url_variable, key_variables) =
        standard.map_or(("", &[][..]), |standard| (standard.url_variable, standard.key_variables));
    let chosen_url = table.base_url.clone().or_else(|| config.environment.get(url_variable));
    // A standard name keeps its own address whatever its API, so that its key and its prompts go to nobody else.
    let speaks_it = |usual: &&Standard| usual.api == if family == Api::Responses { Api::OpenAi } else { family };
    let usual = standard.or_else(|| STANDARD.iter().find(speaks_it));
    let url = chosen_url.as_deref().or(usual.map(|usual| usual.url)).unwrap_or_default();
    let api = api.unwrap_or(if family == Api::OpenAi { Address::openai_api(url) } else { family });
    let is_ollama = usual.is_some_and(|usual| usual.api == Api::Ollama);
    let address =
        if is_ollama && table.base_url.is_none() { Address::of_ollama(api, url) } else { Address::new(api, url) };
    let address = address
        .map_err(|failure| config.fault(if table.base_url.is_some() { key.as_str() } else { url_variable }, failure))?;
    if let Some(field) = Provider::OWN_FIELDS.iter().find(|field| table.extra_body.contains_key(**field)) {
        return Err(
            config.fault(format_args!("{key}.extra_body.{field}"), "the gateway writes this field itself; remove it")
        );
    }
    if table.context_length.is_some_and(|tokens| tokens < LEAST_CONTEXT) {
        return Err(config.fault(
            format_args!("{key}.context_length"),
            format_args!("it counts tokens, and must be at least {LEAST_CONTEXT}"),
        ));
    }
    let headers = table.headers.iter().map(|(name, value)| (name.clone(), Template::new(value.clone())));
    let headers = Headers::new(headers, CallerSecrets::default())
        .map_err(|failure| config.fault(format_args!("{key}.headers"), failure))?;
    let own_key = table.api_key.clone().filter(|key| !key.is_empty());
    let needs_key = chosen_url.is_none() && !is_ollama && api != Api::Mock;
    let key_source = key_variables
        .first()
        .filter(|_| own_key.is_none())
        .map_or(format!("{key}.api_key"), |variable| (*variable).into());
    Ok(Provider {
        api,
        address,
        headers,
        extra_body: table.extra_body.clone(),
        reasoning_effort: table.reasoning_effort.clone().filter(|effort| !effort.is_empty()),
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
