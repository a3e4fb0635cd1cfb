//! What outlives a process, and what processes share.

mod data;
mod hooks;
mod listing;
mod tasks;

pub use self::{data::*, hooks::*, listing::*, tasks::*};

/// Everything that is stored. A write that has returned is durable.
pub trait Store: TaskStore + HookStore + DataStore {}

impl<T: TaskStore + HookStore + DataStore> Store for T {}
