//! Google's Gemini API.

use sandgate_core::{Media, Usage};
use serde_json::{Value, json};

use super::{Format, MORE, Read, arguments, count, items, present, text};
use crate::{
    reply::{End, Reply, Requested},
    request::{FILES_OF_RESULTS, Message, Request, Said, ToolResult, base64},
};

/// What Gemini takes in place of a signature, on a call that another model made.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";

/// The key under which the signature of a turn's text is stored.
const SIGNATURE: &str = "ThoughtSignature";

#[derive(Default)]
pub(super) struct Google {
    signature: Option<String>,
}

impl Format for Google {
    fn body(&mut self, request: &Request<'_>) -> Value {
        let mut contents = Vec::new();
        for message in &request.messages {
            match message {
                Message::User(body) => contents.push(user(&body.text, message.media())),
                Message::Assistant(said) => contents.push(model(said)),
                Message::Results(results) => {
                    contents.push(json!({"role": "user", "parts": results.iter().map(result).collect::<Value>()}));
                    contents.extend(message.media().next().map(|_| user(FILES_OF_RESULTS, message.media())));
                }
            }
        }
        let declared = request.tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.input_schema}));
        let declared: Vec<_> = declared.collect();
        let thinking = request.provider.reasoning_effort.as_deref().map(|effort| match effort {
            "none" => json!({"thinkingBudget": 0}),
            level => json!({"thinkingLevel": level.to_uppercase()}),
        });
        let config = present(json!({
            "temperature": request.temperature,
            "maxOutputTokens": request.max_tokens,
            "thinkingConfig": thinking,
            "responseMimeType": request.response_schema.map(|_| "application/json"),
            "responseJsonSchema": request.response_schema,
        }));
        present(json!({
            "generationConfig": config,
            "tools": (!declared.is_empty()).then(|| json!([{"functionDeclarations": declared}])),
            "systemInstruction": request.instructions.as_ref().map(|text| json!({"parts": [{"text": text}]})),
            "contents": contents,
        }))
    }

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        if usage.is_object() {
            reply.usage = Some(Usage {
                input: count(&usage["promptTokenCount"]),
                output: count(&usage["candidatesTokenCount"]).saturating_add(count(&usage["thoughtsTokenCount"])),
                cached: count(&usage["cachedContentTokenCount"]),
            });
        }
        items(&candidate["content"]["parts"]).iter().for_each(|part| self.read_part(part, reply));
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            reply.ends(End::Refused, &format!("the prompt was blocked: {reason}"));
        }
        if let Some(reason) = candidate["finishReason"].as_str().filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED")
        {
            let is_filter = ["SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED", "SPII"]
                .iter()
                .any(|word| reason.contains(word));
            let end = match reason {
                "STOP" => End::Whole,
                "MAX_TOKENS" => End::Limit,
                _ if is_filter => End::Refused,
                _ => End::Broken,
            };
            reply.ends(end, reason);
        }
        MORE
    }

    fn finish(&mut self, reply: &mut Reply<'_>) {
        reply.thoughts.extend(self.signature.take().map(|signature| json!({ SIGNATURE: signature })));
    }
}

impl Google {
    fn read_part(&mut self, part: &Value, reply: &mut Reply<'_>) {
        let signature = part["thoughtSignature"].as_str();
        if let Some(call) = part.get("functionCall") {
            let (id, name, arguments) =
                (text(&call["id"]).into(), text(&call["name"]).into(), arguments(&call["args"]));
            reply.count(&arguments);
            return reply.calls.push(Requested {
                id,
                name,
                arguments,
                thoughts: Vec::from_iter(signature.map(Into::into)),
            });
        }
        self.signature = signature.map(Into::into).or(self.signature.take());
        if part["thought"] == true { reply.count(text(&part["text"])) } else { reply.say(text(&part["text"])) }
    }
}

fn user<'a>(text: &str, media: impl Iterator<Item = &'a Media<'a>>) -> Value {
    let files = media.map(|media| json!({"inlineData": {"mimeType": media.media_type, "data": base64(media)}}));
    let parts: Value = [json!({"text": text})].into_iter().chain(files).collect();
    json!({"role": "user", "parts": parts})
}

/// The first of a turn's calls must have a signature.
fn model(said: &Said<'_>) -> Value {
    let own = said.thoughts.iter().find_map(|thought| thought[SIGNATURE].as_str());
    let on_text = own.filter(|_| said.calls.is_empty());
    let text = (!said.text.is_empty()).then(|| present(json!({"text": said.text, "thoughtSignature": on_text})));
    let calls = said.calls.iter().enumerate().map(|(place, call)| {
        let signature = call.thoughts.first().and_then(Value::as_str).or((place == 0).then(|| own.unwrap_or(UNSIGNED)));
        present(json!({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}, "thoughtSignature": signature}))
    });
    json!({"role": "model", "parts": text.into_iter().chain(calls).collect::<Value>()})
}

fn result(ToolResult { id, name, body, is_error }: &ToolResult<'_>) -> Value {
    let key = if *is_error { "error" } else { "output" };
    json!({"functionResponse": {"id": id, "name": name, "response": {key: body.text}}})
}
