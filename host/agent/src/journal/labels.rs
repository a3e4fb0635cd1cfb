//! A task keeps the labels of what its journal holds, whatever becomes of its conversation's.

use sandgate_core::{LabelSet, Labels, Result, Step, StepKind};

use super::Journal;

const PATH: &str = "/~labels";

impl Journal {
    /// Notes them. Steps are stored together, so no text that is read from here on is stored before them.
    pub(crate) fn set_labels(&self, labels: &Labels) {
        self.state.lock().labels = labels.set();
        self.put(Step::begin(PATH, StepKind::Labels, "").end(&Ok(labels)));
    }

    /// Those that this run has noted.
    pub(crate) fn new_labels(&self) -> LabelSet {
        self.state.lock().labels
    }

    /// Those that earlier runs had.
    pub(crate) fn labels(&self) -> Result<Labels> {
        self.recorded(PATH).and_then(Step::recalled).transpose().map(Option::unwrap_or_default)
    }
}
