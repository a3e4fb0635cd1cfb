//! The operator's word on a tool, which counts over the tool's own.

use sandgate_core::{LabelSet, Patterns, ToolId, self_contained};
use serde_json::Value;

use crate::catalog::CatalogTool;

/// What the operator says of some tools.
#[derive(Clone, Default)]
pub struct Hints {
    /// Whether they change nothing.
    pub read_only: Option<bool>,
    /// Whether they are safe to repeat.
    pub idempotent: Option<bool>,
    /// Whether their arguments are checked against their schema.
    pub check_arguments: Option<bool>,
    /// Whether a stranger may have written their results.
    pub untrusted: Option<bool>,
    /// Whether their results should not leave.
    pub private: Option<bool>,
    /// Whether they send their arguments out, even if they only read.
    pub outward: Option<bool>,
    /// The arguments that say where their effects go.
    pub destinations: Option<Vec<String>>,
}

impl Hints {
    /// All that is said of this tool. Later ones win.
    pub(crate) fn of(id: &ToolId, all: &[(Patterns, Self)]) -> Self {
        all.iter().filter(|(tools, _)| tools.contains(id)).fold(Self::default(), |earlier, (_, later)| Self {
            read_only: later.read_only.or(earlier.read_only),
            idempotent: later.idempotent.or(earlier.idempotent),
            check_arguments: later.check_arguments.or(earlier.check_arguments),
            untrusted: later.untrusted.or(earlier.untrusted),
            private: later.private.or(earlier.private),
            outward: later.outward.or(earlier.outward),
            destinations: later.destinations.clone().or(earlier.destinations),
        })
    }

    /// The labels of a result that would otherwise have these.
    pub(crate) fn labels_or(&self, usual: LabelSet) -> LabelSet {
        LabelSet {
            untrusted: self.untrusted.unwrap_or(usual.untrusted),
            private: self.private.unwrap_or(usual.private),
        }
    }
}

/// Whether any of these tools that the patterns match could take this argument. A dot leads into an object.
pub(crate) fn any_takes(items: &[CatalogTool], tools: &Patterns, path: &str) -> bool {
    items.iter().filter(|item| tools.contains(&item.entry.id)).any(|item| {
        let schema = self_contained(&item.entry.tool.input_schema);
        let takes_none = schema["properties"].as_object().is_some_and(|listed| listed.is_empty());
        schema["properties"].get(path).is_some() || lists(&schema, path).unwrap_or(!takes_none)
    })
}

/// None if the schema does not say what it has.
fn lists(schema: &Value, path: &str) -> Option<bool> {
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    let has_rest = |inner| rest.is_none_or(|rest| lists(inner, rest) != Some(false));
    let own = schema["properties"]
        .as_object()
        .filter(|listed| !listed.is_empty())
        .map(|listed| listed.get(key).is_some_and(has_rest));
    let branches = ["allOf", "anyOf", "oneOf"].iter().filter_map(|kind| schema[kind].as_array()).flatten();
    branches.chain(schema.get("items")).filter_map(|inner| lists(inner, path)).chain(own).max()
}
