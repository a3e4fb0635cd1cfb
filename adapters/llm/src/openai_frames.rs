//! Tool calls and refusals, read from the frames of an OpenAI-style stream.
//!
//! `genai` joins a call's pieces by their index alone. Compatible servers give parallel calls the same index or none,
//! so it would merge or lose them.

use sandgate_core::{Object, ToolRequest};
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Frames {
    calls: Vec<Call>,
    pub(crate) refusal: String,
    pub(crate) has_reasoning_content: bool,
    pub(crate) finish_reason: Option<String>,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

impl Frames {
    pub(crate) fn read(&mut self, frame: &Value) {
        let choice = &frame["choices"][0];
        self.refusal.push_str(choice["delta"]["refusal"].as_str().unwrap_or_default());
        self.has_reasoning_content |= choice["delta"]["reasoning_content"].is_string();
        self.finish_reason = choice["finish_reason"].as_str().map(Into::into).or(self.finish_reason.take());
        choice["delta"]["tool_calls"].as_array().into_iter().flatten().for_each(|piece| self.add(piece));
    }

    fn add(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), piece["id"].as_str().unwrap_or_default());
        let name = piece["function"]["name"].as_str().unwrap_or_default();
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        let same_index = |call: &Call| index.is_none() || call.index == index;
        let latest = match id {
            "" => self.calls.iter().rposition(same_index),
            id => self.calls.iter().rposition(|call| same_index(call) && call.id == id),
        };
        // Only a name starts a call, and some servers repeat the name with every piece.
        let continues = |place: &usize| {
            let call = &self.calls[*place];
            name.is_empty() || (name == call.name && serde_json::from_str::<Object>(&call.arguments).is_err())
        };
        let latest = latest.or_else(|| self.calls.iter().rposition(same_index).filter(|_| name.is_empty()));
        match latest.filter(continues) {
            Some(place) => self.calls[place].arguments.push_str(&arguments),
            None if name.is_empty() && id.is_empty() => {}
            None => self.calls.push(Call { index, id: id.into(), name: name.into(), arguments }),
        }
    }

    pub(crate) fn tool_requests(&mut self) -> Vec<ToolRequest> {
        let cut = self.finish_reason.as_deref() == Some("length");
        let request = |Call { id, name, arguments, .. }| {
            // With the token limit reached, even no arguments at all may be arguments that were cut off.
            let raw = if cut && arguments.is_empty() { "{".into() } else { arguments };
            ToolRequest { id, name, arguments: serde_json::from_str(&raw).unwrap_or(raw.into()), extra: Object::new() }
        };
        self.calls.drain(..).map(request).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn calls(pieces: &[(Value, &str, &str, &str)]) -> Vec<(String, Value)> {
        let mut frames = Frames::default();
        for (index, id, name, arguments) in pieces {
            frames.add(&json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}));
        }
        frames.tool_requests().into_iter().map(|request| (request.name, request.arguments)).collect()
    }

    #[test]
    fn parallel_calls_stay_apart_however_they_are_numbered() {
        let expected = vec![("f".to_owned(), json!({"a": 1})), ("f".to_owned(), json!({"a": 2}))];
        let (zero, one) = (json!(0), json!(1));
        let interleaved = [
            (zero.clone(), "x", "f", r#"{"a""#),
            (one.clone(), "y", "f", r#"{"a""#),
            (zero, "", "", ":1}"),
            (one, "", "", ":2}"),
        ];
        assert_eq!(calls(&interleaved), expected);
        for index in [json!(0), Value::Null, json!(4_000_000_000_u64)] {
            for [first, second] in [["x", "y"], ["", ""], ["x", "x"]] {
                let pieces = [(first, "f", r#"{"a""#), ("", "", ":1}"), (second, "f", r#"{"a""#), (second, "f", ":2}")];
                assert_eq!(calls(&pieces.map(|(id, name, text)| (index.clone(), id, name, text))), expected);
            }
        }
    }
}
