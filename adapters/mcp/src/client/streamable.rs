//! The requests of Streamable HTTP. `rmcp`'s own keep no cookies, and hang on an error that has no id.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, HeaderName, HeaderValue, WWW_AUTHENTICATE},
};
use rmcp::{
    ErrorData,
    model::{
        ClientJsonRpcMessage, CustomResult, JsonRpcMessage, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage,
        ServerResult,
    },
    transport::streamable_http_client::{
        AuthRequiredError, InsufficientScopeError, SseError, StreamableHttpClient, StreamableHttpError,
        StreamableHttpPostResponse as Posted,
    },
};
use sandgate_core::{Failure, Object, lenient};
use sandgate_net::{Bearer, MAX_REPLY, all_events, is_event_stream, read_body};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::Sse;
use tokio::time::timeout;
use url::Url;

use super::{
    connection::{LINGER, TURNED_AWAY, not_mcp, refusal},
    cookies::Cookies,
    frames,
};
use crate::content::rpc_error;

const SESSION: &str = "mcp-session-id";

/// A call's stream that has its result so soon never goes to `rmcp`.
const QUICK: Duration = Duration::from_millis(50);

type Error = StreamableHttpError<Failure>;
type Custom = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct Streamable {
    pub(super) client: Client,
    pub(super) url: Url,
    pub(super) cookies: Cookies,
    pub(super) bearer: Bearer,
}

impl Streamable {
    fn request(&self, method: Method, session: Option<&str>, custom: Custom) -> RequestBuilder {
        let mut request =
            self.client.request(method, self.url.clone()).header(ACCEPT, "application/json, text/event-stream");
        if let Some(session) = session {
            request = request.header(SESSION, session);
        }
        request.headers(custom.into_iter().collect())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = self.bearer.send_built(request, |request| self.cookies.send(&self.url, request)).await;
        let response = response.map_err(Error::Client)?;
        let challenge = response.headers().get(WWW_AUTHENTICATE);
        match (response.status().as_u16(), challenge.map(|text| String::from_utf8_lossy(text.as_bytes()).into())) {
            (401, Some(challenge)) => Err(Error::AuthRequired(AuthRequiredError::new(challenge))),
            (403, Some(challenge)) => Err(Error::InsufficientScope(InsufficientScopeError::new(challenge, None))),
            _ => Ok(response),
        }
    }

    /// `call` is the id of the request, if that is a `tools/call`.
    async fn message_in(&self, response: Response, call: Option<&RequestId>) -> Result<ServerJsonRpcMessage, Failure> {
        let body = read_body(response, MAX_REPLY).await?;
        let text = String::from_utf8_lossy(&body);
        call.and_then(|id| result_of(id, &text))
            .or_else(|| frames::read(&text))
            .ok_or_else(|| not_mcp(&self.url, "its reply is no JSON-RPC message"))
    }
}

impl StreamableHttpClient for Streamable {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        custom: Custom,
    ) -> Result<Posted, Error> {
        let response = self.send(self.request(Method::POST, session.as_deref(), custom).json(&message)).await?;
        let request = if let JsonRpcMessage::Request(request) = message { Some(request) } else { None };
        if request.as_ref().is_some_and(|sent| ["initialize", "ping", "tools/list"].contains(&sent.request.method())) {
            self.cookies.keep(&self.url, &response);
        }
        let is_call = request.as_ref().is_some_and(|sent| sent.request.method() == "tools/call");
        let id = request.map(|request| request.id);
        let given = response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(String::from);
        let answer = |error: ErrorData| Posted::Json(ServerJsonRpcMessage::error(error, id.clone()), given.clone());
        match response.status().as_u16() {
            404 | 410 if session.is_some() => Err(Error::SessionExpired),
            status @ 300.. => {
                let failure = refusal(&self.url, response).await;
                let names_it = status == 500
                    && failure
                        .message
                        .rsplit("HTTP 500")
                        .next()
                        .is_some_and(|said| said.to_lowercase().contains("session"));
                match rpc_error(&failure) {
                    _ if session.is_some() && ((status < 500 && status != 429) || names_it) => {
                        Err(Error::Client(failure.with(TURNED_AWAY, true)))
                    }
                    Some(error) if id.is_some() => Ok(answer(error)),
                    _ => Err(Error::Client(failure)),
                }
            }
            202 | 204 => Ok(Posted::Accepted),
            _ if is_event_stream(&response) => {
                let mut stream = all_events(response);
                let mut opening = Vec::new();
                if let Some(id) = id.as_ref().filter(|_| is_call)
                    && let Ok(Some(result)) = timeout(QUICK, first_message(&mut stream, id, &mut opening)).await
                {
                    tokio::spawn(timeout(LINGER, stream.into_future()));
                    return Ok(Posted::Json(result, given));
                }
                Ok(Posted::Sse(readable(stream::iter(opening).chain(stream), json!(id)), given))
            }
            _ if id.is_none() => Ok(Posted::Accepted),
            _ => match self.message_in(response, id.as_ref().filter(|_| is_call)).await.map_err(Error::Client)? {
                JsonRpcMessage::Error(said) => Ok(answer(said.error)),
                message => Ok(Posted::Json(message, given)),
            },
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        custom: Custom,
    ) -> Result<(), Error> {
        self.send(self.request(Method::DELETE, Some(&session), custom)).await.map(drop)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        custom: Custom,
    ) -> Result<Events, Error> {
        let request = self.request(Method::GET, session.as_deref(), custom);
        let request = last_event.into_iter().fold(request, |request, id| request.header("last-event-id", id));
        let response = self.send(request).await?;
        match response.status() {
            StatusCode::OK if is_event_stream(&response) => Ok(readable(all_events(response), Value::Null)),
            StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS => {
                Err(Error::Client(refusal(&self.url, response).await))
            }
            status if status.is_server_error() => Err(Error::Client(refusal(&self.url, response).await)),
            // The next request finds out whether the session is lost too.
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }
}

/// The text as the result of this call, if it plainly is. `rmcp` would read it by trying each kind of result in turn.
fn result_of(call: &RequestId, text: &str) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reply {
        #[serde(rename = "jsonrpc")]
        _version: JsonRpcVersion2_0,
        id: RequestId,
        result: Object,
    }
    let Reply { id, result, .. } = serde_json::from_str(text).ok().filter(|reply: &Reply| reply.id == *call)?;
    Some(ServerJsonRpcMessage::response(ServerResult::CustomResult(CustomResult::new(result.into())), id))
}

/// A stream's first message, if that is the call's result. What else it reads goes to `opening`.
async fn first_message(
    stream: &mut BoxStream<'static, Result<Sse, Failure>>,
    call: &RequestId,
    opening: &mut Vec<Result<Sse, Failure>>,
) -> Option<ServerJsonRpcMessage> {
    // It may open with an event that has only an id.
    for _ in 0..2 {
        opening.push(stream.next().await?);
        let Sse { event, data, .. } = opening.last()?.as_ref().ok()?;
        if let Some(data) = data.as_deref().filter(|data| !data.trim().is_empty()) {
            return result_of(call, data).filter(|_| event.as_ref().is_none_or(|name| name == "message"));
        }
    }
    None
}

/// The events, in a form that `rmcp` can read. An error with no id is about the request whose stream this is.
fn readable(events: impl Stream<Item = Result<Sse, Failure>> + Send + 'static, request: Value) -> Events {
    let mend = move |data: String| {
        if !data.contains("\"error\"") && serde_json::from_str::<ServerJsonRpcMessage>(&data).is_ok() {
            return data;
        }
        let Ok(mut message) = lenient::parse::<Value>(&data) else { return data };
        if message["error"].is_object() && message["id"].is_null() {
            message["id"] = request.clone();
        }
        frames::read(&message.to_string()).map_or(data, |message| json!(message).to_string())
    };
    let events = events.map_ok(move |event| Sse { data: event.data.map(&mend), ..event });
    events.map_err(|failure| SseError::Body(Box::new(failure))).boxed()
}
