//! A plain call is no task, until it has to wait or has run for too long.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use sandgate_core::{Asked, CallOutcome, FailureKind, Outcome, Result, Task, Update, Watcher};
use tokio::sync::{Notify, SetOnce};

use super::{Job, NewTask, Runner};
use crate::journal::{Journal, ended};

/// Runs a call in the caller's own future. If it must become a task, the runner takes it over where it stands.
///
/// With `defers`, a question makes it one. So does running for longer than `patience`.
pub(crate) async fn run_promotable(
    runner: &Arc<Runner>,
    job: Job,
    (defers, patience): (bool, Option<Duration>),
    watcher: Arc<dyn Watcher>,
    as_task: impl FnOnce(&Job) -> Task,
) -> Result<CallOutcome> {
    let journal = Arc::new(Journal::plain(defers));
    let promotable = Arc::new(Promotable {
        caller: watcher,
        defers,
        needs_task: Notify::new(),
        detached: Notify::new(),
        task: SetOnce::new(),
    });
    let mut running = job.clone().run(Some(journal.clone()), promotable.clone()).boxed();
    let impatience = async {
        match patience {
            Some(patience) => drop(tokio::time::timeout(patience, promotable.detached.notified()).await),
            None => std::future::pending().await,
        }
    };
    let (waits, running) = tokio::select! {
        biased;
        flow = &mut running => match ended(flow) {
            Ok(outcome) => return outcome.map(CallOutcome::Done),
            Err(parked) => (true, std::future::ready(Err(parked.into())).boxed()),
        },
        () = promotable.needs_task.notified() => (true, running),
        () = impatience => (false, running),
    };

    // The run takes the call out of here. If there is no run, the call is still here.
    let running = Arc::new(Mutex::new(Some(running)));
    let (handed, promoted) = (running.clone(), promotable.clone());
    let start = Box::new(move |run| {
        drop(promoted.task.set(run));
        let taken = handed.lock().take();
        async { taken.ok_or_else(|| FailureKind::Canceled.because("the call was given up"))?.await }.boxed()
    });
    let (task, plan, most_at_once) = (as_task(&job), job.plan(), job.principal.caller.quotas.concurrent_tasks);
    let new = NewTask { task, plan, key: None, hook: None, most_at_once, journal: journal.clone(), start };
    let refusal = match Box::pin(runner.start(new)).await {
        Ok(mut following) => {
            while waits && !following.task.is_at_rest() && following.next().await.is_some() {}
            return Ok(CallOutcome::Task(Box::new(following)));
        }
        Err(refusal) => refusal,
    };

    // A caller that may have no more tasks can still wait for its call. After any other refusal the task may exist.
    let running = running.lock().take();
    if let Some(running) = running
        && !waits
        && refusal.kind == FailureKind::OverLimit
    {
        tokio::select! {
            flow = running => if let Ok(outcome) = ended(flow) { return outcome.map(CallOutcome::Done) },
            () = promotable.needs_task.notified() => {}
        }
    }
    Err(journal.abandoning(refusal))
}

/// Takes the waits that cannot park, such as an upstream's open question.
struct Promotable {
    caller: Arc<dyn Watcher>,
    defers: bool,
    needs_task: Notify,
    detached: Notify,
    task: SetOnce<Arc<dyn Watcher>>,
}

impl Promotable {
    fn watcher(&self) -> &dyn Watcher {
        &**self.task.get().unwrap_or(&self.caller)
    }

    async fn task(&self) -> &dyn Watcher {
        self.needs_task.notify_one();
        &**self.task.wait().await
    }
}

#[async_trait]
impl Watcher for Promotable {
    fn update(&self, update: Update) {
        match update {
            Update::Detached | Update::Held => self.detached.notify_one(),
            update => self.watcher().update(update),
        }
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        let needs_task = match &asked {
            Asked::Approval(_) => true,
            // The caller of a stateless upstream can come back with the answer by itself.
            Asked::Question(question) => {
                self.defers && question.relayed.as_ref().is_none_or(|relayed| relayed.round.is_none())
            }
        };
        let watcher = if needs_task { self.task().await } else { self.watcher() };
        watcher.wait_for(asked).await
    }
}
