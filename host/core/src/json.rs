//! Building JSON without copying it.

/// A JSON object. It moves each value in, where `json!` would copy it, and all that it holds.
#[macro_export]
macro_rules! object {
    ($($key:tt: $value:expr),+ $(,)?) => {
        serde_json::Value::from_iter([$(($key, serde_json::Value::from($value))),+])
    };
}
