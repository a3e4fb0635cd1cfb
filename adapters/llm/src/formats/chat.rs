//! OpenAI's Chat Completions, with what other servers have added to it.

use sandgate_core::{Media, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DONE, Format, MORE, Read, append, chat_calls::Calls, count, google::UNSIGNED, items, present, text};
use crate::{
    concessions::Concession,
    refusal::Refusal,
    reply::{End, Reply},
    request::{Call, FILES_OF_RESULTS, Message, Request, Said, data_url},
    schemas,
};

#[derive(Default)]
pub(super) struct ChatCompletions {
    calls: Calls,
    refusal: String,
    reasoning_content: Option<String>,
    reasoning: String,
    details: Vec<Value>,
}

/// Reasoning goes back in the field that it came in, since servers refuse the others. This form is stored.
#[derive(Serialize, Deserialize)]
enum Thought {
    /// DeepSeek's and Moonshot's `reasoning_content`.
    ReasoningContent(String),
    /// Ollama's and vLLM's `reasoning`.
    Reasoning(String),
    /// OpenRouter's `reasoning_details`.
    Details(Vec<Value>),
}

impl Format for ChatCompletions {
    fn body(&mut self, request: &Request<'_>) -> Value {
        let has_content =
            |said: &Said<'_>| thoughts(said).any(|thought| matches!(thought, Thought::ReasoningContent(_)));
        let wants_all =
            request.has(Concession::AllReasoning) || request.messages.iter().filter_map(Message::said).any(has_content);
        let mut messages: Vec<_> =
            request.instructions.iter().map(|text| json!({"role": "system", "content": text})).collect();
        for message in &request.messages {
            match message {
                Message::User(body) => messages.push(user(&body.text, message.media())),
                Message::Assistant(said) => {
                    let mut message = assistant(said, wants_all);
                    if request.has(Concession::Unsigned) {
                        mark_unsigned(&mut message, said);
                    }
                    messages.push(message);
                }
                Message::Results(results) => {
                    let each = results
                        .iter()
                        .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.body.text}));
                    messages
                        .extend(each.chain(message.media().next().map(|_| user(FILES_OF_RESULTS, message.media()))));
                }
            }
        }
        let has_newer_name = request.provider.address.is_openai() != request.has(Concession::OtherLimitName);
        let limit = if has_newer_name { "max_completion_tokens" } else { "max_tokens" };
        let format = request.response_schema.map(schemas::for_answers).map(|(schema, strict)| {
            json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": strict, "schema": schema}})
        });
        present(json!({
            "model": request.model,
            "stream": true,
            "stream_options": (!request.has(Concession::NoStreamOptions)).then(|| json!({"include_usage": true})),
            "temperature": request.temperature,
            limit: request.max_tokens,
            "reasoning_effort": request.provider.reasoning_effort,
            "response_format": format,
            "tools": tools(request),
            "messages": messages,
        }))
    }

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read {
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        if usage.is_object() {
            let input = count(&usage["prompt_tokens"]);
            // Some servers count reasoning only in the total.
            let output = count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input));
            let cached =
                count(&usage["prompt_tokens_details"]["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
            reply.usage = Some(Usage { input, output, cached });
        }
        if choice["error"].is_object() {
            return Err(Refusal::in_stream(&choice["error"]));
        }
        self.read_delta(&choice["delta"], reply);
        match text(&choice["finish_reason"]) {
            "" => {}
            reason @ ("length" | "model_length") => reply.ends(End::Limit, reason),
            reason @ "content_filter" => reply.ends(End::Refused, reason),
            reason @ ("error" | "abort" | "insufficient_system_resource") => reply.ends(End::Broken, reason),
            reason => reply.ends(End::Whole, reason),
        }
        MORE
    }

    /// Some servers give no reason for stopping, and others leave out `[DONE]`.
    fn done(&mut self, reply: &mut Reply<'_>) -> Read {
        reply.end.get_or_insert((End::Whole, "stop".into()));
        DONE
    }

    fn finish(&mut self, reply: &mut Reply<'_>) {
        let Self { calls, refusal, reasoning_content, reasoning, details } = std::mem::take(self);
        if !refusal.is_empty() {
            reply.ends(End::Refused, &refusal);
        }
        reply.calls = calls.into_requested();
        let thought = match reasoning_content {
            _ if !details.is_empty() => Thought::Details(details),
            Some(content) if !content.is_empty() => Thought::ReasoningContent(content),
            _ if !reasoning.is_empty() => Thought::Reasoning(reasoning),
            _ => return,
        };
        reply.thoughts.push(json!(thought));
    }
}

impl ChatCompletions {
    fn read_delta(&mut self, delta: &Value, reply: &mut Reply<'_>) {
        reply.say(text(&delta["content"]));
        // Mistral's reasoning models send a list.
        items(&delta["content"]).iter().for_each(|part| reply.say(text(&part["text"])));
        self.refusal.push_str(text(&delta["refusal"]));
        if let Some(piece) = delta["reasoning_content"].as_str() {
            self.reasoning_content.get_or_insert_default().push_str(piece);
        }
        self.reasoning.push_str(text(&delta["reasoning"]));
        reply.count(delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"])));
        items(&delta["reasoning_details"]).iter().for_each(|piece| self.add_detail(piece));
        for piece in items(&delta["tool_calls"]) {
            reply.count(text(&piece["function"]["arguments"]));
            self.calls.add(piece);
        }
    }

    /// A text or a summary comes in pieces, and a text's signature after them. It must go back as one.
    fn add_detail(&mut self, piece: &Value) {
        let Some(fields) = piece.as_object() else { return };
        let continues = |last: &&mut Value| {
            let is_text = matches!(text(&piece["type"]), "reasoning.text" | "reasoning.summary");
            is_text
                && last["type"] == piece["type"]
                && last["index"] == piece["index"]
                && text(&last["signature"]).is_empty()
        };
        let Some(last) = self.details.last_mut().filter(continues) else { return self.details.push(piece.clone()) };
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match field.as_str() {
                "text" | "summary" => append(last, field, text(value)),
                _ => last[field] = value.clone(),
            }
        }
    }
}

pub(super) fn tools(request: &Request<'_>) -> Vec<Value> {
    let function = |tool: &sandgate_core::Tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
    request.tools.iter().map(|tool| json!({"type": "function", "function": function(tool)})).collect()
}

fn user<'a>(text: &str, media: impl Iterator<Item = &'a Media<'a>>) -> Value {
    let part = |media: &Media<'_>| match media.is_document() {
        true => json!({"type": "file", "file": {"filename": media.name, "file_data": data_url(media)}}),
        false => json!({"type": "image_url", "image_url": {"url": data_url(media)}}),
    };
    let parts: Vec<_> = [json!({"type": "text", "text": text})].into_iter().chain(media.map(part)).collect();
    json!({"role": "user", "content": if parts.len() == 1 { text.into() } else { Value::from(parts) }})
}

fn thoughts(said: &Said<'_>) -> impl Iterator<Item = Thought> {
    said.thoughts.iter().filter_map(|thought| Thought::deserialize(thought).ok())
}

/// With `wants_all`, the server refuses a turn that has no `reasoning_content`.
fn assistant(said: &Said<'_>, wants_all: bool) -> Value {
    let call = |call: &Call<'_>| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        present(
            json!({"id": call.id, "type": "function", "function": function, "extra_content": call.thoughts.first()}),
        )
    };
    let mut message = present(json!({
        "role": "assistant",
        "content": said.text,
        "reasoning_content": wants_all.then_some(" "),
        "tool_calls": said.calls.iter().map(call).collect::<Value>(),
    }));
    for thought in thoughts(said) {
        match thought {
            Thought::ReasoningContent(text) => message["reasoning_content"] = text.into(),
            Thought::Reasoning(text) => message["reasoning"] = text.into(),
            Thought::Details(details) => message["reasoning_details"] = details.into(),
        }
    }
    message
}

/// In OpenRouter's form and in Google's own.
fn mark_unsigned(message: &mut Value, said: &Said<'_>) {
    let mut details = message["reasoning_details"].as_array().cloned().unwrap_or_default();
    let is_signed = details.iter().any(|detail| detail["type"] == "reasoning.encrypted");
    let Some(first) = said.calls.first().filter(|first| !is_signed && first.thoughts.is_empty()) else { return };
    details
        .push(json!({"type": "reasoning.encrypted", "data": UNSIGNED, "id": first.id, "format": "google-gemini-v1"}));
    message["reasoning_details"] = details.into();
    message["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": UNSIGNED}});
}
