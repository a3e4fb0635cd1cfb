//! The plain calls that each caller with a quota has open in this process.

use std::collections::HashMap;

use parking_lot::Mutex;
use sandgate_core::{Caller, Effect, Failure, FailureKind, Result};

#[derive(Default)]
pub(crate) struct OpenCalls(Mutex<HashMap<String, u32>>);

/// One of them. Dropping it ends that.
pub(crate) struct OpenCall<'a>(&'a OpenCalls, String);

impl OpenCalls {
    /// Counts a call, unless its caller has as many as it may. Gives none for a caller with no such quota.
    pub(crate) fn open(&self, caller: &Caller) -> Result<Option<OpenCall<'_>>> {
        let (Some(most), id) = (caller.quotas.concurrent_tasks, caller.id()) else { return Ok(None) };
        let mut all = self.0.lock();
        if all.get(id).copied().unwrap_or_default() >= most {
            metrics::counter!("sandgate_requests_refused_total", "reason" => "concurrent_tasks").increment(1);
            let reason = format!("caller {id} already has {most} calls running (concurrent_tasks)");
            return Err(FailureKind::OverLimit.because(reason).with(Failure::RETRY_AFTER, 1).with_effect(Effect::No));
        }
        *all.entry(id.into()).or_default() += 1;
        Ok(Some(OpenCall(self, id.into())))
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let mut all = self.0.0.lock();
        match all.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(all.remove(&self.1)),
        }
    }
}
