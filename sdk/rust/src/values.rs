//! Making and reading the WIT's values.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Changes, Content, Failure, FailureKind, Part, Reply, Result, TaskState, Tool, ToolCall, Verdict, export};

impl Content {
    /// One text part.
    pub fn text(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Text(text.into())], metadata: None }
    }

    /// One data part.
    pub fn data(value: Value) -> Self {
        Self { parts: vec![Part::Data(value.to_string())], metadata: None }
    }

    /// The text and data parts, a line apart.
    pub fn to_text(&self) -> String {
        let readable = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) | Part::Data(text) => Some(text.as_str()),
            Part::File(_) | Part::Other(_) => None,
        });
        readable.collect::<Vec<_>>().join("\n")
    }

    /// The first data part, or else the text, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let data =
            self.parts.iter().find_map(|part| if let Part::Data(json) = part { Some(json.clone()) } else { None });
        Ok(serde_json::from_str(&data.unwrap_or_else(|| self.to_text()))?)
    }
}

impl Tool {
    /// A tool with no further fields.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), input_schema: input_schema.to_string(), extra: None }
    }

    /// Whether it has the read-only hint.
    pub fn is_read_only(&self) -> bool {
        self.extra_fields()["annotations"]["readOnlyHint"] == true
    }

    /// Sets one of MCP's hints, such as `readOnlyHint`.
    #[must_use]
    pub fn with_hint(self, hint: &str) -> Self {
        self.with_extra(|extra| extra["annotations"][hint] = true.into())
    }

    /// For a translator: lets the agent's answer stream to the caller as it comes, past `result_for`.
    #[must_use]
    pub fn streaming(self) -> Self {
        self.with_extra(|extra| extra["stream"] = true.into())
    }

    fn with_extra(self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut extra = self.extra_fields();
        edit(&mut extra);
        Self { extra: Some(extra.to_string()), ..self }
    }

    fn extra_fields(&self) -> Value {
        self.extra.as_deref().and_then(|extra| serde_json::from_str(extra).ok()).unwrap_or_else(|| json!({}))
    }
}

impl ToolCall {
    /// A call by the default protocol.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self { name: name.into(), arguments: arguments.to_string(), protocol: None, extra: None }
    }

    /// Its arguments.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        export::parse_arguments(&self.arguments)
    }
}

impl Reply {
    /// The answer of a completed task. Any other state is a failure.
    pub fn into_result(self) -> Result<Content> {
        match self.state {
            TaskState::Completed => Ok(self.content),
            TaskState::InputRequired | TaskState::AuthRequired => {
                Err(FailureKind::InputRequired.because(self.content.to_text()))
            }
            _ => {
                Err(FailureKind::Failed
                    .because(format!("the agent did not complete the task: {}", self.content.to_text())))
            }
        }
    }
}

impl Verdict {
    /// Lets the call go on as it is.
    pub fn allow() -> Self {
        Self::Proceed(Changes::default())
    }
}

#[allow(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Changes {
    fn default() -> Self {
        Self { arguments: None, protocol: None, confirm: None, extra: None }
    }
}

impl FailureKind {
    /// A failure of this kind. Write a sentence that a person or a model can act on.
    pub fn because(self, message: impl Display) -> Failure {
        Failure { kind: self, message: message.to_string(), extra: None }
    }
}

macro_rules! failure_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                FailureKind::Failed.because(error)
            }
        }
    )*};
}

failure_from!(
    &str,
    String,
    Box<dyn std::error::Error>,
    serde_json::Error,
    std::io::Error,
    std::num::ParseFloatError,
    std::num::ParseIntError,
    std::string::FromUtf8Error
);
