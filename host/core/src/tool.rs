//! Tools, and calls to them.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Content, Failure, FailureKind, Object, Result};

/// `source__tool`: what grants and policies match. No rename, prefix or rewrite changes it.
///
/// Either half may hold `__`, so an id is looked up and never split.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolId(Arc<str>);

impl ToolId {
    /// The id of a source's tool.
    pub fn new(source: &str, tool: &str) -> Self {
        Self(format!("{source}__{tool}").into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for ToolId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl Borrow<str> for ToolId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ToolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The first of the names that is `bare` after a source's prefix, which is easy to forget.
pub fn with_prefix<'a>(bare: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    names.into_iter().find(|name| name.strip_suffix(bare).is_some_and(|prefix| prefix.ends_with("__")))
}

/// Something that can be called by name with JSON arguments. It serializes as MCP's tool does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The name that it is shown and called by.
    pub name: String,
    /// Read by the model when it chooses a tool.
    #[serde(default)]
    pub description: String,
    /// JSON Schema of the arguments.
    pub input_schema: Value,
    /// Further MCP fields: `title`, `outputSchema`, `annotations`.
    #[serde(flatten)]
    pub extra: Object,
}

impl Tool {
    /// The key in `extra` for where an adapter sends its calls. A change of that is noticed, and no peer sees it.
    pub const ROUTE: &str = "sandgate.route";

    /// A tool with no further fields.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), input_schema, extra: Object::new() }
    }

    /// Sets one of MCP's annotations, such as `readOnlyHint`.
    pub fn set_hint(&mut self, hint: &str, value: bool) {
        match self.extra.get_mut("annotations") {
            Some(Value::Object(hints)) => hints.insert(hint.into(), value.into()),
            _ => self.extra.insert("annotations".into(), json!({ hint: value })),
        };
    }

    /// Whether calling it twice does no more than calling it once.
    pub fn is_repeatable(&self) -> bool {
        self.has_hint("readOnlyHint") || self.has_hint("idempotentHint")
    }

    /// Whether it says `true` for one of MCP's annotations.
    pub fn has_hint(&self, hint: &str) -> bool {
        self.extra.get("annotations").is_some_and(|hints| hints[hint] == true)
    }

    /// The arguments that a message stands for: its data part, or its text where that is a JSON object or the tool
    /// takes one string. Its files fill the arguments that are files.
    pub fn arguments_from(&self, content: &Content) -> Result<Value> {
        let mut arguments = self.written_arguments(content)?;
        crate::attachment::attach(&mut arguments, &self.input_schema, content);
        Ok(arguments)
    }

    fn written_arguments(&self, content: &Content) -> Result<Value> {
        if let Some(data) = content.first_data() {
            return Ok(data.clone());
        }
        let text = content.only_text();
        let properties = self.input_schema["properties"].as_object();
        let takes = |name: &String| properties.is_some_and(|all| all.contains_key(name));
        match (serde_json::from_str::<Object>(&text), self.only_string_argument()) {
            (Ok(object), None) => Ok(object.into()),
            (Ok(object), Some(_)) if object.keys().all(takes) => Ok(object.into()),
            (_, Some(name)) if !text.trim().is_empty() => Ok(json!({ name: text })),
            _ if text.trim().is_empty() || properties.is_none_or(Object::is_empty) => Ok(json!({})),
            _ => {
                let names: Vec<_> = properties.into_iter().flat_map(Object::keys).map(String::as_str).collect();
                Err(FailureKind::Invalid.because(format!(
                    "{} takes its arguments ({}) as a JSON object, in a data part or as the text",
                    self.name,
                    names.join(", ")
                )))
            }
        }
    }

    /// The argument that plain text can fill: the only required one, or else the only one.
    fn only_string_argument(&self) -> Option<&str> {
        let properties = self.input_schema["properties"].as_object()?;
        let name = match self.input_schema["required"].as_array().map(Vec::as_slice) {
            Some([name]) => name.as_str()?,
            None | Some([]) if properties.len() == 1 => properties.keys().next()?,
            _ => return None,
        };
        let takes_text = match &properties.get(name)?["type"] {
            Value::Array(kinds) => kinds.contains(&"string".into()),
            kind => kind.is_null() || kind == "string",
        };
        takes_text.then_some(name)
    }
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The tool's name, as it is shown.
    pub name: String,
    /// A JSON object.
    pub arguments: Value,
    /// For an upstream that speaks several; none means its default.
    pub protocol: Option<Protocol>,
    /// What the fields above do not name.
    pub extra: Object,
    /// The client that makes it, if an upstream may speak to that one. No guest sees or writes this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<Box<CallingClient>>,
}

/// What an upstream needs to know of a client, to ask it things and send it logs. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallingClient {
    /// What it says that it can do, in its adapter's own form.
    pub capabilities: Value,
    /// Whether it can be asked only by a result.
    pub stateless: bool,
    /// The least grave log messages that it wants.
    pub log_level: Option<Value>,
    /// Its responses to the upstream's last round.
    pub responses: Option<Object>,
    /// The upstream's state after that round, which it brings back.
    pub state: Option<String>,
}

impl ToolCall {
    /// A call by the default protocol.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self { name: name.into(), arguments, protocol: None, extra: Object::new(), client: None }
    }
}

/// A way to reach an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// The Model Context Protocol.
    Mcp,
    /// HTTP, as an OpenAPI description has it.
    Rest,
    /// The Agent2Agent protocol, through a translator.
    A2a,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mcp => "mcp",
            Self::Rest => "rest",
            Self::A2a => "a2a",
        })
    }
}

impl FromStr for Protocol {
    type Err = Failure;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Mcp, Self::Rest, Self::A2a]
            .into_iter()
            .find(|protocol| protocol.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| FailureKind::Invalid.because(format!("there is no protocol {name:?}; use mcp, a2a or rest")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(schema: Value, text: &str) -> Result<Value> {
        Tool::new("t", "", schema).arguments_from(&Content::text(text))
    }

    #[test]
    fn text_fills_the_one_required_string() {
        let schema = json!({"properties": {"url": {"type": "string"}, "start": {}}, "required": ["url"]});
        assert_eq!(arguments(schema.clone(), "x"), Ok(json!({"url": "x"})));
        assert_eq!(arguments(schema.clone(), r#"{"url": "x", "start": 1}"#), Ok(json!({"url": "x", "start": 1})));
        assert_eq!(arguments(schema, r#"{"other": 1}"#), Ok(json!({"url": r#"{"other": 1}"#})));
    }

    #[test]
    fn text_for_several_arguments_is_refused_with_their_names() {
        let failure = arguments(json!({"properties": {"a": {}, "b": {}}}), "hello").unwrap_err();
        assert!(failure.message.contains("(a, b)"), "{failure}");
    }
}
