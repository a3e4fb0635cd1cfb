//! Anthropic's Messages API.
//!
//! A thinking block is bound to the tools, the system prompt and the messages before it, and is refused once any of
//! those has changed. So each is kept with a digest of them, and goes back only while that still fits.

use sandgate_core::{Media, Usage};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{DONE, Format, MORE, Read, append, count, present, text};
use crate::{
    concessions::Concession,
    reply::{End, Reply, Requested},
    request::{Body, Call, Message, Request, Said, ToolResult, base64},
    schemas,
};

/// A limit that every model takes.
const SHORT_ANSWER: u32 = 4096;

#[derive(Default)]
pub(super) struct Anthropic {
    /// The digest of the whole prompt.
    binding: String,
    /// The answer's blocks, by their index.
    blocks: Vec<(u64, Value)>,
    /// The counts that have come, some at the start and some at the end.
    usage: sandgate_core::Object,
    stop_reason: String,
}

impl Format for Anthropic {
    fn body(&mut self, request: &Request<'_>) -> Value {
        let tools = request
            .tools
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}));
        let mut tools: Vec<_> = tools.collect();
        let mut system: Vec<_> =
            request.instructions.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let (mut messages, mut prefix) = (Vec::new(), Sha256::new_with_prefix(json!([tools, system]).to_string()));
        for message in &request.messages {
            let (role, content) = match message {
                Message::User(body) => ("user", blocks(body)),
                Message::Results(results) => ("user", results.iter().map(result).collect()),
                Message::Assistant(said) => {
                    let is_bound = said.binding == Some(&binding(&prefix)) || request.has(Concession::AllReasoning);
                    ("assistant", assistant(said, if is_bound { said.thoughts } else { &[] }))
                }
            };
            let message = json!({"role": role, "content": content});
            prefix.update(message.to_string());
            messages.push(message);
        }
        self.binding = binding(&prefix);
        if !request.has(Concession::NoCacheMarks) {
            system.last_mut().or(tools.last_mut()).into_iter().for_each(mark);
            mark_messages(&mut messages, request.lasting);
        }

        let usual = request.provider.usual_answer();
        let usual = if request.has(Concession::ShortAnswers) { usual.min(SHORT_ANSWER) } else { usual };
        let (thinking, effort) = match request.provider.reasoning_effort.as_deref() {
            None => (None, None),
            Some("none") => (Some("disabled"), None),
            effort => (Some("adaptive"), effort),
        };
        let format = request
            .response_schema
            .map(|schema| json!({"type": "json_schema", "schema": schemas::for_answers(schema).0}));
        let has_config = effort.is_some() || format.is_some();
        present(json!({
            "model": request.model,
            "stream": true,
            "max_tokens": request.max_tokens.unwrap_or(usual),
            "temperature": request.temperature,
            "thinking": thinking.map(|kind| json!({"type": kind})),
            "output_config": has_config.then(|| present(json!({"effort": effort, "format": format}))),
            "tools": tools,
            "system": system,
            "messages": messages,
        }))
    }

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => self.add_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                reply.say(text(&event["content_block"]["text"]));
                self.blocks.push((index, event["content_block"].clone()));
            }
            "content_block_delta" => self.add_delta(index, delta, reply),
            "message_delta" => {
                self.add_usage(&event["usage"]);
                self.stop_reason = text(&delta["stop_reason"]).into();
            }
            "message_stop" => {
                let end = match self.stop_reason.as_str() {
                    "max_tokens" | "model_context_window_exceeded" | "pause_turn" => End::Limit,
                    "refusal" => End::Refused,
                    "schema_enforcement_failed" | "server_timeout" => End::Broken,
                    _ => End::Whole,
                };
                reply.ends(end, &self.stop_reason);
                return DONE;
            }
            _ => {}
        }
        MORE
    }

    fn finish(&mut self, reply: &mut Reply<'_>) {
        let tokens = |name: &str| self.usage.get(name).map_or(0, count);
        let cached = tokens("cache_read_input_tokens");
        let input = tokens("input_tokens").saturating_add(tokens("cache_creation_input_tokens")).saturating_add(cached);
        reply.usage = Some(Usage { input, output: tokens("output_tokens"), cached });
        reply.binding = Some(std::mem::take(&mut self.binding));
        for (_, block) in self.blocks.drain(..) {
            match text(&block["type"]) {
                "tool_use" => {
                    let arguments =
                        block["partial_json"].as_str().map_or_else(|| block["input"].to_string(), Into::into);
                    let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
                    reply.calls.push(Requested { id, name, arguments, thoughts: Vec::new() });
                    reply.thoughts.push(json!({"type": "tool_use"}));
                }
                "text" if !text(&block["text"]).trim().is_empty() => {
                    reply.thoughts.push(json!({"type": "text", "text": block["text"]}))
                }
                "thinking" | "redacted_thinking" => reply.thoughts.push(block),
                _ => {}
            }
        }
        // Thinking that was cut off has no signature, and a message may not end with any.
        while reply.thoughts.pop_if(|block| is_thinking(block)).is_some() {}
        if !reply.thoughts.iter().any(is_thinking) {
            reply.thoughts.clear();
        }
    }
}

impl Anthropic {
    fn add_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, tokens)| count(tokens) > 0);
        self.usage.extend(counts.map(|(name, tokens)| (name.clone(), tokens.clone())));
    }

    fn add_delta(&mut self, index: u64, delta: &Value, reply: &mut Reply<'_>) {
        reply.say(text(&delta["text"]));
        reply.count(delta["thinking"].as_str().unwrap_or(text(&delta["partial_json"])));
        let Some((_, block)) = self.blocks.iter_mut().rfind(|(own, _)| *own == index) else { return };
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(piece) = delta[field].as_str() {
                append(block, field, piece);
            }
        }
    }
}

fn is_thinking(block: &Value) -> bool {
    matches!(text(&block["type"]), "thinking" | "redacted_thinking")
}

fn binding(prefix: &Sha256) -> String {
    hex::encode(&prefix.clone().finalize()[..8])
}

/// A request may have four marks, and one is on the system prompt. The last message has one for the next turn. So have
/// the last two that the next message's prompt will repeat: one to find the cache, and one to extend it.
fn mark_messages(messages: &mut [Value], lasting: Option<usize>) {
    let Some(last) = messages.len().checked_sub(1) else { return };
    let earlier = (0..lasting.unwrap_or(last).min(last)).rev().filter(|place| messages[*place]["role"] == "user");
    for place in earlier.take(if lasting.is_some() { 2 } else { 1 }).chain([last]).collect::<Vec<_>>() {
        messages[place]["content"].as_array_mut().and_then(|blocks| blocks.last_mut()).into_iter().for_each(mark);
    }
}

fn mark(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

fn blocks(body: &Body<'_>) -> Vec<Value> {
    let block = |media: &Media<'_>| {
        let source = json!({"type": "base64", "media_type": media.media_type, "data": base64(media)});
        json!({"type": if media.is_document() { "document" } else { "image" }, "source": source})
    };
    body.media.iter().map(block).chain([json!({"type": "text", "text": body.text})]).collect()
}

fn result(ToolResult { id, body, is_error, .. }: &ToolResult<'_>) -> Value {
    // The result of an error may hold only text, which is all that a failure has.
    let content = if body.media.is_empty() { json!(body.text) } else { blocks(body).into() };
    present(json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error.then_some(true)}))
}

/// `kept` has the turn's blocks in the order that they came, with a mere type for each call.
fn assistant(said: &Said<'_>, kept: &[Value]) -> Vec<Value> {
    let call = |call: &Call<'_>| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments});
    let kept = if kept.iter().any(is_thinking) { kept } else { &[] };
    let (mut calls, mut all) = (said.calls.iter(), Vec::new());
    if kept.is_empty() && !said.text.is_empty() {
        all.push(json!({"type": "text", "text": said.text}));
    }
    for block in kept {
        match text(&block["type"]) {
            "tool_use" => all.extend(calls.next().map(call)),
            _ => all.push(block.clone()),
        }
    }
    all.extend(calls.map(call));
    all
}
