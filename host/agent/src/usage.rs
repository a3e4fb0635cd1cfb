//! Counting calls and models' turns in memory, and adding the counts to the store in batches.

use std::{collections::HashMap, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use sandgate_core::{Caller, Cause, Failure, Result, Tally, Usage, UsageKey, UsageStore, new_id};

/// Between two batches of usage. A process that is killed loses no more.
pub const USAGE_INTERVAL: Duration = Duration::from_secs(1);

/// The most keys in one batch.
const BATCH: usize = 500;

/// While the store is down, no more keys wait. Further ones are counted under [`OVERFLOW`].
const MAX_WAITING: usize = 100_000;
const OVERFLOW: &str = "(other)";

/// The most tokens of one kind that a turn counts for, whatever its provider says. No sum can then overflow.
const MAX_TOKENS: u64 = u32::MAX as u64;

/// This process's counts that the store does not have yet.
pub(crate) struct UsageCounter {
    writer: String,
    waiting: Mutex<HashMap<UsageKey, Tally>>,
    /// The last batch's number, and its counts until the store is known to have them.
    batch: tokio::sync::Mutex<(i64, Vec<(UsageKey, Tally)>)>,
}

impl Default for UsageCounter {
    fn default() -> Self {
        Self { writer: new_id(), waiting: Mutex::default(), batch: Default::default() }
    }
}

impl UsageCounter {
    pub(crate) fn call(&self, caller: &Caller, tool: &str, took: Duration, failure: Option<&Failure>) {
        self.count(UsageKey { tool: tool.into(), ..key(caller, failure) }, took, Usage::default());
    }

    pub(crate) fn turn(&self, caller: &Caller, model: &str, took: Duration, tokens: Usage, failure: Option<&Failure>) {
        let [input, output, cached] = [tokens.input, tokens.output, tokens.cached].map(|count| count.min(MAX_TOKENS));
        self.count(UsageKey { model: model.into(), ..key(caller, failure) }, took, Usage { input, output, cached });
    }

    fn count(&self, mut key: UsageKey, took: Duration, tokens: Usage) {
        let mut waiting = self.waiting.lock();
        if waiting.len() >= MAX_WAITING && !waiting.contains_key(&key) {
            key.display_name = None;
            for name in [&mut key.caller, &mut key.tool].into_iter().filter(|name| !name.is_empty()) {
                *name = OVERFLOW.into();
            }
        }
        let tally = waiting.entry(key).or_default();
        tally.count += 1;
        tally.micros += took.as_micros() as u64;
        tally.tokens += tokens;
    }

    /// Stores all that has been counted so far. A batch that fails is sent again as it was, so it cannot count twice.
    pub(crate) async fn flush(&self, store: &(impl UsageStore + ?Sized)) -> Result<()> {
        let (number, counts) = &mut *self.batch.lock().await;
        // What is counted meanwhile may wait for the next time, or a busy gateway would never be done.
        let mut batches = self.waiting.lock().len().div_ceil(BATCH);
        loop {
            if !counts.is_empty() {
                store.add_usage(&self.writer, *number, counts).await?;
            }
            counts.clear();
            if batches == 0 {
                return Ok(());
            }
            counts.extend(self.waiting.lock().extract_if(|_, _| true).take(BATCH));
            (*number, batches) = (*number + 1, batches - 1);
        }
    }
}

fn key(caller: &Caller, failure: Option<&Failure>) -> UsageKey {
    let failure = failure.map(reason).unwrap_or_default();
    let display_name = caller.sign_in.as_ref().and_then(|sign_in| sign_in.display_name.clone());
    UsageKey { day: Utc::now().date_naive(), caller: caller.id().into(), display_name, failure, ..UsageKey::default() }
}

/// Why it failed. A failure's message may quote arguments, so none of that is used.
fn reason(failure: &Failure) -> String {
    let kind = failure.kind.as_str();
    let status =
        failure.detail("status").and_then(|status| status.as_u64()).filter(|status| (300..600).contains(status));
    match (failure.cause(), status) {
        (Some(Cause::Policy(name)), _) => format!("denied by policy {name}"),
        (Some(Cause::Rejected { .. }), _) => "rejected by an approver".into(),
        (Some(Cause::MissingGrant { plugin, .. }), _) => format!("denied: {plugin} lacks a grant"),
        (Some(Cause::NoConsent(_)), _) => format!("{kind}: no account is connected"),
        (Some(Cause::Overload), _) => format!("{kind}: overloaded"),
        (Some(Cause::PromptTooLong), _) => format!("{kind}: the prompt is too long"),
        (_, Some(status)) => format!("{kind}: HTTP {status}"),
        _ => kind.into(),
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use chrono::NaiveDate;
    use sandgate_core::{FailureKind, UsageQuery, UsageRow};

    use super::*;

    /// Takes each batch once, and loses its reply to every other request.
    #[derive(Default)]
    struct Flaky(Mutex<(u64, i64, u64)>);

    #[async_trait]
    impl UsageStore for Flaky {
        async fn add_usage(&self, _: &str, batch: i64, counts: &[(UsageKey, Tally)]) -> Result<()> {
            let (requests, last, total) = &mut *self.0.lock();
            if batch > std::mem::replace(last, batch) {
                *total += counts.iter().map(|(_, tally)| tally.count).sum::<u64>();
            }
            *requests += 1;
            if *requests % 2 == 1 { Err(FailureKind::Unavailable.because("lost")) } else { Ok(()) }
        }

        async fn usage(&self, _: &UsageQuery) -> Result<Vec<UsageRow>> {
            unimplemented!("a counter only adds")
        }

        async fn prune_usage(&self, _: NaiveDate) -> Result<()> {
            unimplemented!("a counter only adds")
        }
    }

    #[tokio::test]
    async fn each_call_counts_once_though_replies_are_lost_and_keys_overflow() {
        let (counter, store, mut calls) = (UsageCounter::default(), Flaky::default(), 0);
        for caller in 0..MAX_WAITING + 10 {
            counter.call(
                &Caller { name: Some(caller.to_string()), ..Caller::anonymous() },
                "calc__evaluate",
                Duration::ZERO,
                None,
            );
            calls += 1;
        }
        assert_eq!(counter.waiting.lock().len(), MAX_WAITING + 1);
        for _ in 0..5 {
            counter.flush(&store).await.unwrap_err();
            counter.call(&Caller::local(), "calc__evaluate", Duration::ZERO, None);
            calls += 1;
        }
        while counter.flush(&store).await.is_err() {}
        assert_eq!(store.0.lock().2, calls);
    }
}
