//! Building and reading JSON, whose numbers stay as they were written.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

/// Reads a value as a `T`, by way of its text. Read directly, an integer of over 64 bits would fail in any type that is
/// flattened or untagged.
pub fn decode<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(value)?)
}

/// Where the first number is that passes the test, as a JSON Pointer.
pub fn find_number(value: &Value, test: &impl Fn(&Number) -> bool) -> Option<String> {
    match value {
        Value::Number(number) => test(number).then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(place, item)| find_number(item, test).map(|rest| format!("/{place}{rest}"))),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| find_number(field, test).map(|rest| format!("/{name}{rest}")))
        }
        _ => None,
    }
}

/// A JSON object. It moves each value in, where `json!` would copy it, and all that it holds.
#[macro_export]
macro_rules! object {
    ($($key:tt: $value:expr),+ $(,)?) => {
        serde_json::Value::from_iter([$(($key, serde_json::Value::from($value))),+])
    };
}
