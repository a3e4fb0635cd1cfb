//! Reading an OpenAPI description, and finding its server.

use sandgate_core::{FailureKind, Result, abridge};
use sandgate_net::{Headers, MAX_REPLY, client_for, fetch, read_body, shown};
use serde_json::Value;
use url::Url;

/// Where an OpenAPI description comes from.
pub enum Description {
    /// A server has it.
    At(Url),
    /// The operator has it, as JSON or YAML.
    Text(String),
}

impl Description {
    pub(crate) async fn read(&self, base_url: Option<&Url>, headers: &Headers) -> Result<Value> {
        let url = match self {
            Self::Text(text) => return parse(text),
            Self::At(url) => url,
        };
        let mut request = client_for(url)?.get(url.clone());
        // A description that is hosted apart from its API must not get the API's credentials.
        if base_url.is_none_or(|base_url| base_url.origin() == url.origin()) {
            request = request.headers(headers.fill(headers.lister())?);
        }
        parse(&String::from_utf8_lossy(&read_body(fetch(url, request).await?, MAX_REPLY).await?))
    }

    /// The first server. A fetched description may name only its own origin: requests carry the operator's secrets.
    pub(crate) fn server(&self, document: &Value) -> Result<Url> {
        let address = server_address(&document["servers"][0]);
        let fault = match (self, Url::parse(&address)) {
            (Self::Text(_), Ok(url)) => return Ok(url),
            (Self::Text(_), Err(_)) => "names no server".into(),
            (Self::At(own), _) => match own.join(&address) {
                Ok(url) if url.origin() == own.origin() => return Ok(url),
                Ok(url) => format!("names a server at another origin, {}", shown(&url)),
                Err(_) => "names no valid server".into(),
            },
        };
        Err(FailureKind::Invalid.because(format!("its description {fault}; set `base_url` to where the API is")))
    }
}

/// A server's URL, with its variables at their defaults.
pub(crate) fn server_address(server: &Value) -> String {
    let variables = server["variables"].as_object().into_iter().flatten();
    variables.fold(server["url"].as_str().unwrap_or("/").to_owned(), |address, (name, variable)| {
        let default = &variable["default"];
        address.replace(&format!("{{{name}}}"), &default.as_str().map_or_else(|| default.to_string(), Into::into))
    })
}

fn parse(text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    let invalid = |reason: String| FailureKind::Invalid.because(format!("its OpenAPI description {reason}"));
    let document: Value = serde_json::from_str(text).or_else(|_| {
        let mut options = serde_saphyr::Options::default();
        // As in YAML 1.2, which OpenAPI asks for: `no` and `on` are text.
        options.strict_booleans = true;
        serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| invalid(format!("is neither JSON nor YAML: {}", abridge(&error.to_string(), 200))))
    })?;
    match document["openapi"].to_string().trim_matches('"') {
        version if version.starts_with("3.") => Ok(document),
        _ if document.get("swagger").is_some() => Err(invalid("is Swagger 2.0; convert it to OpenAPI 3".into())),
        _ => Err(invalid("has no `openapi: 3.x` line; is that the address of the JSON or YAML file?".into())),
    }
}
