//! What outlives a process, and what processes share.

mod data;
mod hooks;
mod labels;
mod listing;
mod replicas;
mod tasks;
mod usage;

pub use self::{data::*, hooks::*, labels::*, listing::*, replicas::*, tasks::*, usage::*};

/// Everything that is stored. A write that has returned is durable.
pub trait Store: TaskStore + HookStore + DataStore + LabelStore + UsageStore {}

impl<T: TaskStore + HookStore + DataStore + LabelStore + UsageStore> Store for T {}
