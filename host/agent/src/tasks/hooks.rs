//! Posting tasks to their webhooks, at least once, and with each hook's posts in order.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use sandgate_core::{Delivery, Failure, FailureKind, Hook, Result, Task, TaskRecord};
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
    if hook.id == Hook::APPROVERS {
        return tell_approvers(runner, &task.for_approver(), hook).await;
    }
    // A caller that was removed hears no more of its tasks.
    runner.services.callers.current(&Plan::read(&plan)?.caller)?;
    let webhooks = runner.services.generation().webhooks.clone();
    in_time(webhooks.deliver(hook, &task)).await
}

/// Posts to each of the operator's webhooks the events that it has not had. The stored hook counts those that it has.
async fn tell_approvers(runner: &Runner, task: &Task, stored: &Hook) -> Result<()> {
    let webhooks = runner.services.generation().approval_hooks.clone();
    let telling = webhooks.iter().map(|webhook| async move {
        let mut told = stored.settings[webhook.id()].as_u64().unwrap_or_default() as usize;
        let events: Vec<_> = task.hold_events().skip(told).collect();
        let posting = async {
            for event in events {
                match webhook.post(task, event).await {
                    Err(failure) if pause_after(&failure, 0).is_some() => return Err(failure),
                    Err(failure) => tracing::warn!(task = task.id, "a webhook failed: {failure}; it is given up"),
                    Ok(()) => {}
                }
                told += 1;
            }
            Ok(())
        };
        let posted = in_time(posting).await;
        ((webhook.id().to_owned(), told), posted)
    });
    let (counts, posted): (Vec<_>, Vec<_>) = futures::future::join_all(telling).await.into_iter().unzip();
    runner.store().set_hook(&task.id, &Hook { settings: counts.into_iter().collect(), ..stored.clone() }).await?;
    posted.into_iter().collect()
}

async fn in_time(posting: impl Future<Output = Result<()>>) -> Result<()> {
    let late = |_| FailureKind::Timeout.because(format!("it did not answer within {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, posting).await.map_err(late)?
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
