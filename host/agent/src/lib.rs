//! The catalog, the call pipeline, the LLM loop and the task runner.
//!
//! This crate depends only on `sandgate-core`, and reaches the world through that crate's traits.
//! It is internal: its API may change in any release.
//!
//! A message passes `published`, `tasks`, `chat` and `call`, in that order. `sources` keeps each upstream and plugin
//! alive, and `catalog` is what they offer once the policies have had their say. `journal` records each step, so
//! that a task can be resumed.

mod activity;
mod call;
mod catalog;
mod chat;
mod journal;
mod library;
mod notifications;
mod operating;
mod published;
mod runtime;
mod schema;
mod setup;
mod sources;
mod tasks;
mod toolbox;

pub use activity::{Activity, Recent};
pub use journal::TimelineEntry;
pub use runtime::Runtime;
pub use schema::Schema;
pub use setup::{AgentSpec, Approvals, Hints, Knowledge, Setup, TaskSettings};
pub use sources::{Mount, Remote, Source, Upstream, describe};
pub use tasks::{Decision, Replayed};
pub use toolbox::Toolbox;

/// The `tracing` target of the record of each call and decision.
pub const AUDIT: &str = "sandgate::audit";

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
