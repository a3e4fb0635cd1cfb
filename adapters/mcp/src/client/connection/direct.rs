//! A call to a stateless server is one POST, so it needs none of `rmcp`'s service, its worker or their channels.
//!
//! It is made in the call's own future. Dropping that closes the stream, which in this revision cancels the call.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use futures::{StreamExt, TryFutureExt};
use parking_lot::RwLock;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use sandgate_core::{FailureKind, Object, Result, lenient::parse, object};
use sandgate_net::{Bearer, MAX_REPLY, events, is_event_stream, read_body, unreachable};
use serde_json::{Value, json};
use url::Url;

use super::failures::{not_mcp, refusal, rpc_failure};
use crate::{
    client::flights::{Flight, Tap},
    content::take,
    identity, wants_headers,
};

const REVISION: &str = "2026-07-28";
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// How long a stream has to end after its result, so that its connection can be used again.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Direct {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    bearer: Bearer,
    /// What the `_meta` of each request says of us.
    introduction: Object,
    /// The listed tools whose name is all that the headers need. `rmcp` makes the calls to any other.
    plain_tools: RwLock<HashSet<String>>,
    /// These count down, as `rmcp`'s count up.
    ids: AtomicI64,
}

impl Direct {
    pub(crate) fn new(client: reqwest::Client, url: &Url, headers: &HeaderMap, bearer: Bearer) -> Self {
        let own = [
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", REVISION),
            ("mcp-method", "tools/call"),
        ];
        let mut headers = headers.clone();
        for (name, value) in own {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let introduction = [("protocolVersion", REVISION.into()), ("clientInfo", json!(identity()))];
        Self {
            client,
            url: url.clone(),
            headers,
            bearer,
            introduction: introduction
                .into_iter()
                .map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value))
                .collect(),
            plain_tools: RwLock::default(),
            ids: AtomicI64::new(-1),
        }
    }

    /// Takes in a page of `tools/list`.
    pub(super) fn learn(&self, page: &Value, is_first: bool) {
        let tools = page["tools"].as_array().into_iter().flatten().filter(|tool| !wants_headers(&tool["inputSchema"]));
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_graphic()) && !name.starts_with("=?");
        let mut known = self.plain_tools.write();
        known.retain(|_| !is_first);
        known.extend(tools.filter_map(|tool| tool["name"].as_str()).filter(is_plain).map(Into::into));
    }

    /// The tool's name as a header, if these are the parameters of a call that can be made here.
    pub(super) fn name_in(&self, params: &Value) -> Option<HeaderValue> {
        let name = params["name"].as_str().filter(|_| params.get("arguments").is_none_or(Value::is_object))?;
        HeaderValue::from_str(self.plain_tools.read().get(name)?).ok()
    }

    pub(super) async fn call(
        &self,
        (name, mut params, mut meta): (HeaderValue, Value, Object),
        flight: &Flight,
        tap: &Tap,
    ) -> Result<Value> {
        let id = self.ids.fetch_sub(1, Ordering::Relaxed);
        meta.extend(self.introduction.clone());
        meta.insert("progressToken".into(), id.into());
        params["_meta"] = meta.into();
        let body = object! {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}.to_string();
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).header(NAME, name).body(body);
        let send = |request: reqwest::RequestBuilder| request.send().map_err(|error| unreachable(&self.url, &error));
        let response = self.bearer.send_built(request, send).await?;
        if !response.status().is_success() {
            return Err(Box::pin(refusal(&self.url, response)).await);
        }
        let hear = |text: &str| -> Result<Option<Value>> {
            let mut message: Value = parse(text).map_err(|error| not_mcp(&self.url, error))?;
            if message["method"].is_null() {
                return self.result_in(message, id).map(Some);
            }
            // A server of this revision makes no requests.
            if message["id"].is_null() {
                tap.hear(
                    object! {"method": take(&mut message, "method"), "params": take(&mut message, "params")},
                    Some(flight),
                );
            }
            Ok(None)
        };
        let unanswered = || FailureKind::OutcomeUnknown.because("the connection broke: it ended with no result");
        if !is_event_stream(&response) {
            return hear(&String::from_utf8_lossy(&read_body(response, MAX_REPLY).await?))?.ok_or_else(unanswered);
        }
        let mut events = events(response);
        while let Some(event) = events.next().await.transpose()? {
            if event.name.is_none_or(|name| name == "message")
                && let Some(ended) = hear(&event.data).transpose()
            {
                tokio::spawn(tokio::time::timeout(LINGER, events.into_future()));
                return ended;
            }
        }
        Err(unanswered())
    }

    /// Some servers give an id back as text, and an error may have none.
    fn result_in(&self, mut reply: Value, id: i64) -> Result<Value> {
        let is_ours = reply["id"] == id || reply["id"].as_str().is_some_and(|text| text.parse() == Ok(id));
        match take(&mut reply, "result") {
            _ if reply["error"].is_object() && (is_ours || reply["id"].is_null()) => Err(rpc_failure(&reply["error"])),
            result @ Value::Object(_) if is_ours => Ok(result),
            Value::Object(_) => Err(not_mcp(&self.url, "its reply has the id of another request")),
            _ => Err(not_mcp(&self.url, "its reply has no result")),
        }
    }
}
