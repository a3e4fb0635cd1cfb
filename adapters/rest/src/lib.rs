//! The operations of an OpenAPI 3.0 or 3.1 description, as tools.
//!
//! This crate implements `sandgate-core`'s `ToolServer`, and knows no other adapter.
//! It is internal: its API may change in any release.

mod description;
mod operation;
mod request;
mod schema;
mod style;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{Response, header};
use sandgate_core::{
    Content, FailureKind, File, FileSource, Object, Outcome, Part, Result, Tool, ToolCall, ToolServer, UpstreamCall,
};
use sandgate_net::{Headers, MAX_REPLY, client_for, fetch, read_body};
use url::Url;

pub use self::description::Description;
use self::operation::Operation;

/// A REST API.
pub struct RestApi {
    description: Description,
    base_url: Option<Url>,
    headers: Headers,
    known: Mutex<Option<Arc<Known>>>,
}

struct Known {
    base_url: Url,
    operations: Vec<Operation>,
}

impl RestApi {
    /// With no `base_url`, the API is at the description's first server.
    pub fn new(description: Description, base_url: Option<Url>, headers: Headers) -> Self {
        Self { description, base_url, headers, known: Mutex::default() }
    }
}

#[async_trait]
impl ToolServer for RestApi {
    async fn list_tools(&self) -> Result<Vec<Tool>> {
        let document = self.description.read(self.base_url.as_ref(), &self.headers).await;
        let redactor = self.headers.redactor(self.headers.lister());
        let mut document = document.map_err(|failure| redactor.failure(failure))?;
        let base_url = self.base_url.clone().map_or_else(|| self.description.server(&document), Ok)?;
        redactor.result(&mut document);
        let operations = Operation::all_in(&document, &self.headers);
        let tools = operations.iter().map(|operation| operation.tool.clone()).collect();
        *self.known.lock() = Some(Arc::new(Known { base_url, operations }));
        Ok(tools)
    }

    async fn call_tool(&self, with: UpstreamCall<'_>, call: ToolCall) -> Outcome {
        let missing = || FailureKind::NotFound.because(format!("its description has no operation {}", call.name));
        let known = self.known.lock().clone().ok_or_else(missing)?;
        let operation =
            known.operations.iter().find(|operation| operation.tool.name == call.name).ok_or_else(missing)?;
        let request = request::build(&client_for(&known.base_url)?, &known.base_url, operation, call.arguments)?;
        // Last, so that no argument can replace the operator's headers.
        let request = request.headers(self.headers.fill_traced(with.caller)?);
        let redactor = self.headers.redactor(with.caller);
        let response = fetch(&known.base_url, request).await.map_err(|failure| redactor.failure(failure))?;
        Ok(redactor.content(content(response).await?))
    }
}

async fn content(response: Response) -> Outcome {
    let status = response.status();
    let media_type =
        response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let media_type = media_type.unwrap_or("text/plain").trim().to_ascii_lowercase();
    let body = read_body(response, MAX_REPLY).await?;
    let textual = ["text/", "json", "xml", "yaml"].iter().any(|kind| media_type.contains(kind));
    Ok(match String::from_utf8(body) {
        Ok(text) if text.is_empty() => Content::text(status.to_string()),
        Ok(text) if media_type.ends_with("json") => serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_or_else(|_| Content::text(&text), Content::data),
        Ok(text) if textual => Content::text(text),
        other => {
            let source = FileSource::Bytes(other.map_or_else(|error| error.into_bytes(), String::into_bytes));
            Part::File(File { name: None, media_type, source, extra: Object::new() }).into()
        }
    })
}
