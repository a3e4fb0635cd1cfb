//! Checking values against schemas that strangers wrote, in time and memory near the size of the value.

mod metered;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jsonschema::{Draft, ValidationError, Validator};
use sandgate_core::{abridge, find_number};
use serde_json::{Number, Value};

use self::metered::{BYTES_PER_STEP, Metered, MeteredJson, TooCostly};

/// Checking runs on the host, outside any guest's limits. It may look at a value this often, and this often more for
/// each value within it.
const STEPS: usize = 200_000;
const STEPS_PER_VALUE: usize = 100;

/// Numbers are compared exactly, which is slow for long ones.
const MAX_DIGITS: usize = 100;
const MAX_EXPONENT: u32 = 400;

/// A compiled JSON Schema.
#[derive(Clone)]
pub struct Schema(Arc<Validator<MeteredJson>>);

impl Schema {
    /// Fails with the reason. A `$ref` is never followed outside the schema.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let options = || jsonschema::options_for::<MeteredJson>().should_validate_formats(false);
        let build = || {
            options().build(schema).or_else(|error| {
                // Many schemas are written in an earlier draft, and do not say so.
                let mut earlier = [Draft::Draft7, Draft::Draft4].into_iter();
                earlier.find_map(|draft| options().with_draft(draft).build(schema).ok()).ok_or(error)
            })
        };
        match metered::within(usize::MAX, build) {
            Ok(Ok(validator)) => Ok(Self(Arc::new(validator))),
            Ok(Err(error)) => Err(format!("the schema is not valid: {}", abridge(&error.to_string(), 200))),
            Err(TooCostly { .. }) => Err("the schema nests too deep".into()),
        }
    }

    /// The first few ways in which the value misses the schema. One that cannot be checked misses it.
    pub fn fault_in(&self, value: &Value) -> Option<String> {
        if let Some(path) = find_number(value, &is_too_long) {
            let limit = format!("{MAX_DIGITS} digits, or of an exponent of {MAX_EXPONENT}");
            return Some(format!("{} is a number over the limit of {limit}", subject(&path)));
        }
        let steps = STEPS + STEPS_PER_VALUE * size(value);
        match metered::within(steps, || self.0.is_valid(Metered(value))) {
            Ok(true) => None,
            Ok(false) => Some(self.explain(value, steps)),
            Err(TooCostly { .. }) => {
                Some("checking against the schema takes too much work for a value of this size".into())
            }
        }
    }

    /// The first three errors; if they cost too much, the first; if that does too, only where it is.
    fn explain(&self, value: &Value, steps: usize) -> String {
        let first_few = || self.0.iter_errors(Metered(value)).take(3).map(sentence).collect::<Vec<_>>().join("; ");
        let first = || self.0.validate(Metered(value)).err().map(sentence).unwrap_or_default();
        let explained = metered::errors_within(steps, first_few).or_else(|_| metered::errors_within(steps, first));
        explained.unwrap_or_else(|TooCostly { first_fault }| {
            let path = first_fault.and_then(|fault| path_to(fault, value)).unwrap_or_default();
            format!("{} has none of the forms that the schema allows", subject(&path))
        })
    }
}

/// Masked, because the sentence goes to the log too.
fn sentence(error: ValidationError<'_>) -> String {
    abridge(&error.masked_with(subject(error.instance_path().as_str())).to_string(), 200)
}

fn subject(pointer: &str) -> String {
    pointer.strip_prefix('/').map_or("the value".into(), |path| format!("`{}`", abridge(path, 150)))
}

fn is_too_long(number: &Number) -> bool {
    let (digits, exponent) = number.as_str().split_once(['e', 'E']).unwrap_or((number.as_str(), "0"));
    let is_in_range = exponent.parse::<i32>().is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_EXPONENT);
    digits.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS || !is_in_range
}

/// The steps that it takes to read all of a value once.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() / BYTES_PER_STEP + size(field)).sum(),
        _ => 0,
    }
}

/// Where within `value` the one at this address is, as a JSON Pointer.
fn path_to(wanted: *const Value, value: &Value) -> Option<String> {
    let below = |name: &dyn std::fmt::Display, inner| path_to(wanted, inner).map(|rest| format!("/{name}{rest}"));
    match value {
        _ if std::ptr::eq(wanted, value) => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(place, item)| below(&place, item)),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| below(name, field)),
        _ => None,
    }
}
