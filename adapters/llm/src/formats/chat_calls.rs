//! Tool calls, joined from their pieces in a stream of Chat Completions.
//!
//! A piece's index is not enough to go by: compatible servers give parallel calls the same one, or none.

use sandgate_core::Object;
use serde_json::Value;

use super::{arguments, text};
use crate::reply::Requested;

/// Each call, with its index.
#[derive(Default)]
pub(super) struct Calls(Vec<(Option<u64>, Requested)>);

impl Calls {
    pub(super) fn add(&mut self, piece: &Value) {
        let (index, id, name) = (piece["index"].as_u64(), text(&piece["id"]), text(&piece["function"]["name"]));
        let arguments = arguments(&piece["function"]["arguments"]);
        let same_index = |(own, _): &(Option<u64>, Requested)| index.is_none() || *own == index;
        let latest = match id {
            "" => self.0.iter().rposition(same_index),
            id => self.0.iter().rposition(|call| same_index(call) && call.1.id == id),
        };
        // Only a name starts a call, and some servers repeat the name with every piece.
        let continues = |place: &usize| {
            let (_, call) = &self.0[*place];
            let may_be_whole = call.arguments.trim_end().ends_with('}');
            let is_whole = || may_be_whole && serde_json::from_str::<Object>(&call.arguments).is_ok();
            name.is_empty() || (name == call.name && !is_whole())
        };
        let latest = latest.or_else(|| self.0.iter().rposition(same_index).filter(|_| name.is_empty()));
        // Gemini's signature of the call.
        let thoughts = Vec::from_iter(piece.get("extra_content").filter(|extra| extra.is_object()).cloned());
        match latest.filter(continues) {
            Some(place) => {
                let (_, call) = &mut self.0[place];
                call.arguments.push_str(&arguments);
                call.thoughts.extend(thoughts);
            }
            None if name.is_empty() && id.is_empty() => {}
            None => self.0.push((index, Requested { id: id.into(), name: name.into(), arguments, thoughts })),
        }
    }

    pub(super) fn into_requested(self) -> Vec<Requested> {
        self.0.into_iter().map(|(_, call)| call).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn calls(pieces: &[(Value, &str, &str, &str)]) -> Vec<(String, Value)> {
        let mut calls = Calls::default();
        for (index, id, name, arguments) in pieces {
            calls.add(&json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}));
        }
        calls.into_requested().into_iter().map(|call| (call.name, call.arguments.parse().unwrap())).collect()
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
