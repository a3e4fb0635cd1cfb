//! What the gateway tells of itself: the log, the audit, metrics and traces.

mod json;
pub(crate) mod logging;
pub(crate) mod metrics;
pub(crate) mod traces;
