//! Values that can be written in more than one way.

use std::{borrow::Cow, fmt, marker::PhantomData, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Error, IntoDeserializer},
};
use serde_json::Value;

/// A duration: text such as `"60s"`, or a number of seconds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Span(pub(crate) Duration);

/// A size: text such as `"128MiB"`, or a number of bytes.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Size(pub(crate) usize);

impl Span {
    pub(crate) const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        let written = Value::deserialize(deserializer)?;
        let seconds = written.as_f64().or_else(|| written.as_str()?.trim().parse().ok());
        let duration = match seconds {
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            None => written.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok()),
        };
        let wrong = || {
            D::Error::custom(format!(
                "{written} is no duration from 1 ms to 10 years; write it like \"30s\", \"5m\" or \"7d\""
            ))
        };
        duration.filter(|duration| (Duration::from_millis(1)..=LONGEST).contains(duration)).map(Self).ok_or_else(wrong)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const DAY: u64 = 24 * 3600;
        match self.0.as_secs() / DAY {
            // humantime's months have 30.44 days, which makes a riddle of 90.
            days @ 31.. if self.0 == Duration::from_secs(days * DAY) => {
                serializer.collect_str(&format_args!("{days}d"))
            }
            _ => serializer.collect_str(&humantime::format_duration(self.0)),
        }
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(deserializer)?;
        let bytes = written.as_u64().or_else(|| Some(written.as_str()?.trim().parse::<bytesize::ByteSize>().ok()?.0));
        let wrong = || D::Error::custom(format!("{written} is no size from 1 byte to 4 GiB; write it like \"128MiB\""));
        bytes
            .filter(|bytes| (1..=4 << 30).contains(bytes))
            .and_then(|bytes| bytes.try_into().ok())
            .map(Self)
            .ok_or_else(wrong)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "number"],
            "description": "Such as \"60s\" or \"7d\", or a number of seconds.",
        })
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"], "description": "Such as \"128MiB\", or a number of bytes."})
    }
}

/// One value, or a table that says more. Unlike an untagged enum, it keeps the table's own errors.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(crate) enum Short<S, T> {
    Value(S),
    Table(T),
}

impl<S: Default, T> Default for Short<S, T> {
    fn default() -> Self {
        Self::Value(S::default())
    }
}

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for Short<S, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<S, T>(PhantomData<(S, T)>);

        impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> de::Visitor<'de> for Visitor<S, T> {
            type Value = Short<S, T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value or a table")
            }

            fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
                S::deserialize(value.into_deserializer()).map(Short::Value)
            }

            fn visit_str<E: Error>(self, value: &str) -> Result<Self::Value, E> {
                S::deserialize(value.into_deserializer()).map(Short::Value)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(table)).map(Short::Table)
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

/// One text, or a list of them.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a text, or a list of texts")]
#[schemars(inline)]
pub(crate) enum Texts {
    One(String),
    Several(Vec<String>),
}

impl Default for Texts {
    fn default() -> Self {
        Self::One(String::new())
    }
}

impl Texts {
    /// Those that are not blank, trimmed. So a variable that is not set can stand for one that is gone.
    pub(crate) fn given(&self) -> Vec<&str> {
        let all = match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        };
        all.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect()
    }
}
