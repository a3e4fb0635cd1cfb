//! Posting tasks to their webhooks, at least once, and with each hook's posts in order.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use sandgate_core::{Delivery, Failure, FailureKind, Hook, Result, TaskRecord};
use tokio::task::JoinSet;

use super::{Plan, Runner, upkeep::quietly};

const AT_ONCE: usize = 64;
const TRIES: u32 = 10;
const TIMEOUT: Duration = Duration::from_secs(10);

/// If the process that took a hook is gone, another takes it after this long.
const RESERVED: Duration = Duration::from_secs(12);

pub(super) async fn deliver(runner: Weak<Runner>) {
    let mut posting = JoinSet::new();
    while let Some(runner) = runner.upgrade() {
        let due = runner.store().take_due_hooks(AT_ONCE - posting.len(), RESERVED).await;
        for delivery in quietly(due) {
            posting.spawn(post(runner.clone(), delivery));
        }
        tokio::select! {
            Some(_) = posting.join_next() => {}
            () = runner.hooks_due.notified() => {}
            () = tokio::time::sleep(Duration::from_millis(500)) => {}
        }
    }
}

async fn post(runner: Arc<Runner>, delivery: Delivery) {
    let retry = attempt(&runner, &delivery).await.err().and_then(|failure| {
        let retry = pause_after(&failure, delivery.failures);
        let next = retry.map_or("it is given up".into(), |pause| format!("it is tried again in {pause:?}"));
        tracing::warn!(task = delivery.task, "a webhook failed: {failure}; {next}");
        retry
    });
    quietly(runner.store().settle_hook(&delivery, retry).await);
}

async fn attempt(runner: &Runner, Delivery { task, hook, .. }: &Delivery) -> Result<()> {
    let TaskRecord { task, plan, .. } = runner.record(task).await?;
    if hook.id == Hook::APPROVERS && !task.is_held() {
        return Ok(());
    }
    // A caller that was removed hears no more of its tasks.
    if hook.id != Hook::APPROVERS {
        runner.services.callers.current(&Plan::read(&plan)?.caller)?;
    }
    let webhooks = runner.services.generation().webhooks.clone();
    let late = |_| FailureKind::Timeout.because(format!("it did not answer within {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, webhooks.deliver(hook, &task)).await.map_err(late)?
}

/// None if the receiver, or the guard on addresses, would only say the same again.
fn pause_after(failure: &Failure, earlier_failures: u32) -> Option<Duration> {
    let number = |key| failure.detail(key).and_then(serde_json::Value::as_u64);
    let may_pass = match number("status") {
        Some(status) => matches!(status, 408 | 429 | 500..),
        None => !matches!(failure.kind, FailureKind::Denied | FailureKind::Invalid | FailureKind::NotFound),
    };
    let seconds = number(Failure::RETRY_AFTER).unwrap_or(1 << earlier_failures.min(TRIES)).min(3600);
    (may_pass && earlier_failures + 1 < TRIES).then_some(Duration::from_secs(seconds))
}
