//! Sending one request, and reading its stream.

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{RequestBuilder, Response};
use sandgate_core::{FailureKind, Object, Result};
use sandgate_net::{MAX_REPLY, accepts_connections, client_for, events, fetch, read_body, shown, unreachable};
use serde_json::{Value, json};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};
use url::Url;

use crate::{Api, Provider, formats, refusal::Refusal, reply::Reply, request::Request};

/// The most that one turn's stream may hold. Each token comes in an event of a few hundred bytes.
const MAX_STREAM: usize = 128 << 20;

pub(crate) async fn send(request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), Refusal> {
    let provider = request.provider;
    let mut format = formats::of(provider.api);
    let mut body = format.body(request);
    merge(&mut body, &provider.extra_body);
    let url = provider.address.endpoint(provider.api, request.model);
    let response = post(provider, &url, body)?.send().await.map_err(|error| unreachable(&url, &error))?;
    if !response.status().is_success() {
        return Err(Refusal::of_response(response).await);
    }

    let (mut frames, mut received) = (frames(provider.api, response), 0);
    while let Some(frame) = frames.try_next().await? {
        received += frame.len();
        if received > MAX_STREAM {
            return Err(FailureKind::OverLimit.because("its stream is over the limit of 128 MiB").into());
        }
        if format.read_frame(frame.trim(), reply)?.is_break() {
            break;
        }
        reply.require_within_limit()?;
    }
    format.finish(reply);
    Ok(reply.require_within_limit()?)
}

/// If `in_doubt`, it asks for the list of models, which is free. Not every server has one, and any answer will do
/// that is no outage and no refusal of the key.
pub(crate) async fn probe(provider: &Provider, in_doubt: bool) -> Result<()> {
    provider.require_key()?;
    let url = provider.address.models(provider.api);
    if provider.api == Api::Mock {
        return Ok(());
    } else if !in_doubt {
        return accepts_connections(&url).await;
    }
    let get = authorized(provider, client_for(&url)?.get(url.clone()))
        .headers(provider.headers.fill(provider.headers.lister())?);
    match get.send().await.map_err(|error| unreachable(&url, &error))?.status() {
        status if matches!(status.as_u16(), 401 | 403 | 429 | 500 | 502..) => {
            Err(FailureKind::Unavailable.because(format!("{} answered {status}", shown(&url))))
        }
        _ => Ok(()),
    }
}

/// Whether Ollama says that this model cannot see. It takes an image for such a model, and silently ignores it.
pub(crate) async fn is_blind(provider: &Provider, model: &str) -> bool {
    let url = provider.address.ollama_show();
    let asking = async {
        let response = fetch(&url, post(provider, &url, json!({ "model": model }))?.timeout(provider.timeout)).await?;
        read_body(response, MAX_REPLY).await
    };
    let shown: Value = asking.await.ok().and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
    shown["capabilities"].as_array().is_some_and(|all| !all.contains(&json!("vision")))
}

fn post(provider: &Provider, url: &Url, body: Value) -> Result<RequestBuilder> {
    let post = authorized(provider, client_for(url)?.post(url.clone()).json(&body));
    Ok(post.headers(provider.headers.fill(provider.headers.lister())?))
}

fn authorized(provider: &Provider, post: RequestBuilder) -> RequestBuilder {
    let post = if provider.api == Api::Anthropic { post.header("anthropic-version", "2023-06-01") } else { post };
    let Some(key) = provider.api_key.as_deref() else { return post };
    match provider.api {
        Api::Anthropic => post.header("x-api-key", key),
        Api::Google => post.header("x-goog-api-key", key),
        // A token from Entra ID is a JWT, and goes as a bearer's.
        _ if provider.address.is_azure() && !key.starts_with("eyJ") => post.header("api-key", key),
        _ => post.bearer_auth(key),
    }
}

/// Objects are merged, and any other value takes the place of ours.
fn merge(body: &mut Value, extra: &Object) {
    for (key, value) in extra {
        match (&mut body[key], value) {
            (ours @ Value::Object(_), Value::Object(theirs)) => merge(ours, theirs),
            (ours, _) => *ours = value.clone(),
        }
    }
}

/// Ollama sends lines, and the others send events.
fn frames(api: Api, response: Response) -> BoxStream<'static, Result<String>> {
    if api != Api::Ollama {
        return events(response).map_ok(|event| event.data).boxed();
    }
    let bytes = StreamReader::new(response.bytes_stream().map_err(|error| std::io::Error::other(error.without_url())));
    let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_REPLY));
    lines.map_err(|error| FailureKind::OutcomeUnknown.because(format!("its stream broke: {error}"))).boxed()
}
