//! What this process has seen lately, for the operator's overview.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use chrono::Utc;
use parking_lot::Mutex;
use sandgate_core::{Failure, abridge};
use serde::Serialize;

const BUCKETS: i64 = 360;
const DENIALS: usize = 20;
const CALLERS: usize = 1000;

/// Recent calls, errors and denials. It is kept in memory, within fixed bounds.
#[derive(Default)]
pub struct Activity(Mutex<Recent>);

/// A copy of the [`Activity`].
#[derive(Clone, Default)]
pub struct Recent {
    /// The last hour's calls, by source.
    pub calls: BTreeMap<String, VecDeque<Bucket>>,
    /// The last call that failed, by source.
    pub errors: BTreeMap<String, LastError>,
    /// What each component was refused, the latest first, by its title.
    pub denials: BTreeMap<String, VecDeque<Denial>>,
    /// How many calls each caller has made.
    pub callers: BTreeMap<String, u64>,
}

/// The calls that ended in one [interval](Activity::INTERVAL).
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    at: i64,
    calls: u32,
    errors: u32,
    millis: f64,
    max_millis: f64,
}

/// A call that failed.
#[derive(Clone, Serialize)]
pub struct LastError {
    at: i64,
    tool: String,
    message: String,
}

/// Something that a component tried without a grant.
#[derive(Clone)]
pub struct Denial {
    /// Unix seconds.
    pub at: i64,
    /// What it tried.
    pub message: String,
    /// The line of config that would allow it, if it had no other grant.
    pub line: Option<String>,
}

impl Activity {
    /// The seconds of one bucket.
    pub const INTERVAL: i64 = 10;

    /// All that it holds.
    pub fn recent(&self) -> Recent {
        let mut recent = self.0.lock().clone();
        let oldest = Utc::now().timestamp() - BUCKETS * Self::INTERVAL;
        recent.calls.values_mut().for_each(|buckets| buckets.retain(|bucket| bucket.at >= oldest));
        recent
    }

    pub(crate) fn call(&self, caller: &str, source: &str, tool: &str, took: Duration, failure: Option<&Failure>) {
        // That its caller gave up says nothing of a source.
        let failure = failure.filter(|failure| failure.kind != sandgate_core::FailureKind::Canceled);
        let (now, millis) = (Utc::now().timestamp(), took.as_secs_f64() * 1000.0);
        let (at, recent) = (now - now % Self::INTERVAL, &mut *self.0.lock());
        if let Some(calls) = recent.callers.get_mut(caller) {
            *calls += 1;
        } else if recent.callers.len() < CALLERS {
            recent.callers.insert(caller.into(), 1);
        }
        if let Some(failure) = failure {
            let error = LastError { at: now, tool: tool.into(), message: abridge(&failure.message, 500) };
            recent.errors.insert(source.into(), error);
        }
        let buckets = recent.calls.entry(source.into()).or_default();
        if buckets.back().is_none_or(|bucket| bucket.at != at) {
            buckets.drain(..buckets.len().saturating_sub(BUCKETS as usize));
            buckets.push_back(Bucket { at, ..Bucket::default() });
        }
        if let Some(bucket) = buckets.back_mut() {
            bucket.calls += 1;
            bucket.errors += u32::from(failure.is_some());
            bucket.millis += (millis - bucket.millis) / f64::from(bucket.calls);
            bucket.max_millis = bucket.max_millis.max(millis);
        }
    }

    pub(crate) fn denial(&self, component: String, message: &str, line: Option<String>) {
        let denial = Denial {
            at: Utc::now().timestamp(),
            message: abridge(message, 500),
            line: line.map(|line| abridge(&line, 500)),
        };
        let mut recent = self.0.lock();
        let denials = recent.denials.entry(component).or_default();
        denials.retain(|earlier| earlier.message != denial.message);
        denials.push_front(denial);
        denials.truncate(DENIALS);
    }
}
