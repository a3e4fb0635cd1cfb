//! The operator's word on a tool, which counts over the tool's own.

use sandgate_core::{LabelSet, Patterns, ToolId};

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
