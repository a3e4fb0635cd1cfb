//! OpenAI's Responses API. Nothing is stored there, so reasoning comes encrypted and goes back with each request.

use sandgate_core::{Media, Usage};
use serde_json::{Value, json};

use super::{DONE, Format, MORE, Read, arguments, count, items, present, text};
use crate::{
    concessions::Concession,
    refusal::Refusal,
    reply::{End, Reply, Requested},
    request::{Body, Call, Message, Request, Said, ToolResult, data_url},
    schemas,
};

/// The API refuses a lower limit.
const LEAST_TOKENS: u32 = 16;

#[derive(Default)]
pub(super) struct Responses {
    /// The items of the output that are done.
    output: Vec<Value>,
    refusal: String,
    limit: Option<u32>,
}

impl Format for Responses {
    fn body(&mut self, request: &Request<'_>) -> Value {
        self.limit = request.max_tokens.map(|tokens| tokens.max(LEAST_TOKENS));
        let (mut input, marked) = (Vec::new(), marked(request));
        for (place, message) in request.messages.iter().enumerate() {
            match message {
                Message::User(body) => {
                    let mut content = parts(body);
                    if marked.contains(&place) {
                        content[0]["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
                    }
                    input.push(json!({"type": "message", "role": "user", "content": content}));
                }
                Message::Assistant(said) => input.extend(assistant(said)),
                Message::Results(results) => input.extend(results.iter().map(result)),
            }
        }
        let tools = request.tools.iter().map(|tool| {
            // Left out, `strict` would make every argument required.
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.input_schema, "strict": false})
        });
        let format = request.response_schema.map(schemas::for_answers).map(|(schema, strict)| {
            json!({"format": {"type": "json_schema", "name": "answer", "strict": strict, "schema": schema}})
        });
        present(json!({
            "model": request.model,
            "stream": true,
            "store": false,
            "include": (!request.has(Concession::NoEncryptedReasoning)).then_some(["reasoning.encrypted_content"]),
            "temperature": request.temperature,
            "max_output_tokens": self.limit,
            "reasoning": request.provider.reasoning_effort.as_ref().map(|effort| json!({"effort": effort})),
            "text": format,
            "tools": tools.collect::<Value>(),
            "instructions": request.instructions,
            "input": input,
        }))
    }

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read {
        let (response, delta) = (&event["response"], text(&event["delta"]));
        match text(&event["type"]) {
            "response.output_text.delta" => reply.say(delta),
            "response.refusal.delta" => self.refusal.push_str(delta),
            "response.output_item.done" => self.output.push(event["item"].clone()),
            "response.failed" if response["error"].is_object() => return Err(Refusal::in_stream(&response["error"])),
            "error" => return Err(Refusal::in_stream(event)),
            ended @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.end(ended, response, reply);
                return DONE;
            }
            _ => reply.count(delta),
        }
        MORE
    }

    fn finish(&mut self, reply: &mut Reply<'_>) {
        if !self.refusal.is_empty() {
            reply.ends(End::Refused, &self.refusal);
        }
        for item in &self.output {
            match text(&item["type"]) {
                "function_call" => {
                    let (id, name) = (text(&item["call_id"]).into(), text(&item["name"]).into());
                    reply.calls.push(Requested {
                        id,
                        name,
                        arguments: arguments(&item["arguments"]),
                        thoughts: Vec::new(),
                    });
                    reply.thoughts.push(present(json!({"type": "function_call", "id": item["id"]})));
                }
                "message" => reply.thoughts.push(present(item.clone())),
                "reasoning" if item["encrypted_content"].is_string() => {
                    let (id, summary, encrypted) = (&item["id"], items(&item["summary"]), &item["encrypted_content"]);
                    reply.thoughts.push(
                        json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": encrypted}),
                    );
                }
                _ => {}
            }
        }
        // Reasoning is refused without the item that it led to.
        while reply.thoughts.pop_if(|item| item["type"] == "reasoning").is_some() {}
        if !reply.thoughts.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string()) {
            reply.thoughts.clear();
        }
    }
}

impl Responses {
    fn end(&mut self, event: &str, response: &Value, reply: &mut Reply<'_>) {
        let usage = &response["usage"];
        reply.usage = usage.is_object().then(|| Usage {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cached: count(&usage["input_tokens_details"]["cached_tokens"]),
        });
        // An item that was cut off may have had no event of its own.
        self.output.extend(items(&response["output"]).iter().skip(self.output.len()).cloned());
        match response["incomplete_details"]["reason"].as_str() {
            Some(reason @ "content_filter") => reply.ends(End::Refused, reason),
            Some(reason) => reply.ends(End::Limit, reason),
            None if event == "response.failed" => reply.ends(End::Broken, "failed"),
            None if event == "response.incomplete" => reply.ends(End::Limit, "incomplete"),
            // Ollama calls every response completed.
            None if self.limit.is_some_and(|limit| count(&usage["output_tokens"]) >= limit.into()) => {
                reply.ends(End::Limit, "max_output_tokens");
            }
            None => reply.ends(End::Whole, "completed"),
        }
    }
}

/// The provider caches up to the end of a prompt by itself. That is of no use where the next prompt differs before
/// then, so the last two messages that last are marked: one to find the cache, and one to extend it.
fn marked(request: &Request<'_>) -> Vec<usize> {
    let lasting = request.lasting.filter(|_| !request.has(Concession::NoCacheMarks)).unwrap_or_default();
    (0..lasting).rev().filter(|place| matches!(request.messages[*place], Message::User(_))).take(2).collect()
}

fn parts(body: &Body<'_>) -> Vec<Value> {
    let part = |media: &Media<'_>| match media.is_document() {
        true => json!({"type": "input_file", "filename": media.name, "file_data": data_url(media)}),
        false => json!({"type": "input_image", "image_url": data_url(media), "detail": "auto"}),
    };
    [json!({"type": "input_text", "text": body.text})].into_iter().chain(body.media.iter().map(part)).collect()
}

fn result(ToolResult { id, body, .. }: &ToolResult<'_>) -> Value {
    let output = if body.media.is_empty() { json!(body.text) } else { parts(body).into() };
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

/// A turn with reasoning goes back as the items that it came in, in their order and with their ids.
fn assistant(said: &Said<'_>) -> Vec<Value> {
    let call = |call: &Call<'_>, id: &Value| {
        present(
            json!({"type": "function_call", "id": id, "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()}),
        )
    };
    let (mut calls, mut all) = (said.calls.iter(), Vec::new());
    if said.thoughts.is_empty() && !said.text.is_empty() {
        all.push(json!({"type": "message", "role": "assistant", "content": said.text}));
    }
    for item in said.thoughts {
        match text(&item["type"]) {
            "function_call" => all.extend(calls.next().map(|next| call(next, &item["id"]))),
            _ => all.push(item.clone()),
        }
    }
    all.extend(calls.map(|rest| call(rest, &Value::Null)));
    all
}
