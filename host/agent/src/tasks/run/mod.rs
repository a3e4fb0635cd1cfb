//! One run of a task: from when this process takes it until it ends, parks, or is lost.

mod control;
mod saving;
mod watching;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
};

use chrono::Utc;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use sandgate_core::{
    Custody, Failure, FailureKind, Lease, Outcome, Progress, Result, Status, Task, TaskRecord, TaskState, Waiting,
    trace,
};
use tracing::Instrument;

pub(super) use self::control::{Control, Stop};
use super::{
    Plan, Runner, Work,
    feed::Feed,
    output::Output,
    transitions::{self, move_on},
};
use crate::journal::{Halt, Journal, persistently};

struct Run {
    runner: Arc<Runner>,
    feed: Arc<Feed>,
    control: Arc<Control>,
    output: Mutex<Output>,
    unshared: Mutex<Vec<Progress>>,
    /// Held while an open call waits for a person. A task waits for one at a time.
    asking: tokio::sync::Mutex<()>,
}

impl Runner {
    /// Runs a task that has just been stored.
    pub(super) fn begin(self: &Arc<Self>, feed: Arc<Feed>, journal: Arc<Journal>, plan: Plan, work: Work) {
        let run = self.new_run(feed, 1);
        run.attach(journal);
        self.spawn(run.clone(), plan.trace.as_deref(), async move { work(run).await }.boxed());
    }

    /// Runs a task that this process has taken from the store.
    pub(super) fn resume(self: &Arc<Self>, feed: Arc<Feed>, TaskRecord { plan, waiting, epoch, .. }: TaskRecord) {
        let run = self.new_run(feed, epoch.unwrap_or_default());
        // Whoever followed it before is elsewhere, and has not yet said so.
        run.control.shared.store(true, Ordering::Relaxed);
        let plan = super::plan::stored(plan).ok();
        let parent = plan.as_ref().and_then(|plan| plan.trace.clone());
        self.spawn(
            run.clone(),
            parent.as_deref(),
            async move { run.wake(plan.ok_or_else(interrupted)?, waiting).await }.boxed(),
        );
    }

    fn new_run(self: &Arc<Self>, feed: Arc<Feed>, epoch: i64) -> Arc<Run> {
        let control = Arc::new(Control { epoch, ..Control::default() });
        feed.set_run(control.clone());
        let output = Mutex::new(Output::after(feed.with_task(|task| task.answer.clone())));
        Arc::new(Run {
            runner: self.clone(),
            feed,
            control,
            output,
            unshared: Mutex::default(),
            asking: Default::default(),
        })
    }

    fn spawn(&self, run: Arc<Run>, parent: Option<&str>, work: BoxFuture<'static, Outcome>) {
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
            run.feed.end_run(&run.control);
            drop(run.control.ended.set(()));
        };
        self.running.spawn(running.instrument(logged).instrument(traced));
    }
}

impl Run {
    fn attach(&self, journal: Arc<Journal>) {
        journal.attach(
            self.runner.services.store.clone(),
            Lease { task: self.feed.id.clone(), epoch: self.control.epoch },
        );
        drop(self.control.journal.set(journal));
    }

    /// Ends a wait whose time is up, and does the plan's work over the journal.
    async fn wake(self: Arc<Self>, plan: Plan, waiting: Option<Waiting>) -> Outcome {
        let (runner, id) = (&self.runner, &self.feed.id);
        if let Some(waiting) = waiting {
            persistently(|| runner.lapse(id, &waiting.step.path)).await?;
        }
        if self.feed.with_task(|task| task.status.state == TaskState::Submitted) {
            self.set(Custody::Keep, Status::now(TaskState::Working, None)).await?;
        }
        let journal = Arc::new(Journal::resuming(persistently(|| runner.store().steps(id)).await?)?);
        self.attach(journal.clone());
        let task = self.feed.with_task(Task::clone);
        plan.perform(runner, &task, journal, self.clone()).await
    }

    /// Does the work, until it ends or is stopped.
    async fn drive(&self, work: impl Future<Output = Outcome>) -> Result<Outcome, Stop> {
        let bug = |_| Err(FailureKind::Failed.because("the gateway hit a bug; its log has the details"));
        let halted = async { self.control.journal.wait().await.halted().await };
        tokio::select! {
            biased;
            stop = self.control.stopped.wait() => Err(*stop),
            outcome = AssertUnwindSafe(work).catch_unwind() => Ok(outcome.unwrap_or_else(bug)),
            halt = halted => match halt {
                Halt::Failed(failure) => {
                    self.control.journal.wait().await.forget_waits();
                    Ok(Err(failure))
                }
                Halt::Lost | Halt::Exhausted => Err(Stop::Lost),
            },
            never = self.keep_store_current() => match never {},
        }
    }

    /// Stores how the run ended.
    async fn conclude(&self, ending: Result<Outcome, Stop>) {
        let waits = self.control.journal.get().map(|journal| journal.waits()).unwrap_or_default();
        let end = |status| self.set(Custody::Release(None), status);
        let stored = match (ending, waits.first()) {
            (Err(Stop::Lost), _) => return self.lost().await,
            (Err(Stop::Cancel), _) => end(Status::now(TaskState::Canceled, None)).await,
            (Err(Stop::HandBack), _) if !self.runner.toolbox.load().tasks.durable => {
                end(Status::failed(&interrupted())).await
            }
            (Err(Stop::HandBack), _) => {
                self.set(Custody::Release(Some(Utc::now())), Status::now(TaskState::Working, None)).await
            }
            (Ok(_), Some(first)) => {
                let upstream_tasks: Vec<_> = waits.iter().filter_map(|wait| wait.upstream_task.clone()).collect();
                let approvals = self.runner.toolbox.load().approvals;
                let parking = |task: &mut Task| {
                    let waiting = transitions::wait(task, first.step.clone(), &first.asked, approvals);
                    Some(Waiting { upstream_tasks: upstream_tasks.clone(), ..waiting })
                };
                self.save(Custody::Release(None), parking).await
            }
            (Ok(Err(failure)), None) => end(Status::failed(&failure)).await,
            (Ok(Ok(rest)), None) => {
                let last = self.output.lock().finish(rest);
                last.into_iter().for_each(|event| self.feed.publish_for(&self.control, event));
                end(Status::now(TaskState::Completed, None)).await
            }
        };
        if let Err(failure) = stored {
            // The answer or the question may be what the store refuses.
            let failing = |task: &mut Task| {
                task.answer = Default::default();
                move_on(task, Status::failed(&failure));
                None
            };
            let stored = self.save(Custody::Release(None), failing).await;
            stored.unwrap_or_else(|failure| tracing::error!("a task's end could not be stored: {failure}"));
        }
    }

    async fn lost(&self) {
        self.control.stop(Stop::Lost);
        self.feed.end_run(&self.control);
        self.runner.doubt();
        self.runner.refresh(&self.feed).await.unwrap_or_else(|failure| tracing::debug!("{failure}"));
    }
}

fn interrupted() -> Failure {
    FailureKind::OutcomeUnknown
        .because("the gateway stopped before this task ended; check what it did before you repeat it")
}
