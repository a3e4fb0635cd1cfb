//! The catalog, the call pipeline, the LLM loop and the task runner.
//!
//! This crate depends only on `sandgate-core`, and reaches the world through that crate's traits.
//! It is internal: its API may change in any release.
//!
//! A message passes `local_agent`, `tasks`, `chat` and `pipeline`, and each of those imports only the ones after it.
//! Below them all, `journal` records each step, so that a task can be resumed. `sources` keeps each upstream and plugin
//! alive, and `catalog` is what they offer once the policies have had their say.

mod activity;
mod catalog;
mod chat;
mod clearing;
mod generation;
mod hints;
mod journal;
mod local_agent;
mod model_health;
mod notifications;
mod open_calls;
mod operating;
mod pipeline;
mod ranking;
mod resources;
mod runtime;
mod schema;
mod setup;
mod sources;
mod subscriptions;
mod tasks;
#[cfg(test)]
mod testing;
mod usage;

pub use activity::{Activity, Recent};
pub use generation::Generation;
pub use hints::Hints;
pub use journal::TimelineEntry;
pub use pipeline::Current;
pub use runtime::Runtime;
pub use schema::Schema;
pub use setup::{AgentSpec, Approvals, Knowledge, Setup, TaskSettings};
pub use sources::{Change, Changes, Definitions, Mount, Remote, Source, Timing, Upstream, outside_calls};
pub use tasks::{Decision, Replayed};
pub use usage::USAGE_INTERVAL;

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
