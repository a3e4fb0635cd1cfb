//! A description's file, from JSON or YAML.

use std::fmt;

use encoding_rs::UTF_8;
use sandgate_core::{Object, abridge};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

/// The error says what is wrong with the file, and quotes nothing of it.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value, String> {
    let (text, ..) = UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| {
        let mut options = serde_saphyr::Options::default();
        // As in YAML 1.2, which OpenAPI asks for: `no` and `on` are text.
        options.strict_booleans = true;
        options.with_snippet = false;
        options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
        if let Some(budget) = &mut options.budget {
            (budget.max_events, budget.max_nodes) =
                (budget.max_events.max(text.len()), budget.max_nodes.max(text.len()));
            (budget.max_depth, budget.enforce_alias_anchor_ratio) = (120, false);
        }
        let yaml = serde_saphyr::from_str_with_options(text, options);
        yaml.map(|Yaml(value)| value)
            .map_err(|error| format!("is neither JSON nor YAML: {}", abridge(&error.to_string(), 200)))
    })
}

/// A value that may have a number of any size, and a number as a key.
struct Yaml(Value);

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Number::from_i128(number).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(Number::from_u128(number).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).map(|item| item.map(|Yaml(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Object::new();
        while let Some((Yaml(key), Yaml(value))) = map.next_entry()? {
            fields.insert(key.as_str().map_or_else(|| key.to_string(), Into::into), value);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_has_numbers_of_any_size_and_keys_of_any_kind() {
        let read = parse(b"least: -9223372036854776000\n200: no\n").unwrap();
        assert_eq!((read["least"].as_f64(), &read["200"]), (Some(-9.223372036854776e18), &"no".into()));
    }
}
