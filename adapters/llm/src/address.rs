//! Where a provider is, from the ways that people write it.

use sandgate_core::{FailureKind, Result};
use sandgate_net::web_url;
use url::Url;

use crate::Api;

const OLLAMA_PORT: u16 = 11434;

const AZURE_DOMAINS: [&str; 5] = [
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".openai.azure.us",
    ".azure-api.net",
];

/// A base URL. Its path ends with a slash, and its query goes with each request.
#[derive(Clone, Debug)]
pub struct Address(Url);

impl Address {
    /// Which of OpenAI's two APIs is meant by an address that the operator names none for.
    pub fn openai_api(text: &str) -> Api {
        let has_responses = |url: Url| {
            let (host, path) = (url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'));
            let is_openais = host == "api.openai.com" || host.ends_with(".api.openai.com");
            path.ends_with("/responses") || (is_openais && !path.ends_with("/chat/completions"))
        };
        if web_url(text.trim()).is_some_and(has_responses) { Api::Responses } else { Api::OpenAi }
    }

    /// Takes a base URL, or the whole URL of the API.
    pub fn new(api: Api, text: &str) -> Result<Self> {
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
                let _ = url.set_port(Some(OLLAMA_PORT));
            }
            // OLLAMA_HOST also tells the server where to listen.
            if url.host_str() == Some("0.0.0.0") {
                let _ = url.set_host(Some("127.0.0.1"));
            }
        }
        let path = url.path().trim_end_matches('/');
        let path = match api {
            Api::Anthropic => format!("{}/v1/", path.trim_end_matches("/messages").trim_end_matches("/v1")),
            Api::Google if path.is_empty() => "/v1beta/".into(),
            Api::Ollama => format!("{}/", path.trim_end_matches("/v1").trim_end_matches("/api")),
            _ => format!("{}/", path.trim_end_matches("/chat/completions").trim_end_matches("/responses")),
        };
        url.set_path(&path);
        Ok(Self(url))
    }

    /// Where the Ollama at this host has an API. All but its own are below `/v1`.
    pub fn of_ollama(api: Api, host: &str) -> Result<Self> {
        let own = Self::new(Api::Ollama, host)?;
        if api == Api::Ollama { Ok(own) } else { Self::new(api, &format!("{}v1", own.0)) }
    }

    pub(crate) fn has_ollamas_port(&self) -> bool {
        self.0.port() == Some(OLLAMA_PORT)
    }

    pub(crate) fn is_azure(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default();
        AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain))
            || self.0.path().contains("/openai/deployments/")
            || self.has_api_version()
    }

    /// Whether it is OpenAI or Azure, and not a server that copies their API.
    pub(crate) fn is_openai(&self) -> bool {
        self.is_azure() || self.0.host_str().is_some_and(|host| host.ends_with("api.openai.com"))
    }

    fn has_api_version(&self) -> bool {
        self.0.query_pairs().any(|(name, _)| name == "api-version")
    }

    /// The URL that takes a turn of this model.
    pub(crate) fn endpoint(&self, api: Api, model: &str) -> Url {
        let (mut url, base) = (self.0.clone(), self.0.path());
        let base = if self.is_azure() { &self.azure_base(api, model) } else { base };
        url.set_path(&match api {
            Api::Ollama => format!("{base}api/chat"),
            Api::OpenAi | Api::Mock => format!("{base}chat/completions"),
            Api::Responses => format!("{base}responses"),
            Api::Anthropic => format!("{base}messages"),
            Api::Google => format!("{base}models/{}:streamGenerateContent", model.trim_start_matches("models/")),
        });
        if api == Api::Google {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    /// Where the provider lists its models.
    pub(crate) fn models(&self, api: Api) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}{}", self.0.path(), if api == Api::Ollama { "api/tags" } else { "models" }));
        url
    }

    /// Where Ollama describes a model.
    pub(crate) fn ollama_show(&self) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}api/show", self.0.path().trim_end_matches("v1/")));
        url
    }

    /// With an `api-version`, Azure has Chat Completions below a deployment, and Responses beside those.
    fn azure_base(&self, api: Api, deployment: &str) -> String {
        let base = if self.0.path() == "/" { "/openai/" } else { self.0.path() };
        match (api, base.split_once("deployments/")) {
            (Api::Responses, Some((above, _))) => above.into(),
            _ if !base.ends_with("/openai/") => base.into(),
            _ if !self.has_api_version() => format!("{base}v1/"),
            (Api::OpenAi, _) => format!("{base}deployments/{deployment}/"),
            _ => base.into(),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(api: Api, written: &str) -> String {
        Address::new(api, written).unwrap().endpoint(api, "m").into()
    }

    #[test]
    fn an_address_is_read_as_people_write_it() {
        for (api, written, meant) in [
            (Api::Ollama, "gpu", "http://gpu:11434/api/chat"),
            (Api::Ollama, "gpu:8000", "http://gpu:8000/api/chat"),
            (Api::Ollama, "0.0.0.0", "http://127.0.0.1:11434/api/chat"),
            (Api::Ollama, ":9000", "http://127.0.0.1:9000/api/chat"),
            (Api::Ollama, "https://gpu/ollama/v1/", "https://gpu/ollama/api/chat"),
            (Api::Anthropic, "https://proxy", "https://proxy/v1/messages"),
            (
                Api::Anthropic,
                "https://r.services.ai.azure.com/anthropic",
                "https://r.services.ai.azure.com/anthropic/v1/messages",
            ),
            (Api::OpenAi, "http://host/v1/chat/completions", "http://host/v1/chat/completions"),
            (Api::Google, "http://host", "http://host/v1beta/models/m:streamGenerateContent?alt=sse"),
        ] {
            assert_eq!(endpoint(api, written), meant);
        }
    }

    #[test]
    fn ollama_has_the_other_apis_below_v1() {
        let address = Address::of_ollama(Api::Responses, "gpu").unwrap();
        assert_eq!(address.endpoint(Api::Responses, "m").as_str(), "http://gpu:11434/v1/responses");
        assert_eq!(address.ollama_show().as_str(), "http://gpu:11434/api/show");
    }

    #[test]
    fn each_of_azures_forms_leads_where_its_sdk_goes() {
        for (api, written, meant) in [
            (Api::OpenAi, "", "/openai/v1/chat/completions"),
            (Api::Responses, "/openai/v1/", "/openai/v1/responses"),
            (Api::OpenAi, "/?api-version=1", "/openai/deployments/m/chat/completions?api-version=1"),
            (
                Api::OpenAi,
                "/openai/deployments/d/chat/completions?api-version=1",
                "/openai/deployments/d/chat/completions?api-version=1",
            ),
            (Api::Responses, "/openai/deployments/d?api-version=1", "/openai/responses?api-version=1"),
            (Api::Responses, "/openai/responses?api-version=1", "/openai/responses?api-version=1"),
        ] {
            let host = "https://r.openai.azure.com";
            assert_eq!(endpoint(api, &format!("{host}{written}")), format!("{host}{meant}"));
        }
    }

    #[test]
    fn only_openai_itself_gets_responses_unasked() {
        for own in ["https://api.openai.com/v1", "https://eu.api.openai.com/v1/", "http://host/v1/responses"] {
            assert_eq!(Address::openai_api(own), Api::Responses);
        }
        for other in
            ["https://api.deepseek.com", "https://r.openai.azure.com", "https://api.openai.com/v1/chat/completions"]
        {
            assert_eq!(Address::openai_api(other), Api::OpenAi);
        }
    }
}
