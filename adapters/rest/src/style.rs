//! How lists and objects are spelt in a URL, a header or a form.

use serde_json::Value;

/// OpenAPI's `style` and `explode`, for a query parameter or a form's field.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// What stands between the items of one pair. With none, each item is a pair of its own.
    delimiter: Option<&'static str>,
    /// Whether an object's fields are named `name[key]`.
    is_deep: bool,
}

impl Style {
    /// What holds where the description says nothing.
    pub(crate) const FORM: Self = Self { delimiter: None, is_deep: false };

    pub(crate) fn of(spec: &Value) -> Self {
        let style = spec["style"].as_str().unwrap_or("form");
        let explodes = spec["explode"].as_bool().unwrap_or(style == "form");
        let delimiter = match style {
            "spaceDelimited" => " ",
            "pipeDelimited" => "|",
            _ => ",",
        };
        Self { delimiter: (!explodes).then_some(delimiter), is_deep: style == "deepObject" }
    }

    pub(crate) fn pairs(self, name: &str, value: &Value) -> Vec<(String, String)> {
        match (value, self.delimiter) {
            (Value::Object(fields), _) if self.is_deep => {
                fields.iter().map(|(key, field)| (format!("{name}[{key}]"), text(field))).collect()
            }
            (Value::Object(fields), None) => fields.iter().map(|(key, field)| (key.clone(), text(field))).collect(),
            (_, None) => items(value).into_iter().map(|item| (name.into(), item)).collect(),
            (_, Some(delimiter)) => vec![(name.into(), items(value).join(delimiter))],
        }
    }
}

pub(crate) fn items(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| [key.clone(), text(field)]).collect(),
        scalar => vec![text(scalar)],
    }
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
