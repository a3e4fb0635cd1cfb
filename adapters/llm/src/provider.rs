//! Where a provider is, and how it is spoken to.

use std::time::Duration;

use sandgate_core::{FailureKind, Result};
use sandgate_net::web_url;
use url::Url;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Ollama's `/api/chat`.
    Ollama,
    /// OpenAI's chat completions, which most other servers speak too.
    OpenAi,
    /// Anthropic's messages.
    Anthropic,
    /// Google's Gemini API.
    Google,
    /// CleverChatty's test model, which needs no server.
    Mock,
}

/// One provider. It holds a key, so it has no `Debug`.
#[derive(Clone)]
pub struct Provider {
    /// Its wire format.
    pub api: Api,
    /// Its address, as [`base_url`] gives it.
    pub base_url: Url,
    /// Its key.
    pub api_key: Option<String>,
    /// Where its key is set, if it is known to need one.
    pub key_source: Option<String>,
    /// The default sampling temperature.
    pub temperature: Option<f64>,
    /// The default limit on a turn's tokens.
    pub max_tokens: Option<u32>,
    /// Ollama's `num_ctx`. Its own default silently cuts the prompt.
    pub context_length: u32,
    /// How long one turn may take.
    pub timeout: Duration,
}

/// A provider's address, from the ways that people write it. The result ends with a slash.
pub fn base_url(api: Api, text: &str) -> Result<Url> {
    let text = text.trim().trim_end_matches('/');
    let has_scheme = text.contains("://");
    let full = match (has_scheme, api) {
        (false, Api::Ollama) if text.starts_with(':') => format!("http://127.0.0.1{text}"),
        (false, Api::Ollama) => format!("http://{text}"),
        _ => text.into(),
    };
    let wrong = || FailureKind::Invalid.because("its base URL must start with http:// or https://");
    let mut url = web_url(&full).ok_or_else(wrong)?;
    if api == Api::Ollama {
        if !has_scheme && url.port().is_none() && !text.ends_with(":80") {
            let _ = url.set_port(Some(11434));
        }
        // OLLAMA_HOST also tells the server where to listen.
        if url.host_str() == Some("0.0.0.0") {
            let _ = url.set_host(Some("127.0.0.1"));
        }
    }
    let path = url.path().trim_end_matches('/');
    let path = match api {
        Api::Anthropic if !path.ends_with("/v1") => format!("{path}/v1/"),
        Api::Google if path.is_empty() => "/v1beta/".into(),
        Api::Ollama => format!("{}/", path.trim_end_matches("/v1").trim_end_matches("/api")),
        _ => format!("{}/", path.trim_end_matches("/chat/completions")),
    };
    url.set_path(&path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_write_it() {
        for (api, written, meant) in [
            (Api::Ollama, "gpu", "http://gpu:11434/"),
            (Api::Ollama, "gpu:8000", "http://gpu:8000/"),
            (Api::Ollama, "0.0.0.0", "http://127.0.0.1:11434/"),
            (Api::Ollama, ":9000", "http://127.0.0.1:9000/"),
            (Api::Ollama, "https://gpu/ollama/v1/", "https://gpu/ollama/"),
            (Api::Anthropic, "https://proxy", "https://proxy/v1/"),
            (Api::OpenAi, "http://host/v1/chat/completions", "http://host/v1/"),
        ] {
            assert_eq!(base_url(api, written).unwrap().as_str(), meant);
        }
    }
}
