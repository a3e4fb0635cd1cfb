//! Values as Python writes them, which is what sellers have learnt to read.

use sandgate_sdk::{Value, serde_json::Number};

pub fn str(value: &Value) -> String {
    value.as_str().map_or_else(|| repr(value), Into::into)
}

fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(value) => number(value),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(repr).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let pairs: Vec<_> = fields.iter().map(|(key, value)| format!("{}: {}", quoted(key), repr(value))).collect();
            format!("{{{}}}", pairs.join(", "))
        }
    }
}

pub fn number(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    // Rust and Python switch to an exponent at the same sizes, but Python gives it a sign and two digits.
    let text = format!("{float:?}");
    let digits =
        |text: &str| text.split(['e', 'E']).next().map(|start| start.replace(['-', '.'], "").trim_matches('0').len());
    if digits(number.as_str()) > digits(&text) {
        return number.to_string();
    }
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = text.chars().map(|c| match c {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        _ if c == quote || c == '\\' => format!("\\{c}"),
        _ if c.is_control() || c == '\u{a0}' => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}

/// Groups the digits before the point in threes.
pub fn with_commas(number: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    let end = number.find(['.', 'e']).unwrap_or(number.len());
    let mut grouped = number.to_owned();
    for place in (start + 1..end).rev().skip(2).step_by(3) {
        grouped.insert(place, ',');
    }
    grouped
}
