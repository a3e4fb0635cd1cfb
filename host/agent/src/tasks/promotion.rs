//! A plain call is no task, until it has to wait or has run for too long.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use sandgate_core::{Asked, CallOutcome, FailureKind, Outcome, Result, Task, Update, Watcher};
use tokio::sync::{Notify, SetOnce};

use super::{Job, NewTask, Runner};
use crate::{
    AUDIT,
    journal::{Journal, ended},
};

/// What makes a task of a call, beside a wait for an approver or for consent.
pub(crate) struct Promotion {
    /// Whether a question does.
    pub(crate) defers: bool,
    /// Whether the caller is an MCP client, which can answer a stateless upstream by making the call again.
    pub(crate) is_mcp: bool,
    /// Running for longer does.
    pub(crate) patience: Option<Duration>,
    /// The call's request key. If a task has that already, the call joins it.
    pub(crate) key: Option<String>,
}

/// Runs a call in the caller's own future. If it must become a task, the runner takes it over where it stands.
pub(crate) async fn run_promotable(
    runner: &Arc<Runner>,
    job: Job,
    Promotion { defers, is_mcp, patience, key }: Promotion,
    watcher: Arc<dyn Watcher>,
    as_task: impl FnOnce(&Job, &str) -> Task,
) -> Result<CallOutcome> {
    let journal = Arc::new(Journal::plain(defers));
    let promotable = Arc::new(Promotable {
        caller: watcher,
        defers,
        is_mcp,
        needs_task: SetOnce::new(),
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
    let (asked, running) = tokio::select! {
        biased;
        flow = &mut running => match ended(flow) {
            Ok(outcome) => return outcome.map(CallOutcome::Done),
            Err(parked) => (Some(parked.asked.clone()), std::future::ready(Err(parked.into())).boxed()),
        },
        asked = promotable.needs_task.wait() => (Some(asked.clone()), running),
        () = impatience => (None, running),
    };

    // The run takes the call out of here. If there is no run, the call is still here.
    let running = Arc::new(Mutex::new(Some(running)));
    let (handed, promoted) = (running.clone(), promotable.clone());
    let start = Box::new(move |run| {
        drop(promoted.task.set(run));
        let taken = handed.lock().take();
        async { taken.ok_or_else(|| FailureKind::Canceled.because("the call was given up"))?.await }.boxed()
    });
    let (id, caller, waits) = (journal.eventual_task_id(), &job.principal.caller, asked.is_some());
    let (mut task, plan, most_at_once) = (as_task(&job, id), job.plan(), caller.quotas.concurrent_tasks);
    task.control.request_key.clone_from(&key);
    let key = key.filter(|_| matches!(asked, Some(Asked::Approval(_) | Asked::Consent(_))));
    // The audit has named the task that a held call would be.
    let never_began = |outcome: &str| {
        if let Some(Asked::Approval(call)) = &asked {
            tracing::info!(target: AUDIT, task = id, caller = caller.id(), tool = call.tool.as_str(), outcome, "end");
        }
    };
    let new = NewTask { task, plan, key, hook: None, most_at_once, journal: journal.clone(), start };
    let refusal = match Box::pin(runner.start(new)).await {
        Ok(following) if following.task.id != id => {
            never_began("joined");
            tracing::info!(target: AUDIT, task = following.task.id, caller = caller.id(), "joined");
            return Ok(CallOutcome::Joined(Box::new(following)));
        }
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
            _ = promotable.needs_task.wait() => {}
        }
    }
    never_began(refusal.kind.as_str());
    Err(journal.abandoning(refusal))
}

/// Takes the waits that cannot park, such as an upstream's open question.
struct Promotable {
    caller: Arc<dyn Watcher>,
    defers: bool,
    is_mcp: bool,
    /// The first wait that does.
    needs_task: SetOnce<Asked>,
    detached: Notify,
    task: SetOnce<Arc<dyn Watcher>>,
}

impl Promotable {
    fn watcher(&self) -> &dyn Watcher {
        &**self.task.get().unwrap_or(&self.caller)
    }

    async fn task(&self, asked: &Asked) -> &dyn Watcher {
        drop(self.needs_task.set(asked.clone()));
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
            Asked::Approval(_) | Asked::Consent(_) => true,
            Asked::Question(question) => {
                self.defers
                    && !(self.is_mcp && question.relayed.as_ref().is_some_and(|relayed| relayed.round.is_some()))
            }
        };
        let watcher = if needs_task { self.task(&asked).await } else { self.watcher() };
        watcher.wait_for(asked).await
    }
}
