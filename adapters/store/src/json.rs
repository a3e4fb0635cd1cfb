//! The stored form of the core's types.

use sandgate_core::{FailureKind, Result, Step};
use serde::{Serialize, de::DeserializeOwned};

/// What `serde_json` reads back.
const MAX_DEPTH: usize = 127;

/// Refuses a value that could be written but never read again.
pub(crate) fn encode(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string(value).map_err(|error| FailureKind::Invalid.because(error))?;
    if depth(&text) > MAX_DEPTH {
        return Err(FailureKind::OverLimit.because("the JSON nests too deep to be stored; keep it within 120 levels"));
    }
    Ok(text)
}

/// A step is stored even if it nests too deep to be replayed, since most tasks never are.
pub(crate) fn encode_step(step: &Step) -> Result<String> {
    let Some(Err(failure)) = &step.outcome else {
        return serde_json::to_string(step).map_err(|error| FailureKind::Invalid.because(error));
    };
    encode(step).or_else(|_| encode(&Step { outcome: Some(Err(failure.kind.because(failure))), ..step.clone() }))
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| FailureKind::Failed.because(format!("a stored record is damaged: {error}")))
}

fn depth(json: &str) -> usize {
    let (mut bytes, mut quoted, mut level, mut deepest) = (json.bytes(), false, 0, 0);
    while let Some(byte) = bytes.next() {
        match (byte, quoted) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => quoted = !quoted,
            (b'[' | b'{', false) => level += 1,
            (b']' | b'}', false) => level -= 1,
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn whatever_is_encoded_can_be_decoded() {
        let nested = |levels| (0..levels).fold(json!("\\\"[[["), |inner, _| json!([inner]));
        assert_eq!(decode::<Value>(&encode(&nested(MAX_DEPTH)).unwrap()), Ok(nested(MAX_DEPTH)));
        assert_eq!(encode(&nested(MAX_DEPTH + 1)).unwrap_err().kind, FailureKind::OverLimit);
    }
}
