//! A tool as its source offers it, before any policy.

use std::{
    collections::{HashMap, hash_map},
    sync::{Arc, OnceLock},
};

use sandgate_core::{Protocol, Shelf, Tool, ToolId, abridge};
use serde_json::json;

use crate::Schema;

/// The key in a translator's tool that lets the agent's answer stream past `result-for`.
const STREAM: &str = "stream";

const MAX_NAME: usize = 256;
const MAX_TOOL: usize = 1 << 20;

pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

/// One tool of one source, in each form that it has. The first form is the one shown.
#[derive(PartialEq)]
pub(crate) struct Offer {
    pub(crate) forms: Vec<Form>,
    pub(crate) raw: Option<Raw>,
}

/// A tool as one protocol has it. A plugin's tools have no protocol.
#[derive(Clone)]
pub(crate) struct Form {
    pub(crate) protocol: Option<Protocol>,
    pub(crate) tool: Tool,
    pub(crate) streams: bool,
    schema: OnceLock<Result<Schema, String>>,
}

/// The ways into an upstream that are no tools, but pass the pipeline as if they were. They are never listed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Raw {
    Shelf(Shelf),
    Message,
}

impl Offer {
    /// Gathers the forms that share a name.
    pub(crate) fn merge(forms: impl IntoIterator<Item = Form>) -> Vec<Arc<Self>> {
        let mut offers: Vec<Self> = Vec::new();
        let mut places = HashMap::<String, usize>::new();
        for form in forms.into_iter().filter(Form::is_usable) {
            match places.entry(form.tool.name.clone()) {
                hash_map::Entry::Occupied(place) => offers[*place.get()].forms.push(form),
                hash_map::Entry::Vacant(place) => {
                    place.insert(offers.len());
                    offers.push(Self { forms: vec![form], raw: None });
                }
            }
        }
        offers.into_iter().map(Arc::new).collect()
    }

    pub(crate) fn raw(raw: Raw) -> Arc<Self> {
        let (protocol, description) = match raw {
            Raw::Shelf(Shelf::Resources) => (Protocol::Mcp, "Reads the resource at `uri`, or lists the resources."),
            Raw::Shelf(Shelf::Prompts) => (Protocol::Mcp, "Gets the prompt `name`, or lists the prompts."),
            Raw::Message => (Protocol::A2a, "Sends `text` to the agent, or gets or cancels one of its tasks."),
        };
        let mut tool = Tool::new(raw.name(), description, json!({"type": "object"}));
        tool.set_hint("readOnlyHint", raw != Raw::Message);
        Arc::new(Self { forms: vec![Form::new(Some(protocol), tool)], raw: Some(raw) })
    }

    pub(crate) fn shown(&self) -> &Form {
        &self.forms[0]
    }

    pub(crate) fn form(&self, protocol: Protocol) -> Option<&Form> {
        self.forms.iter().find(|form| form.protocol == Some(protocol))
    }
}

impl Form {
    pub(crate) fn new(protocol: Option<Protocol>, mut tool: Tool) -> Self {
        let streams = tool.extra.shift_remove(STREAM) == Some(true.into());
        if !tool.input_schema.is_object() {
            tool.input_schema = json!({});
        }
        if tool.input_schema["type"].is_null() {
            tool.input_schema["type"] = "object".into();
        }
        Self { protocol, tool, streams, schema: OnceLock::new() }
    }

    /// One tool that a policy could not take in would have that policy deny all the others.
    fn is_usable(&self) -> bool {
        let size = serde_json::to_vec(&self.tool).map_or(usize::MAX, |json| json.len());
        let is_usable = is_name(&self.tool.name) && size <= MAX_TOOL;
        if !is_usable {
            let name = abridge(&self.tool.name, 60);
            tracing::warn!(
                "the tool {name:?} is left out: a name has 1 to {MAX_NAME} printable bytes, and a tool at most 1 MiB"
            );
        }
        is_usable
    }

    /// Its compiled schema, or why it has none.
    pub(crate) fn schema(&self) -> Result<&Schema, &str> {
        self.schema.get_or_init(|| Schema::compile(&self.tool.input_schema)).as_ref().map_err(String::as_str)
    }
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        (self.protocol, &self.tool, self.streams) == (other.protocol, &other.tool, other.streams)
    }
}

impl Raw {
    pub(crate) fn id(self, upstream: &str) -> ToolId {
        ToolId::new(upstream, self.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Shelf(Shelf::Resources) => "$resource",
            Self::Shelf(Shelf::Prompts) => "$prompt",
            Self::Message => "$message",
        }
    }
}
