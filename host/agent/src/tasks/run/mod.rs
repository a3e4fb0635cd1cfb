//! One run of a task: from when this process takes it until it ends, parks, or is lost.

mod handle;
mod saving;
mod watching;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use chrono::Utc;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use sandgate_core::{
    Content, Custody, Failure, FailureKind, Lease, Progress, Result, Status, Suspension, Task, TaskRecord, TaskState,
    trace,
};
use tracing::Instrument;

pub(super) use self::handle::{Interrupt, RunHandle};
use super::{
    Plan, Runner, Start, charge_for,
    feed::Feed,
    output::Output,
    transitions::{self, move_on},
};
use crate::journal::{Flow, Halt, Journal, Stop, persistently};

/// A task whose end the store refuses is still this process's, and would otherwise hold up its context for good.
const RETAKE_AFTER: Duration = Duration::from_secs(5);

struct Run {
    runner: Arc<Runner>,
    feed: Arc<Feed>,
    handle: Arc<RunHandle>,
    output: Mutex<Output>,
    unshared: Mutex<Vec<Progress>>,
    /// Held while an open call waits for a person. A task waits for one at a time.
    asking: tokio::sync::Mutex<()>,
}

impl Runner {
    /// Runs a task that has just been stored.
    pub(super) fn begin(self: &Arc<Self>, feed: Arc<Feed>, journal: Arc<Journal>, trace: Option<String>, start: Start) {
        let run = self.new_run(feed, 1);
        run.attach(journal);
        self.spawn(run.clone(), trace.as_deref(), async move { start(run).await }.boxed());
    }

    /// Runs a task that this process has taken from the store.
    pub(super) fn resume(
        self: &Arc<Self>,
        feed: Arc<Feed>,
        TaskRecord { task, plan, suspension, epoch, .. }: TaskRecord,
    ) {
        let run = self.new_run(feed, epoch.unwrap_or_default());
        // Whoever followed it before is elsewhere, and has not yet said so.
        run.handle.shared.store(true, Ordering::Relaxed);
        let plan = Plan::read(&plan);
        let trace = plan.as_ref().ok().and_then(|plan| plan.trace.clone());
        let shares = (self.places.take_anyway(&task.owner, 1), self.bytes.take_anyway(&task.owner, charge_for(&task)));
        let waking = run.clone();
        let work = async move {
            let _held_while_it_runs = shares;
            waking.wake(plan?, suspension).await
        };
        self.spawn(run, trace.as_deref(), work.boxed());
    }

    fn new_run(self: &Arc<Self>, feed: Arc<Feed>, epoch: i64) -> Arc<Run> {
        let handle = Arc::new(RunHandle { epoch, ..RunHandle::default() });
        feed.set_run(handle.clone());
        let output = Mutex::new(Output::after(feed.with_task(|task| task.answer.clone())));
        Arc::new(Run {
            runner: self.clone(),
            feed,
            handle,
            output,
            unshared: Mutex::default(),
            asking: Default::default(),
        })
    }

    fn spawn(&self, run: Arc<Run>, parent: Option<&str>, work: BoxFuture<'static, Flow<Content>>) {
        let traced = run.feed.with_task(|task| {
            tracing::info_span!(
                target: trace::TARGET,
                parent: None,
                "invoke_agent",
                otel.name = format!("invoke_agent {}", task.agent),
                gen_ai.operation.name = "invoke_agent",
                gen_ai.agent.id = task.agent,
                gen_ai.conversation.id = task.context_id,
                sandgate.task.id = task.id,
            )
        });
        let traced = trace::continued(traced, parent);
        // At this level it is on whenever anything is logged.
        let logged = traced.in_scope(|| tracing::error_span!("task", task = run.feed.id));
        let running = async move {
            let ending = run.drive(work).await;
            // Boxed, so that a task that runs for long does not hold the room for it.
            Box::pin(run.conclude(ending)).await;
            run.feed.end_run(&run.handle);
            drop(run.handle.ended.set(()));
        };
        self.running.spawn(running.instrument(logged).instrument(traced));
    }
}

impl Run {
    fn attach(&self, journal: Arc<Journal>) {
        journal
            .attach(self.runner.services.store.clone(), Lease { task: self.feed.id.clone(), epoch: self.handle.epoch });
        drop(self.handle.journal.set(journal));
    }

    /// Ends a wait whose time is up, and does the plan's work over the journal.
    async fn wake(self: Arc<Self>, plan: Plan, suspension: Option<Suspension>) -> Flow<Content> {
        let (runner, id) = (&self.runner, &self.feed.id);
        if let Some(suspension) = suspension {
            persistently(|| runner.lapse(id, &suspension.step.path)).await?;
        }
        if self.feed.with_task(|task| task.status.state == TaskState::Submitted) {
            self.set(Custody::Keep, Status::now(TaskState::Working, None)).await?;
        }
        let journal = Arc::new(Journal::resuming(persistently(|| runner.store().steps(id)).await?)?);
        self.attach(journal.clone());
        let task = self.feed.with_task(Task::clone);
        plan.resume(&runner.services, &task, journal, self.clone()).await
    }

    /// Does the work, until it ends, parks or is interrupted.
    async fn drive(&self, work: impl Future<Output = Flow<Content>>) -> Result<Flow<Content>, Interrupt> {
        let bug = |_| Err(FailureKind::Failed.because("the gateway hit a bug; its log has the details").into());
        let halted = async {
            let journal = self.handle.journal.wait().await;
            let halt = journal.halted().await;
            if matches!(halt, Halt::Lost) {
                journal.hand_on();
            }
            halt
        };
        let interrupted = async {
            let interrupt = self.handle.stopped.wait().await.clone();
            if !matches!(interrupt, Interrupt::Cancel { .. }) && self.runner.services.generation().tasks.durable {
                self.handle.journal.get().into_iter().for_each(|journal| journal.hand_on());
            }
            interrupt
        };
        tokio::select! {
            biased;
            interrupt = interrupted => Err(interrupt),
            flow = AssertUnwindSafe(work).catch_unwind() => Ok(flow.unwrap_or_else(bug)),
            halt = halted => match halt {
                Halt::Failed(failure) => Ok(Err(failure.into())),
                Halt::Lost | Halt::Exhausted => Err(Interrupt::Lost),
            },
            never = self.keep_store_current() => match never {},
        }
    }

    /// Stores how the run ended.
    async fn conclude(&self, ending: Result<Flow<Content>, Interrupt>) {
        let end = |status| self.set(Custody::Release(None), status);
        let stored = match ending {
            Err(Interrupt::Lost) => return self.lost().await,
            Err(Interrupt::Cancel { by }) => {
                let canceling = |task: &mut Task| {
                    transitions::cancel(task, &by);
                    None
                };
                self.save(Custody::Release(None), canceling).await
            }
            Err(Interrupt::HandBack) if !self.runner.services.generation().tasks.durable => {
                end(Status::failed(&interrupted())).await
            }
            Err(Interrupt::HandBack) => {
                self.set(Custody::Release(Some(Utc::now())), Status::now(TaskState::Working, None)).await
            }
            Ok(Err(Stop::Parked(parked))) => {
                let approvals = self.runner.services.generation().approvals;
                self.save(Custody::Release(None), |task| Some(transitions::wait(task, &parked, approvals))).await
            }
            Ok(Err(Stop::Failed(failure))) => end(Status::failed(&failure)).await,
            Ok(Ok(rest)) => {
                let last = self.output.lock().finish(rest);
                if let Some(event) = last {
                    self.feed.publish_for(&self.handle, event);
                }
                end(Status::now(TaskState::Completed, None)).await
            }
        };
        if let Err(failure) = stored {
            // The answer, the question or a step may be what the store refuses, so the task ends without them.
            if let Some(journal) = self.handle.journal.get() {
                journal.mark_saved(&journal.unsaved());
            }
            let failing = |task: &mut Task| {
                task.answer = Default::default();
                move_on(task, Status::failed(&failure));
                None
            };
            if let Err(failure) = self.save(Custody::Release(None), failing).await {
                tracing::error!(
                    "a task's end could not be stored: {failure}; it is taken up again in {RETAKE_AFTER:?}"
                );
                let runner = self.runner.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(RETAKE_AFTER).await;
                    runner.doubt();
                });
            }
        }
    }

    async fn lost(&self) {
        self.handle.stop(Interrupt::Lost);
        self.feed.end_run(&self.handle);
        self.runner.doubt();
        self.runner.refresh(&self.feed).await.unwrap_or_else(|failure| tracing::debug!("{failure}"));
    }
}

fn interrupted() -> Failure {
    FailureKind::OutcomeUnknown
        .because("the gateway stopped before this task ended; check what it did before you repeat it")
}
