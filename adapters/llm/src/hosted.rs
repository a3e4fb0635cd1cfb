//! OpenAI, Anthropic and Google, through `genai`.

use std::sync::Arc;

use futures::StreamExt;
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        self, ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, JsonSpec, StopReason, StreamEnd,
    },
    resolver::{AuthData, Endpoint},
};
use parking_lot::Mutex;
use sandgate_core::{Answer, Failure, FailureKind, Object, Result, TokenMeter, ToolRequest, Turn, abridge};
use sandgate_net::{client_for, refusal_of, unreachable};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Api,
    exchange::{Exchange, FINAL, cut_off, within_limit},
    openai_frames::Frames,
    render,
    tools::alias,
};

/// The key in `extra` for the signed reasoning that a provider wants back.
const THOUGHTS: &str = "thoughts";

pub(crate) async fn complete(exchange: &Exchange<'_>) -> Result<Answer> {
    let provider = exchange.provider;
    let (adapter, path) = match provider.api {
        Api::Anthropic => (AdapterKind::Anthropic, "messages".into()),
        Api::Google => (AdapterKind::Gemini, format!("models/{}:streamGenerateContent", exchange.model)),
        _ => (AdapterKind::OpenAI, "chat/completions".into()),
    };
    // A failure names the whole URL, in which a wrong `base_url` shows.
    let asked = provider.base_url.join(&path).map_err(|error| FailureKind::Invalid.because(error))?;
    let failed = |error| failure(&asked, error);
    // For OpenAI's API, `genai` would take the end of a name such as qwen-max for a reasoning effort, and cut it off.
    let padding = if adapter == AdapterKind::OpenAI { "-x" } else { "" };
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(provider.base_url.as_str()),
        auth: AuthData::from_single(provider.api_key.as_deref().unwrap_or("none")),
        model: ModelIden::new(adapter, format!("{}{padding}", exchange.model)),
    };
    let frames = Arc::new(Mutex::new(Frames::default()));
    let client = genai::Client::builder().with_reqwest(client_for(&provider.base_url)?).build().map_err(failed)?;
    let options = options(exchange, frames.clone());
    let mut stream = client.exec_chat_stream(target, request(exchange), Some(&options)).await.map_err(failed)?.stream;

    let (mut text, mut end) = (String::new(), None);
    while let Some(event) = stream.next().await {
        match event.map_err(failed)? {
            ChatStreamEvent::Chunk(chunk) => {
                (exchange.on_text)(&chunk.content);
                text.push_str(&chunk.content);
                within_limit(text.len())?;
            }
            ChatStreamEvent::ReasoningChunk(chunk) => exchange.meter.add_bytes(chunk.content.len()),
            ChatStreamEvent::ToolCallChunk(_) => exchange.meter.add_bytes(TokenMeter::BYTES_PER_TOKEN),
            ChatStreamEvent::End(ended) => end = Some(ended),
            _ => {}
        }
    }
    let mut frames = frames.lock();
    // Some compatible servers give the reason for stopping, and then leave out `[DONE]`.
    let unannounced = || {
        frames
            .finish_reason
            .clone()
            .map(|reason| StreamEnd { captured_stop_reason: Some(reason.into()), ..StreamEnd::default() })
    };
    let is_whole = |end: &StreamEnd| provider.api != Api::Google || end.captured_stop_reason.is_some();
    let end = end.or_else(unannounced).filter(is_whole).ok_or_else(cut_off)?;
    let declined = match &end.captured_stop_reason {
        _ if !frames.refusal.is_empty() => Some(&frames.refusal),
        Some(StopReason::ContentFilter(reason)) => Some(reason),
        Some(StopReason::Other(reason)) if reason == "refusal" => Some(reason),
        _ => None,
    };
    if let Some(reason) = declined {
        return Err(FailureKind::Denied.because(format!("it refused to answer ({})", abridge(reason, 400))));
    }
    let calls = frames.tool_requests();
    // Some servers want the reasoning that led to a call back, and the others would refuse it.
    let reasoning =
        end.captured_reasoning_content.clone().filter(|_| frames.has_reasoning_content && !calls.is_empty());
    let mut answer = answer(text, end, provider.api);
    answer.tool_requests.extend(calls);
    answer.extra.extend(keep(&Vec::from_iter(reasoning.map(ContentPart::ReasoningContent)), provider.api));
    Ok(answer)
}

fn options(exchange: &Exchange<'_>, frames: Arc<Mutex<Frames>>) -> ChatOptions {
    // For Gemini this would ask for thoughts, which a model that has none refuses.
    let reasons = exchange.provider.api != Api::Google;
    let mut options = ChatOptions::default().with_capture_usage(true).with_capture_reasoning_content(reasons);
    options.temperature = exchange.options.temperature;
    options.max_tokens = exchange.options.max_tokens;
    options.response_format =
        exchange.options.response_schema.clone().map(|schema| JsonSpec::new("answer", schema).into());
    match exchange.provider.api {
        Api::OpenAi => options
            .with_extra_body(json!({"model": exchange.model}))
            .with_raw_frame_fn(move |_, frame| frame.json().iter().for_each(|frame| frames.lock().read(frame))),
        _ => options.with_capture_tool_calls(true),
    }
}

fn request(exchange: &Exchange<'_>) -> ChatRequest {
    let prompt = exchange.prompt;
    let picture = |image: render::Image| ContentPart::from_binary_base64(image.media_type, image.base64, None);
    let (mut messages, mut responses, mut pictures) = (Vec::new(), Vec::new(), Vec::new());
    for (place, turn) in prompt.turns.iter().enumerate() {
        match turn {
            Turn::User(content) => {
                let render::Rendered { text, images } = render::content(content);
                // Anthropic refuses a blank text.
                let text = if text.trim().is_empty() { "(empty)".into() } else { text };
                messages.push(ChatMessage::user(
                    [text.into()].into_iter().chain(images.into_iter().map(picture)).collect::<Vec<_>>(),
                ));
            }
            Turn::Assistant(answer) => {
                messages.push(ChatMessage::assistant(assistant_parts(answer, exchange.provider.api)))
            }
            Turn::Tool(response) => {
                let render::Rendered { text, images } = render::outcome(&response.outcome);
                let name = render::tool_of(prompt, place, &response.id);
                responses.push(ContentPart::from(chat::ToolResponse::new(&response.id, text).with_fn_name(name)));
                pictures.extend(images.into_iter().map(picture));
            }
        }
        // The results of one turn go in one message. It can hold only text, so their images follow as the user's.
        if !responses.is_empty() && !matches!(prompt.turns.get(place + 1), Some(Turn::Tool(_))) {
            messages.push(ChatMessage::tool(std::mem::take(&mut responses)));
            if !pictures.is_empty() {
                messages.push(ChatMessage::user(std::mem::take(&mut pictures)));
            }
        }
    }
    let tool = |tool: &sandgate_core::Tool| {
        chat::Tool::new(tool.name.clone()).with_description(&tool.description).with_schema(tool.input_schema.clone())
    };
    let mut request = ChatRequest::new(messages);
    request.system.clone_from(&prompt.instructions);
    request.tools = Some(exchange.tools.iter().map(tool).collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
    request
}

fn assistant_parts(answer: &Answer, api: Api) -> Vec<ContentPart> {
    let calls = answer.tool_requests.iter().map(|request| {
        ContentPart::from(chat::ToolCall {
            call_id: request.id.clone(),
            fn_name: alias(&request.name).into(),
            fn_arguments: render::arguments(request),
            thought_signatures: recall(&request.extra, api),
        })
    });
    let text = (!answer.text.trim().is_empty()).then(|| answer.text.clone().into());
    recall::<Vec<_>>(&answer.extra, api).into_iter().flatten().chain(text).chain(calls).collect()
}

fn answer(text: String, end: StreamEnd, api: Api) -> Answer {
    let cut = matches!(end.captured_stop_reason, Some(StopReason::MaxTokens(_)));
    let (mut tool_requests, mut thoughts) = (Vec::new(), Vec::new());
    for part in end.captured_content.map(chat::MessageContent::into_parts).unwrap_or_default() {
        match part {
            ContentPart::ToolCall(call) => tool_requests.push(ToolRequest {
                id: call.call_id,
                name: call.fn_name,
                arguments: call.fn_arguments,
                extra: keep(&call.thought_signatures.unwrap_or_default(), api),
            }),
            ContentPart::Text(_) => {}
            thought => thoughts.push(thought),
        }
    }
    if let Some(last) = tool_requests.last_mut().filter(|_| cut) {
        last.arguments = last.arguments.to_string().into();
    }
    let mut extra = keep(&thoughts, api);
    extra.extend(end.captured_usage.map(|usage| {
        let output = usage.completion_tokens.or_else(|| Some(usage.total_tokens? - usage.prompt_tokens?));
        ("usage".into(), json!({"input": usage.prompt_tokens, "output": output}))
    }));
    extra.extend(end.captured_stop_reason.map(|reason| ("stopReason".into(), reason.raw().into())));
    Answer { text, tool_requests, extra }
}

/// Thoughts are kept under their API's name, because a conversation may go on with another provider.
fn keep(thoughts: &[impl serde::Serialize], api: Api) -> Object {
    (!thoughts.is_empty()).then(|| (THOUGHTS.into(), json!({ format!("{api:?}"): thoughts }))).into_iter().collect()
}

fn recall<T: serde::de::DeserializeOwned>(extra: &Object, api: Api) -> Option<T> {
    T::deserialize(extra.get(THOUGHTS)?.get(format!("{api:?}"))?).ok()
}

fn failure(url: &Url, error: genai::Error) -> Failure {
    match error {
        genai::Error::HttpError { status, body, headers, .. } => {
            let failure = refusal_of(url, status, &headers, body.as_bytes());
            let is_final = headers.get("x-should-retry").is_some_and(|said| said == "false")
                || body.contains("insufficient_quota");
            if is_final { failure.with(FINAL, true) } else { failure }
        }
        genai::Error::WebStream { error, cause, .. } => {
            match error.downcast::<genai::Error>().map_err(|other| other.downcast::<reqwest::Error>()) {
                Ok(inner) => failure(url, *inner),
                Err(Ok(error)) => unreachable(url, &error),
                Err(Err(_)) => FailureKind::Failed.because(abridge(&cause, 400)),
            }
        }
        genai::Error::ChatResponse { body, .. } => reported(&body),
        other => FailureKind::Failed.because(abridge(&other.to_string(), 400)),
    }
}

/// An error that came inside a stream that had begun well.
fn reported(body: &Value) -> Failure {
    let error = body.get("error").unwrap_or(body);
    let message = abridge(&error["message"].as_str().map_or_else(|| error.to_string(), Into::into), 400);
    let status = match error["type"].as_str() {
        Some("rate_limit_error") => Some(429),
        Some("api_error" | "server_error") => Some(500),
        Some("timeout_error") => Some(504),
        Some("overloaded_error") => Some(529),
        _ => error["code"].as_u64().filter(|code| matches!(code, 429 | 500..600)),
    };
    match status {
        Some(status) => FailureKind::Unavailable.because(message).with("status", status),
        // All that `genai` leaves of Gemini's reply to a prompt that it blocks.
        None if error.get("finishReason").is_some() => {
            FailureKind::Denied.because("it refused to answer (the prompt was blocked)")
        }
        None => FailureKind::Failed.because(message),
    }
}
