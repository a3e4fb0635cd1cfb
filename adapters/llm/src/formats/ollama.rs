//! Ollama's `/api/chat`.

use sandgate_core::Usage;
use serde_json::{Value, json};

use super::{DONE, Format, MORE, Read, arguments, chat, count, items, present, text};
use crate::{
    reply::{End, Reply, Requested},
    request::{Body, Message, Request, Said, base64},
};

#[derive(Default)]
pub(super) struct Ollama {
    thinking: String,
}

impl Format for Ollama {
    fn body(&mut self, request: &Request<'_>) -> Value {
        let mut messages: Vec<_> =
            request.instructions.iter().map(|text| json!({"role": "system", "content": text})).collect();
        for message in &request.messages {
            match message {
                Message::User(body) => messages.push(message_of("user", body)),
                Message::Assistant(said) => messages.push(assistant(said)),
                Message::Results(results) => messages.extend(results.iter().map(|result| {
                    let mut message = message_of("tool", &result.body);
                    message["tool_name"] = result.name.as_str().into();
                    message
                })),
            }
        }
        let provider = request.provider;
        let think = provider
            .reasoning_effort
            .as_deref()
            .map(|effort| if effort == "none" { json!(false) } else { json!(effort) });
        let options = json!({"num_ctx": provider.context_length(), "temperature": request.temperature, "num_predict": request.max_tokens});
        present(json!({
            "model": request.model,
            "stream": true,
            // By default it makes room by silently dropping the oldest messages, and then the oldest tokens.
            "truncate": false,
            "shift": false,
            "think": think,
            "format": request.response_schema,
            "options": present(options),
            "tools": chat::tools(request),
            "messages": messages,
        }))
    }

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read {
        let message = &event["message"];
        reply.say(text(&message["content"]));
        reply.count(text(&message["thinking"]));
        self.thinking.push_str(text(&message["thinking"]));
        for call in items(&message["tool_calls"]) {
            let (id, name) = (text(&call["id"]).into(), text(&call["function"]["name"]).into());
            let arguments = arguments(&call["function"]["arguments"]);
            reply.count(&arguments);
            reply.calls.push(Requested { id, name, arguments, thoughts: Vec::new() });
        }
        if event["done"] != true {
            return MORE;
        }
        reply.usage =
            Some(Usage { input: count(&event["prompt_eval_count"]), output: count(&event["eval_count"]), cached: 0 });
        let reason = text(&event["done_reason"]);
        reply.ends(if reason == "length" { End::Limit } else { End::Whole }, reason);
        DONE
    }

    fn finish(&mut self, reply: &mut Reply<'_>) {
        reply.thoughts.extend((!self.thinking.is_empty()).then(|| std::mem::take(&mut self.thinking).into()));
    }
}

fn message_of(role: &str, body: &Body<'_>) -> Value {
    present(json!({"role": role, "content": body.text, "images": body.media.iter().map(base64).collect::<Value>()}))
}

fn assistant(said: &Said<'_>) -> Value {
    let calls = said.calls.iter().map(|call| json!({"function": {"name": call.name, "arguments": call.arguments}}));
    present(
        json!({"role": "assistant", "content": said.text, "thinking": said.thoughts.first(), "tool_calls": calls.collect::<Value>()}),
    )
}
