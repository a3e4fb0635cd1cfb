//! What outlives a process, and what processes share.

mod data;
mod hooks;
mod labels;
mod listing;
mod replicas;
mod tasks;

pub use self::{data::*, hooks::*, labels::*, listing::*, replicas::*, tasks::*};

/// Everything that is stored. A write that has returned is durable.
pub trait Store: TaskStore + HookStore + DataStore + LabelStore {}

impl<T: TaskStore + HookStore + DataStore + LabelStore> Store for T {}
