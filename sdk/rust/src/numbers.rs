//! Integers of over 64 bits, which `serde_json` rounds unless it is asked for one of 128.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// The digits of the smallest such integer.
const DIGITS: usize = 19;

/// The argument with an integer that reading the JSON as a `T` has rounded, if there is one.
pub(crate) fn rounded_argument<T: DeserializeOwned>(json: &str) -> Option<String> {
    if cfg!(feature = "exact-numbers") || json.split(|c: char| !c.is_ascii_digit()).all(|run| run.len() < DIGITS) {
        return None;
    }
    let arguments: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let is_rounded = |argument: &RawValue| {
        let Some(integer) = large_integer(argument) else { return false };
        // A field that would take it with a fraction too holds it as a float.
        let end = integer.as_ptr().addr() - json.as_ptr().addr() + integer.len();
        serde_json::from_str::<T>(&format!("{}.0{}", &json[..end], &json[end..])).is_ok()
    };
    arguments.into_iter().find(|(_, argument)| is_rounded(argument)).map(|(name, _)| name)
}

fn large_integer(value: &RawValue) -> Option<&str> {
    let text = value.get();
    match text.as_bytes().first()? {
        b'[' => serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().find_map(large_integer),
        b'{' => serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok()?.into_values().find_map(large_integer),
        _ => {
            let is_integer = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
            (is_integer && text.parse::<i64>().is_err() && text.parse::<u64>().is_err()).then_some(text)
        }
    }
}
