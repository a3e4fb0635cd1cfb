//! The catalog, the call pipeline, the LLM loop and the task runner.
//!
//! This crate depends only on `sandgate-core`, and reaches the world through that crate's traits.
//! It is internal: its API may change in any release.
//!
//! A message passes `published`, `tasks`, `chat` and `call`, in that order. `sources` keeps each upstream and plugin
//! alive, and `catalog` is what they offer once the policies have had their say.

mod call;
mod catalog;
mod chat;
mod notifications;
mod published;
mod runtime;
mod schema;
mod setup;
mod sources;
mod tasks;
mod toolbox;

pub use runtime::Runtime;
pub use schema::Schema;
pub use setup::{AgentSpec, Approvals, Hints, Knowledge, Setup};
pub use sources::{Mount, Remote, Source, Upstream, describe};
pub use tasks::Decision;
pub use toolbox::Toolbox;
