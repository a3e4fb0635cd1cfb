//! The wire formats: how each writes a request, and reads the stream that answers it.

mod anthropic;
mod chat;
mod chat_calls;
mod google;
mod ollama;
mod responses;

use std::ops::ControlFlow;

use sandgate_core::{FailureKind, Result};
use serde_json::Value;

use crate::{Api, refusal::Refusal, reply::Reply, request::Request};

/// Whether more of the stream is to be read.
type Read = Result<ControlFlow<()>, Refusal>;

const MORE: Read = Ok(ControlFlow::Continue(()));
const DONE: Read = Ok(ControlFlow::Break(()));

/// One request and its stream.
pub(crate) trait Format: Send {
    /// The conversation comes last, so that the bodies of two turns begin alike.
    fn body(&mut self, request: &Request<'_>) -> Value;

    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Read;

    /// Adds what was gathered from several events.
    fn finish(&mut self, reply: &mut Reply<'_>);

    fn read_frame(&mut self, frame: &str, reply: &mut Reply<'_>) -> Read {
        match frame {
            "" => return MORE,
            "[DONE]" => return self.done(reply),
            _ => {}
        }
        let event: Value = serde_json::from_str(frame).map_err(|error| {
            FailureKind::Failed
                .because(format!("its reply is not in the expected format: {error}; check the provider's `api`"))
        })?;
        match event.get("error").filter(|error| !error.is_null()) {
            Some(error) => Err(Refusal::in_stream(error)),
            None => self.read(&event, reply),
        }
    }

    /// Takes the `[DONE]` that closes some streams.
    fn done(&mut self, _reply: &mut Reply<'_>) -> Read {
        DONE
    }
}

pub(crate) fn of(api: Api) -> Box<dyn Format> {
    match api {
        Api::Ollama => Box::<ollama::Ollama>::default(),
        Api::OpenAi | Api::Mock => Box::<chat::ChatCompletions>::default(),
        Api::Responses => Box::<responses::Responses>::default(),
        Api::Anthropic => Box::<anthropic::Anthropic>::default(),
        Api::Google => Box::<google::Google>::default(),
    }
}

/// The object without its fields that are null or an empty list.
fn present(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, field| !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty()));
    }
    object
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A call's arguments, which some servers send as an object where text is due, and some the reverse.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        whole => whole.to_string(),
    }
}

/// Adds a piece to a text field of an object.
fn append(object: &mut Value, field: &str, piece: &str) {
    match &mut object[field] {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}
