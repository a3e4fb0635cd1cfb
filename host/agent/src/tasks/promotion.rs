//! A plain call is no task, until it has to wait or has run for too long.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use sandgate_core::{CallOutcome, FailureKind, Held, Outcome, Question, Result, Update, Watcher};
use tokio::sync::{Notify, SetOnce};

use super::{NewTask, Runner, Work};
use crate::journal::{Journal, parked};

/// Runs a call in the caller's own future. If it must become a task, the runner takes it over where it stands.
pub(crate) async fn run_promotable(
    runner: &Arc<Runner>,
    (journal, patience): (Arc<Journal>, Option<Duration>),
    watcher: Arc<dyn Watcher>,
    work: impl FnOnce(Arc<dyn Watcher>) -> BoxFuture<'static, Outcome>,
    as_task: impl FnOnce(Work) -> NewTask,
) -> Result<CallOutcome> {
    let defers = journal.parks_questions();
    let promotable = Arc::new(Promotable {
        caller: watcher,
        defers,
        needs_task: Notify::new(),
        detached: Notify::new(),
        task: SetOnce::new(),
    });
    let mut work = work(promotable.clone());
    let impatience = async {
        match patience {
            Some(patience) => drop(tokio::time::timeout(patience, promotable.detached.notified()).await),
            None => std::future::pending().await,
        }
    };
    let (waits, work) = tokio::select! {
        biased;
        outcome = &mut work => match journal.waits().is_empty() {
            true => return outcome.map(CallOutcome::Done),
            false => (true, std::future::ready(Err(parked())).boxed()),
        },
        () = promotable.needs_task.notified() => (true, work),
        () = impatience => (false, work),
    };
    let work = Arc::new(Mutex::new(Some(work)));
    let (handed, promoted) = (work.clone(), promotable.clone());
    let taking_over = move |run| {
        drop(promoted.task.set(run));
        handed.lock().take().unwrap_or_else(|| std::future::ready(Err(parked())).boxed())
    };
    let refusal = match Box::pin(runner.start(as_task(Box::new(taking_over)))).await {
        Ok(mut following) => {
            while waits && !following.task.is_at_rest() && following.next().await.is_some() {}
            return Ok(CallOutcome::Task(Box::new(following)));
        }
        Err(refusal) => refusal,
    };
    // A caller that may have no more tasks can still wait for its call. After any other refusal the task may exist.
    let work = work.lock().take().filter(|_| !waits && refusal.kind == FailureKind::OverLimit);
    if let Some(work) = work {
        tokio::select! {
            outcome = work => if journal.waits().is_empty() { return outcome.map(CallOutcome::Done) },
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
            Update::Detached => self.detached.notify_one(),
            update => self.watcher().update(update),
        }
    }

    async fn ask(&self, question: Question) -> Outcome {
        // The caller of a stateless upstream can come back with the answer by itself.
        let needs_task = self.defers && !question.content.metadata.contains_key(Question::ROUND);
        if needs_task { self.task().await } else { self.watcher() }.ask(question).await
    }

    async fn approve(&self, call: Held) -> Result<()> {
        self.task().await.approve(call).await
    }
}
