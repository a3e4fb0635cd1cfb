//! Ollama's `/api/chat`. It is spoken directly, because `genai` cannot set the context's length.

use sandgate_core::{Answer, FailureKind, Object, Result, ToolRequest, Turn, abridge};
use sandgate_net::{client_for, fetch, unreachable};
use serde_json::{Value, json};

use crate::{
    exchange::{Exchange, cut_off, within_limit},
    render,
    tools::alias,
};

pub(crate) async fn complete(exchange: &Exchange<'_>) -> Result<Answer> {
    let provider = exchange.provider;
    let url = provider.base_url.join("api/chat").map_err(|error| FailureKind::Invalid.because(error))?;
    let request = client_for(&url)?.post(url.clone()).json(&body(exchange));
    let request = provider.api_key.iter().fold(request, reqwest::RequestBuilder::bearer_auth);
    let mut response = fetch(&url, request).await?;

    let (mut answer, mut line, mut received) = (Answer::default(), Vec::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&url, &error))? {
        received += chunk.len();
        within_limit(received)?;
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") && read_line(&std::mem::take(&mut line), &mut answer, exchange)? {
                return Ok(answer);
            }
        }
    }
    if read_line(&line, &mut answer, exchange)? { Ok(answer) } else { Err(cut_off()) }
}

/// Adds one line of the stream to the answer. Returns whether it was the last.
fn read_line(line: &[u8], answer: &mut Answer, exchange: &Exchange<'_>) -> Result<bool> {
    if line.trim_ascii().is_empty() {
        return Ok(false);
    }
    let event: Value = serde_json::from_slice(line).map_err(|error| {
        FailureKind::Failed.because(format!("its reply is not Ollama's: {error}; check the provider's `api`"))
    })?;
    if let Some(error) = event["error"].as_str() {
        return Err(FailureKind::Failed.because(abridge(error, 400)));
    }
    let text = event["message"]["content"].as_str().unwrap_or_default();
    (exchange.on_text)(text);
    exchange.meter.add_bytes(event["message"]["thinking"].as_str().map_or(0, str::len));
    answer.text.push_str(text);
    let calls = event["message"]["tool_calls"].as_array().into_iter().flatten();
    answer.tool_requests.extend(calls.map(|call| ToolRequest {
        id: call["id"].as_str().unwrap_or_default().into(),
        name: call["function"]["name"].as_str().unwrap_or_default().into(),
        arguments: call["function"]["arguments"].clone(),
        extra: Object::new(),
    }));
    if event["done"] == true {
        answer
            .extra
            .insert("usage".into(), json!({"input": event["prompt_eval_count"], "output": event["eval_count"]}));
        answer.extra.insert("stopReason".into(), event["done_reason"].clone());
    }
    Ok(event["done"] == true)
}

fn body(exchange: &Exchange<'_>) -> Value {
    let Exchange { provider, model, prompt, options, .. } = exchange;
    let said = |role: &str, rendered: render::Rendered| {
        let mut message = json!({"role": role, "content": rendered.text});
        if !rendered.images.is_empty() {
            message["images"] = rendered.images.into_iter().map(|image| image.base64).collect();
        }
        message
    };
    let turns = prompt.turns.iter().enumerate().map(|(place, turn)| match turn {
        Turn::User(content) => said("user", render::content(content)),
        Turn::Assistant(answer) => {
            let calls = answer.tool_requests.iter().map(
                |request| json!({"function": {"arguments": render::arguments(request), "name": alias(&request.name)}}),
            );
            json!({"role": "assistant", "content": answer.text, "tool_calls": calls.collect::<Value>()})
        }
        Turn::Tool(response) => {
            let mut message = said("tool", render::outcome(&response.outcome));
            message["tool_name"] = render::tool_of(prompt, place, &response.id).into();
            message
        }
    });
    let system = prompt.instructions.iter().map(|text| json!({"role": "system", "content": text}));
    let tools = exchange.tools.iter().map(|tool| {
        let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
        json!({"type": "function", "function": function})
    });
    let mut body = json!({
        "model": model,
        "stream": true,
        "messages": system.chain(turns).collect::<Value>(),
        "tools": tools.collect::<Value>(),
        "options": {"num_ctx": provider.context_length},
    });
    if let Some(temperature) = options.temperature {
        body["options"]["temperature"] = json!(temperature);
    }
    if let Some(tokens) = options.max_tokens {
        body["options"]["num_predict"] = json!(tokens);
    }
    if let Some(schema) = &options.response_schema {
        body["format"] = json!(schema);
    }
    body
}
