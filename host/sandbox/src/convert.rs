//! Between the WIT's types and the core's. Going in cannot fail. Coming out can, since a guest's JSON is only text.

use sandgate_core::{
    AgentInfo, AgentReply, Content, Entry, Failure, FailureKind, File, FileSource, Object, Outcome, Part, Result,
    TaskState, Tool, ToolCall,
};
use serde::de::DeserializeOwned;

use crate::bindings::{policy, translator, types};

const MAX_SENTENCE: usize = 8 << 10;
const MAX_DETAILS: usize = 64 << 10;

/// A reason or a summary, however much the guest put in it.
pub(crate) fn sentence(text: String) -> String {
    if text.len() > MAX_SENTENCE { sandgate_core::abridge(&text, MAX_SENTENCE) } else { text }
}

/// The bytes of some parts, known before their JSON is parsed. No part is free, so that a limit bounds their number
/// too.
pub(crate) fn weight(parts: &[types::Part]) -> usize {
    let bytes = |part: &types::Part| match part {
        types::Part::Text(text) | types::Part::Data(text) | types::Part::Other(text) => text.len(),
        types::Part::File(types::File { name, media_type, source, extra }) => {
            let source = match source {
                types::FileSource::Bytes(bytes) => bytes.len(),
                types::FileSource::Url(url) => url.len(),
            };
            source + media_type.len() + name.iter().chain(extra).map(String::len).sum::<usize>()
        }
    };
    parts.iter().map(|part| 16 + bytes(part)).sum()
}

/// A guest's value, checked and made the core's.
pub(crate) trait Lift {
    type Core;

    fn lift(self) -> Result<Self::Core>;
}

pub(crate) fn json<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| FailureKind::Invalid.because(format!("its {what} is not valid: {error}")))
}

pub(crate) fn lift_extra(extra: Option<String>) -> Result<Object> {
    extra.map_or_else(|| Ok(Object::new()), |text| json("`extra` or `metadata`", &text))
}

pub(crate) fn lower_extra(extra: Object) -> Option<String> {
    (!extra.is_empty()).then(|| serde_json::Value::from(extra).to_string())
}

pub(crate) fn lower_outcome(outcome: Outcome) -> Result<types::Content, types::Failure> {
    outcome.map(Into::into).map_err(Into::into)
}

/// Both ways between two enums whose cases have the same names.
macro_rules! same_cases {
    ($core:ty, $wit:ty, $($case:ident)*) => {
        impl From<$core> for $wit {
            fn from(value: $core) -> Self {
                match value { $(<$core>::$case => Self::$case,)* }
            }
        }

        impl From<$wit> for $core {
            fn from(value: $wit) -> Self {
                match value { $(<$wit>::$case => Self::$case,)* }
            }
        }
    };
}

same_cases!(
    FailureKind,
    types::FailureKind,
    Invalid Denied NotFound Unavailable Timeout OverLimit Canceled InputRequired OutcomeUnknown Failed
);

/// A guest's failure. Details that are too large or not valid do not get to hide it.
pub(crate) fn failure(failure: types::Failure) -> Failure {
    let extra = lift_extra(failure.extra.filter(|extra| extra.len() <= MAX_DETAILS))
        .ok()
        .filter(|extra| !extra.is_empty())
        .map(Box::new);
    Failure { extra, ..FailureKind::from(failure.kind).because(sentence(failure.message)) }
}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            kind: failure.kind.into(),
            message: failure.message,
            extra: failure.extra.and_then(|extra| lower_extra(*extra)),
        }
    }
}

impl<T: Lift> Lift for Vec<T> {
    type Core = Vec<T::Core>;

    fn lift(self) -> Result<Self::Core> {
        self.into_iter().map(Lift::lift).collect()
    }
}

impl Lift for types::Content {
    type Core = Content;

    fn lift(self) -> Result<Content> {
        Ok(Content::new(self.parts.lift()?, lift_extra(self.metadata)?))
    }
}

impl From<Content> for types::Content {
    fn from(content: Content) -> Self {
        Self { parts: content.parts.into_iter().map(Into::into).collect(), metadata: lower_extra(content.metadata) }
    }
}

impl Lift for types::Part {
    type Core = Part;

    fn lift(self) -> Result<Part> {
        Ok(match self {
            Self::Text(text) => Part::Text(text),
            Self::Data(text) => Part::Data(json("data part", &text)?),
            Self::Other(text) => Part::Other(json::<Object>("content block", &text)?.into()),
            Self::File(types::File { name, media_type, source, extra }) => {
                let source = match source {
                    types::FileSource::Bytes(bytes) => FileSource::Bytes(bytes),
                    types::FileSource::Url(url) => FileSource::Url(url),
                };
                Part::File(File { name, media_type, source, extra: lift_extra(extra)? })
            }
        })
    }
}

impl From<Part> for types::Part {
    fn from(part: Part) -> Self {
        match part {
            Part::Text(text) => Self::Text(text),
            Part::Data(value) => Self::Data(value.to_string()),
            Part::Other(value) => Self::Other(value.to_string()),
            Part::File(File { name, media_type, source, extra }) => {
                let source = match source {
                    FileSource::Bytes(bytes) => types::FileSource::Bytes(bytes),
                    FileSource::Url(url) => types::FileSource::Url(url),
                };
                Self::File(types::File { name, media_type, source, extra: lower_extra(extra) })
            }
        }
    }
}

impl Lift for types::Tool {
    type Core = Tool;

    fn lift(self) -> Result<Tool> {
        let input_schema = json::<Object>(&format!("schema of {}", self.name), &self.input_schema)?.into();
        let mut extra = lift_extra(self.extra)?;
        extra.retain(|key, _| !matches!(key.as_str(), "name" | "description" | "inputSchema"));
        Ok(Tool { name: self.name, description: self.description, input_schema, extra })
    }
}

impl From<&Tool> for types::Tool {
    fn from(tool: &Tool) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            input_schema: tool.input_schema.to_string(),
            extra: lower_extra(tool.extra.clone()),
        }
    }
}

impl Lift for types::ToolCall {
    type Core = ToolCall;

    fn lift(self) -> Result<ToolCall> {
        Ok(ToolCall {
            arguments: json("`arguments`", &self.arguments)?,
            protocol: self.protocol.as_deref().map(str::parse).transpose()?,
            extra: lift_extra(self.extra)?,
            name: self.name,
            client: None,
        })
    }
}

impl From<&ToolCall> for types::ToolCall {
    fn from(call: &ToolCall) -> Self {
        Self {
            name: call.name.clone(),
            arguments: call.arguments.to_string(),
            protocol: call.protocol.map(|protocol| protocol.to_string()),
            extra: lower_extra(call.extra.clone()),
        }
    }
}

impl Lift for policy::Entry {
    type Core = Entry;

    fn lift(self) -> Result<Entry> {
        Ok(Entry { id: self.id.into(), tool: self.tool.lift()? })
    }
}

impl From<&Entry> for policy::Entry {
    fn from(entry: &Entry) -> Self {
        Self { id: entry.id.to_string(), tool: (&entry.tool).into() }
    }
}

impl From<&AgentInfo> for translator::Agent {
    fn from(agent: &AgentInfo) -> Self {
        Self { name: agent.name.clone(), card: agent.card.to_string() }
    }
}

impl From<AgentReply> for types::Reply {
    fn from(reply: AgentReply) -> Self {
        let state = match reply.state {
            TaskState::Submitted | TaskState::Working => types::TaskState::Working,
            TaskState::InputRequired => types::TaskState::InputRequired,
            TaskState::AuthRequired => types::TaskState::AuthRequired,
            TaskState::Completed => types::TaskState::Completed,
            TaskState::Canceled => types::TaskState::Canceled,
            TaskState::Failed => types::TaskState::Failed,
            TaskState::Rejected => types::TaskState::Rejected,
        };
        Self { state, content: reply.content.into(), task_id: reply.task_id, context_id: reply.context_id, extra: None }
    }
}
