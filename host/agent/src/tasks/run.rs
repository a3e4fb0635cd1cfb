//! One run of a task: from when this process takes it until it ends, parks, or is lost.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use chrono::Utc;
use futures::FutureExt;
use parking_lot::Mutex;
use sandgate_core::{
    Custody, Event, Failure, FailureKind, Guard, Held, Hook, Lease, News, Outcome, Progress, Question, Result, Save,
    Status, Step, Task, TaskRecord, TaskState, Update, Waiting, Watcher, new_id, trace,
};
use tokio::sync::{Notify, SetOnce};
use tracing::Instrument;

use super::{
    Plan, Runner, Work,
    feed::Feed,
    output::Output,
    transitions::{self, move_on, work_on},
};
use crate::journal::{Asked, Halt, Journal, persistently};

/// How often a streamed answer is stored for followers on other replicas, and how many steps may wait to be told.
const SHARE_EVERY: Duration = Duration::from_millis(100);
const MAX_UNSHARED: usize = 256;

/// Why a run is ended from outside.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Cancel,
    /// The process is stopping.
    HandBack,
    /// The task is no longer this run's.
    Lost,
}

/// What the rest of the process has of a run.
#[derive(Default)]
pub(super) struct Control {
    pub(super) epoch: i64,
    /// Someone else has changed the stored task.
    pub(super) amended: Notify,
    pub(super) journal: SetOnce<Arc<Journal>>,
    stopped: SetOnce<Stop>,
    ended: SetOnce<()>,
    /// Whether another replica may follow the task.
    shared: AtomicBool,
    /// The stored task is behind.
    stale: Notify,
}

impl Control {
    pub(super) fn stop(&self, stop: Stop) {
        // The first reason stands.
        drop(self.stopped.set(stop));
    }

    pub(super) async fn ended(&self) {
        self.ended.wait().await;
    }

    pub(super) fn share(&self) {
        if !self.shared.swap(true, Ordering::Relaxed) {
            self.stale.notify_one();
        }
    }
}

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
        self.spawn(run.clone(), plan.trace.as_deref(), async move { work(run).await });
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
            async move { run.wake(plan.ok_or_else(interrupted)?, waiting).await },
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

    fn spawn(&self, run: Arc<Run>, parent: Option<&str>, work: impl Future<Output = Outcome> + Send + 'static) {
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
            run.conclude(run.drive(Box::pin(work)).await).await;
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

    async fn set(&self, custody: Custody<'_>, status: Status) -> Result<()> {
        let setting = |task: &mut Task| {
            move_on(task, status.clone());
            None
        };
        self.save(custody, setting).await
    }

    /// Stores a change, however long that takes, and only then lets anyone see it. `edit` gives what the task waits for.
    async fn save(&self, custody: Custody<'_>, edit: impl Fn(&mut Task) -> Option<Waiting>) -> Result<()> {
        if !persistently(|| self.try_to_save(custody, &edit)).await? {
            self.lost().await;
        }
        Ok(())
    }

    async fn try_to_save(&self, custody: Custody<'_>, edit: &impl Fn(&mut Task) -> Option<Waiting>) -> Result<bool> {
        let (store, journal) = (self.runner.store(), self.control.journal.get());
        let changing = self.feed.changing.lock().await;
        let mut task = self.feed.with_task(Task::clone);
        let since = task.status.at;
        let waiting = edit(&mut task);
        let usage = journal.map(|journal| journal.usage()).filter(|usage| *usage != Default::default());
        task.metadata.extend(usage.map(|usage| ("usage".into(), serde_json::json!(usage))));
        // While the work goes on, it stores its own steps, in their order.
        let (custody, steps) = match (custody, journal) {
            (Custody::Release(wake), Some(journal)) => {
                if !task.status.state.is_terminal() {
                    journal.keep_builds(store).await?;
                }
                (Custody::Release(waiting.as_ref().map(|waiting| waiting.until).or(wake)), journal.unsaved())
            }
            _ => (custody, Vec::new()),
        };
        let (guard, is_news) = (Guard::Epoch(self.control.epoch), task.status.at != since);
        let hook = (task.is_held() && self.runner.toolbox.load().courier.tells_approvers()).then(|| Hook {
            id: Hook::APPROVERS.into(),
            url: String::new(),
            settings: Default::default(),
        });
        let save = Save {
            task: &task,
            waiting: waiting.as_ref(),
            guard,
            custody,
            steps: &steps,
            is_news,
            hook: hook.as_ref(),
        };
        let Some(saved) = store.save(save).await? else { return Ok(false) };
        self.feed.stored(&task, saved);
        drop(changing);
        self.share_steps().await;
        self.runner.after(&task, saved, self.control.shared.load(Ordering::Relaxed)).await;
        Ok(true)
    }

    async fn share_steps(&self) {
        let steps = std::mem::take(&mut *self.unshared.lock());
        for step in steps {
            self.runner.signal(&self.feed.id, News::Progress(step)).await;
        }
    }

    /// Stores the answer so far for other replicas' followers, and takes back a question whose asker has gone.
    async fn keep_store_current(&self) -> std::convert::Infallible {
        loop {
            self.control.stale.notified().await;
            self.share_steps().await;
            tokio::time::sleep(SHARE_EVERY).await;
            let _not_asking = self.asking.lock().await;
            let stored = self.save(Custody::Keep, |task| task.is_at_rest().then(|| work_on(task)).and(None)).await;
            stored.unwrap_or_else(|failure| tracing::debug!("{failure}"));
        }
    }

    /// Waits for a person with the call still open, since it cannot be resumed. The reply may come to any replica.
    async fn wait(&self, asked: Asked) -> Outcome {
        struct Withdraws<'a>(&'a Control);
        impl Drop for Withdraws<'_> {
            fn drop(&mut self) {
                self.0.stale.notify_one();
            }
        }
        let (_asking, _withdraws) = (self.asking.lock().await, Withdraws(&self.control));
        let ((kind, name), runner, id) = (asked.subject(), &self.runner, &self.feed.id);
        let (step, until) = (Step::begin(format!("/open/{}", new_id()), kind, name), Mutex::new(Utc::now()));
        let waiting = |task: &mut Task| {
            let waiting = transitions::wait(task, step.clone(), &asked, runner.toolbox.load().approvals);
            *until.lock() = waiting.until;
            Some(waiting)
        };
        self.control.shared.store(true, Ordering::Relaxed);
        self.save(Custody::Keep, waiting).await?;
        loop {
            let left = (*until.lock() - Utc::now()).to_std().unwrap_or_default();
            if tokio::time::timeout(left, self.control.amended.notified()).await.is_err() {
                persistently(|| runner.lapse(id, &step.path)).await?;
            }
            let steps = persistently(|| runner.store().steps(id)).await?;
            if let Some(outcome) = steps.iter().find(|stored| stored.path == step.path).and_then(Step::recalled) {
                return outcome;
            }
        }
    }
}

#[async_trait]
impl Watcher for Run {
    fn update(&self, update: Update) {
        let event = match update {
            Update::Progress(step) => Event::Progress(step),
            Update::Relayed { note: Some(text), .. } => Event::Progress(Progress::Note { text }),
            Update::Relayed { note: None, .. } | Update::Detached => return,
            Update::Retract => return *self.output.lock() = Output::Fresh,
            Update::Output(part) => match self.output.lock().chunk(part) {
                Some(event) => event,
                None => return,
            },
        };
        if self.control.shared.load(Ordering::Relaxed) {
            let mut unshared = self.unshared.lock();
            if let (Event::Progress(step), ..MAX_UNSHARED) = (&event, unshared.len()) {
                unshared.push(step.clone());
            }
            self.control.stale.notify_one();
        }
        self.feed.publish_for(&self.control, event);
    }

    async fn ask(&self, question: Question) -> Outcome {
        self.wait(Asked::Question(question)).await
    }

    async fn approve(&self, call: Held) -> Result<()> {
        self.wait(Asked::Approval(call)).await.map(drop)
    }
}

fn interrupted() -> Failure {
    FailureKind::OutcomeUnknown
        .because("the gateway stopped before this task ended; check what it did before you repeat it")
}
