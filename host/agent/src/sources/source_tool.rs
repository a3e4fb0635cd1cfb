//! A tool as its source offers it, before any policy.

use std::{
    collections::{HashMap, hash_map},
    sync::{Arc, OnceLock},
};

use sandgate_core::{Primitive, Protocol, Tool, ToolId, abridge};
use serde_json::json;

use crate::Schema;

/// The key in a translator's tool that lets the agent's answer stream past `result-for`.
const STREAM: &str = "stream";

const MAX_NAME: usize = 256;
const MAX_TOOL: usize = 1 << 20;

pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

/// One tool of one source, in each variant that it has. The first is the one shown.
#[derive(PartialEq)]
pub(crate) struct SourceTool {
    pub(crate) variants: Vec<Variant>,
    pub(crate) raw: Option<Raw>,
}

/// A tool as one protocol has it. A plugin's tools have no protocol.
#[derive(Clone)]
pub(crate) struct Variant {
    pub(crate) protocol: Option<Protocol>,
    pub(crate) tool: Tool,
    pub(crate) streams: bool,
    schema: OnceLock<Result<Schema, String>>,
}

/// The ways out that are no tools, but pass the pipeline as if they were. They are never listed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Raw {
    Primitive(Primitive),
    Message,
    /// A program's own request to the web. Only policies that read the conversation see it.
    Http,
}

impl SourceTool {
    /// Gathers the variants that share a name.
    pub(crate) fn merge(variants: impl IntoIterator<Item = Variant>) -> Vec<Arc<Self>> {
        let mut tools: Vec<Self> = Vec::new();
        let mut places = HashMap::<String, usize>::new();
        for variant in variants.into_iter().filter(Variant::is_usable) {
            match places.entry(variant.tool.name.clone()) {
                hash_map::Entry::Occupied(place) => tools[*place.get()].variants.push(variant),
                hash_map::Entry::Vacant(place) => {
                    place.insert(tools.len());
                    tools.push(Self { variants: vec![variant], raw: None });
                }
            }
        }
        tools.into_iter().map(Arc::new).collect()
    }

    pub(crate) fn raw(raw: Raw) -> Arc<Self> {
        let (protocol, description) = match raw {
            Raw::Primitive(Primitive::Resources) => {
                (Some(Protocol::Mcp), "Reads the resource at `uri`, or lists the resources.")
            }
            Raw::Primitive(Primitive::Prompts) => {
                (Some(Protocol::Mcp), "Gets the prompt `name`, or lists the prompts.")
            }
            Raw::Message => (Some(Protocol::A2a), "Sends `text` to the agent, or gets or cancels one of its tasks."),
            Raw::Http => (None, "Sends a request with this `method`, `url`, `headers` and `body`."),
        };
        let mut tool = Tool::new(raw.name(), description, json!({"type": "object"}));
        tool.set_hint("readOnlyHint", matches!(raw, Raw::Primitive(_)));
        Arc::new(Self { variants: vec![Variant::new(protocol, tool)], raw: Some(raw) })
    }

    pub(crate) fn shown(&self) -> &Variant {
        &self.variants[0]
    }

    pub(crate) fn variant(&self, protocol: Protocol) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.protocol == Some(protocol))
    }
}

impl Variant {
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

impl PartialEq for Variant {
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
            Self::Primitive(Primitive::Resources) => "$resource",
            Self::Primitive(Primitive::Prompts) => "$prompt",
            Self::Message => "$message",
            Self::Http => "$http",
        }
    }
}
