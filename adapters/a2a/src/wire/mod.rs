//! A2A's JSON forms.

pub(crate) mod errors;
pub(crate) mod hook;
pub(crate) mod protobuf;
pub(crate) mod read;
mod v01;
mod v03;
mod v1;

use base64::prelude::*;
use chrono::SecondsFormat;
use sandgate_core::{
    Content, File, FileSource, INTERNAL_PREFIX, Message, Object, Outgoing, Part, Role, Status, Task, TaskState,
};
use serde_json::{Value, json};

/// A task's answer is its one artifact.
const ARTIFACT_ID: &str = "answer";
/// How the official Python SDK marks a value that had to be wrapped, since before 1.0 data is always an object.
const WRAPPED: &str = "data_part_compat";

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Version {
    V1,
    V03,
    V01,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetHook,
    GetHook,
    ListHooks,
    DeleteHook,
    Card,
}

impl Version {
    pub(crate) const ALL: [Self; 3] = [Self::V1, Self::V03, Self::V01];

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::V1 => &v1::V1,
            Self::V03 => &v03::V03,
            Self::V01 => &v01::V01,
        }
    }
}

impl Method {
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }

    /// The method of this name, in the newest dialect that has the name.
    pub(crate) fn named(name: &str) -> Option<(Version, Self)> {
        let methods = [
            Self::Send,
            Self::Stream,
            Self::Get,
            Self::List,
            Self::Cancel,
            Self::Subscribe,
            Self::SetHook,
            Self::GetHook,
            Self::ListHooks,
            Self::DeleteHook,
            Self::Card,
        ];
        let mut all = Version::ALL.into_iter().flat_map(|version| methods.map(|method| (version, method)));
        all.find(|(version, method)| version.dialect().method(*method) == name)
    }
}

/// How one version of A2A writes things.
pub(crate) trait Dialect: Sync {
    fn method(&self, method: Method) -> &'static str;
    fn state(&self, state: TaskState) -> Value;
    fn role(&self, role: Role) -> &'static str;
    fn part(&self, part: Plain<'_>) -> Value;
    fn message(&self, message: &Message, task_id: Option<&str>, context_id: Option<&str>) -> Value;
    fn task(&self, task: &Task) -> Value;

    /// A webhook's config.
    fn hook(&self, task_id: &str, hook: &hook::Config) -> Value;

    /// A message as the result of sending one.
    fn replied(&self, message: &Message, context_id: &str) -> Value {
        self.message(message, None, Some(context_id))
    }
    /// A task as the result of sending a message.
    fn sent(&self, task: &Task) -> Value {
        self.task(task)
    }
    /// The first event of a stream.
    fn opening(&self, task: &Task) -> Value {
        self.sent(task)
    }
    fn status_update(&self, task: &Task, status: &Status, metadata: &Object, last: bool) -> Value;
    fn artifact_update(&self, task: &Task, chunk: &Content, append: bool, last: bool) -> Value;
    /// The parameters for sending a message. Without `blocking`, the agent may answer as soon as it has a task.
    fn send_params(&self, message: &Outgoing, id: &str, blocking: bool) -> Value;

    /// `parts`, and `metadata` if there is any.
    fn content(&self, content: &Content) -> Object {
        let parts = content.parts.iter().map(|part| self.part(Plain::of(part))).collect();
        let mut fields = Object::from_iter([("parts".to_owned(), parts)]);
        let public = content
            .metadata
            .iter()
            .filter(|(key, _)| !key.starts_with(INTERNAL_PREFIX) || *key == sandgate_core::HOPS_KEY);
        let metadata: Object = public.map(|(key, value)| (key.clone(), value.clone())).collect();
        fields.extend((!metadata.is_empty()).then(|| ("metadata".to_owned(), metadata.into())));
        fields
    }

    /// What 1.0 and 0.3 have in a task.
    fn task_fields(&self, task: &Task) -> Value {
        sparse(
            json!({ "id": task.id, "contextId": task.context_id, "status": self.status(task, &task.status), "artifacts": artifacts(task, |answer| self.artifact(answer)), "history": self.history(task), "metadata": task.metadata, }),
        )
    }

    fn outgoing(&self, Outgoing { content, task_id, context_id, .. }: &Outgoing, id: &str) -> Value {
        self.message(
            &Message { id: id.into(), role: Role::User, content: content.clone() },
            task_id.as_deref(),
            context_id.as_deref(),
        )
    }

    fn artifact(&self, content: &Content) -> Value {
        with(json!({"artifactId": ARTIFACT_ID}), self.content(content))
    }

    fn status(&self, task: &Task, status: &Status) -> Value {
        let message =
            status.message.as_ref().map(|message| self.message(message, Some(&task.id), Some(&task.context_id)));
        let timestamp = status.at.to_rfc3339_opts(SecondsFormat::Micros, true);
        sparse(json!({"state": self.state(status.state), "message": message, "timestamp": timestamp}))
    }

    fn history(&self, task: &Task) -> Value {
        task.history.iter().map(|message| self.message(message, Some(&task.id), Some(&task.context_id))).collect()
    }
}

/// A part, reduced to what A2A has.
pub(crate) enum Plain<'a> {
    Text(&'a str),
    Data(&'a Value),
    File { name: Option<&'a str>, media_type: Option<&'a str>, base64: Option<String>, url: Option<&'a str> },
}

impl<'a> Plain<'a> {
    fn of(part: &'a Part) -> Self {
        match (part.as_text(), part) {
            (Some(text), _) => Self::Text(text),
            (None, Part::Text(text)) => Self::Text(text),
            (None, Part::Data(data)) => Self::Data(data),
            (None, Part::File(File { name, media_type, source, .. })) => {
                let (base64, url) = match source {
                    FileSource::Bytes(bytes) => (Some(BASE64_STANDARD.encode(bytes)), None),
                    FileSource::Url(url) => (None, Some(url.as_str())),
                };
                Self::File { name: name.as_deref(), media_type: Some(media_type), base64, url }
            }
            (None, Part::Other(block)) => {
                let file = block.get("resource").unwrap_or(block);
                let (media_type, uri) = (file["mimeType"].as_str(), file["uri"].as_str());
                match file["blob"].as_str().or(file["data"].as_str()) {
                    Some(base64) => Self::File { name: uri, media_type, base64: Some(base64.into()), url: None },
                    None if uri.is_some() => {
                        Self::File { name: file["name"].as_str(), media_type, base64: None, url: uri }
                    }
                    None => Self::Data(block),
                }
            }
        }
    }

    /// The form before 1.0, which differs only in the name of its tag.
    fn tagged(self, tag: &str) -> Value {
        match self {
            Self::Text(text) => json!({tag: "text", "text": text}),
            Self::Data(data) if data.is_object() => json!({tag: "data", "data": data}),
            Self::Data(data) => json!({tag: "data", "data": {"value": data}, "metadata": {WRAPPED: true}}),
            Self::File { name, media_type, base64, url } => {
                json!({tag: "file", "file": sparse(json!({"name": name, "mimeType": media_type, "bytes": base64, "uri": url}))})
            }
        }
    }
}

/// The object without its null and empty fields. Readers differ on those, and agree on absent ones.
fn sparse(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| {
            !(value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(Object::is_empty))
        });
    }
    object
}

/// The object's fields that are set, and then these.
fn with(object: Value, more: Object) -> Value {
    let mut object = sparse(object);
    more.into_iter().for_each(|(key, value)| object[key] = value);
    object
}

/// The task's artifacts: its answer, if it has one.
fn artifacts(task: &Task, artifact: impl FnOnce(&Content) -> Value) -> Value {
    (!task.answer.parts.is_empty()).then(|| artifact(&task.answer)).into_iter().collect()
}

#[cfg(test)]
mod tests;
