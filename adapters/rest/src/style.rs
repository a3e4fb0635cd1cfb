//! OpenAPI's `style` and `explode`: how a value is spelt in a URL, a header or a form.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandgate_core::{FailureKind, Result};
use serde_json::Value;

use crate::operation::Place;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// With `allowReserved`, all that cannot end a value or the query, or change its meaning, stays as it is.
const STILL_RESERVED: &AsciiSet = &RESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');

#[derive(Clone, Copy)]
pub(crate) struct Style {
    shape: Shape,
    explodes: bool,
    escapes: Option<&'static AsciiSet>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Items with this between them. OpenAPI's `simple` and `form` have a comma.
    Delimited(char),
    Label,
    Matrix,
    Deep,
}

impl Style {
    pub(crate) fn of(spec: &Value, place: Place) -> Result<Self, String> {
        let is_in_pairs = matches!(place, Place::Query | Place::Cookie);
        let written = spec["style"].as_str().unwrap_or(if is_in_pairs { "form" } else { "simple" });
        let shape = match (written, place) {
            ("form" | "simple" | "cookie", _) => Shape::Delimited(','),
            ("spaceDelimited", _) => Shape::Delimited(' '),
            ("pipeDelimited", _) => Shape::Delimited('|'),
            ("tabDelimited", _) => Shape::Delimited('\t'),
            ("label", Place::Path) => Shape::Label,
            ("matrix", Place::Path) => Shape::Matrix,
            ("deepObject", Place::Query) => Shape::Deep,
            _ => return Err(format!("no request can have a parameter in the style {written:?} there")),
        };
        let escapes = match place {
            Place::Header => None,
            Place::Query if spec["allowReserved"] == true => Some(STILL_RESERVED),
            _ => Some(RESERVED),
        };
        Ok(Self { shape, explodes: spec["explode"].as_bool().unwrap_or(is_in_pairs && written == "form"), escapes })
    }

    /// The `name=value` pairs of a query, a cookie or a form, escaped.
    pub(crate) fn pairs(self, name: &str, value: &Value) -> Result<Vec<String>> {
        let pair = |name: &str, value: &Value| format!("{}={}", escape(name), self.escaped(value));
        Ok(match value {
            _ if self.shape == Shape::Deep => {
                let mut leaves = Vec::new();
                flatten(name.into(), value, &mut leaves);
                leaves.iter().map(|(name, leaf)| pair(name, leaf)).collect()
            }
            Value::Array(items) if self.explodes => {
                items.iter().filter(|item| !item.is_null()).map(|item| pair(name, item)).collect()
            }
            Value::Object(fields) if self.explodes => {
                fields.iter().filter(|(_, field)| !field.is_null()).map(|(key, field)| pair(key, field)).collect()
            }
            _ => vec![format!("{}={}", escape(name), Self { explodes: false, ..self }.single(name, value)?)],
        })
    }

    /// The value as one text: a piece of a path, or a header.
    pub(crate) fn single(self, name: &str, value: &Value) -> Result<String> {
        let field = |(key, field): (&String, &Value)| [self.escaped(&key.as_str().into()), self.escaped(field)];
        let items: Vec<_> = match value {
            Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(|item| self.escaped(item)).collect(),
            Value::Object(fields) if self.explodes => fields.iter().map(|one| field(one).join("=")).collect(),
            Value::Object(fields) => fields.iter().flat_map(field).collect(),
            scalar => vec![self.escaped(scalar)],
        };
        let named = |item: &str| {
            if item.is_empty() { format!(";{}", escape(name)) } else { format!(";{}={item}", escape(name)) }
        };
        Ok(match (self.shape, self.explodes) {
            (Shape::Label, true) => format!(".{}", items.join(".")),
            (Shape::Label, false) => format!(".{}", items.join(",")),
            (Shape::Matrix, true) if value.is_object() => items.iter().map(|item| format!(";{item}")).collect(),
            (Shape::Matrix, true) => items.iter().map(|item| named(item)).collect(),
            (Shape::Matrix, false) => named(&items.join(",")),
            (Shape::Delimited(between), _) => {
                let written = if between == ',' { ",".into() } else { self.escaped(&between.to_string().into()) };
                if (value.is_array() || value.is_object()) && items.iter().any(|item| item.contains(&written)) {
                    return Err(FailureKind::Invalid.because(format!(
                        "the items of `{name}` are sent with {between:?} between them, so none may hold that"
                    )));
                }
                items.join(&written)
            }
            (Shape::Deep, _) => items.join(","),
        })
    }

    fn escaped(self, value: &Value) -> String {
        self.escapes.map_or_else(|| text(value), |set| utf8_percent_encode(&text(value), set).to_string())
    }
}

static NOTHING: Value = Value::String(String::new());

/// Each scalar, under a name such as `lines[0][sku]`. OpenAPI defines one level, and APIs go on in this way.
fn flatten<'a>(name: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Null => {}
        // This is how such an API is told to clear a list.
        Value::Array(items) if items.is_empty() => leaves.push((name, &NOTHING)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(place, item)| flatten(format!("{name}[{place}]"), item, leaves))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| flatten(format!("{name}[{key}]"), field, leaves))
        }
        scalar => leaves.push((name, scalar)),
    }
}

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Text as it is, and anything else as JSON. A whole number has no fraction, which a server's integer would refuse.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.as_str().strip_suffix(".0").unwrap_or(number.as_str()).into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_style_spells_a_scalar_a_list_and_an_object() {
        for (place, style, explode, expected) in [
            (Place::Path, "simple", false, ["a%2Fb", "1,2", "x,1,y,2"]),
            (Place::Path, "simple", true, ["a%2Fb", "1,2", "x=1,y=2"]),
            (Place::Path, "label", false, [".a%2Fb", ".1,2", ".x,1,y,2"]),
            (Place::Path, "label", true, [".a%2Fb", ".1.2", ".x=1.y=2"]),
            (Place::Path, "matrix", false, [";p=a%2Fb", ";p=1,2", ";p=x,1,y,2"]),
            (Place::Path, "matrix", true, [";p=a%2Fb", ";p=1;p=2", ";x=1;y=2"]),
            (Place::Header, "simple", true, ["a/b", "1,2", "x=1,y=2"]),
            (Place::Query, "form", false, ["p=a%2Fb", "p=1,2", "p=x,1,y,2"]),
            (Place::Query, "form", true, ["p=a%2Fb", "p=1&p=2", "x=1&y=2"]),
            (Place::Query, "pipeDelimited", false, ["p=a%2Fb", "p=1%7C2", "p=x%7C1%7Cy%7C2"]),
            (Place::Query, "deepObject", true, ["p=a%2Fb", "p%5B0%5D=1&p%5B1%5D=2", "p%5Bx%5D=1&p%5By%5D=2"]),
        ] {
            let style = Style::of(&json!({"style": style, "explode": explode}), place).unwrap();
            let spell = |value| {
                if place == Place::Query {
                    style.pairs("p", &value).unwrap().join("&")
                } else {
                    style.single("p", &value).unwrap()
                }
            };
            assert_eq!([json!("a/b"), json!([1, 2]), json!({"x": 1, "y": 2})].map(spell), expected);
        }
    }
}
