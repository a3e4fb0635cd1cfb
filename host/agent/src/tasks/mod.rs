//! The task runner. A task belongs to the store, not to a connection or a process.
//!
//! One `run` at a time has a task, under a lease. Anyone may `amend` one, if it has not changed since they looked. A
//! `feed` shows it to this process's followers, whichever process runs it.

mod amend;
mod event_log;
mod feed;
mod hooks;
mod job;
mod open_conversations;
mod output;
mod promotion;
mod replay;
mod run;
#[cfg(test)]
mod simulation;
mod transitions;
mod upkeep;

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture};
use parking_lot::Mutex;
use sandgate_core::{
    Admission, Admitted, Content, Failure, FailureKind, Following, Hook, News, Pool, Result, Signal, Store, Task,
    TaskRecord, TaskState, Unattended, Watcher, abridge, new_id,
};
use tokio::sync::{Notify, RwLock};
use tokio_util::task::TaskTracker;

use self::{feed::Feed, job::Plan, open_conversations::OpenConversations, run::Interrupt};
pub(crate) use self::{
    job::{Job, Work, origin_of},
    promotion::{Promotion, run_promotable},
    transitions::{is_own_call, too_late},
};
pub use self::{replay::Replayed, transitions::Decision};
use crate::{
    journal::{Flow, Journal},
    pipeline::Services,
};

/// How many tasks one process runs at once.
const MAX_RUNNING: usize = 50_000;

/// The bytes of the large messages that those may have together.
const MAX_BYTES: usize = 128 << 20;
const LARGE: usize = 64 << 10;

pub(crate) struct Runner {
    id: String,
    pub(crate) services: Arc<Services>,
    pub(crate) conversations: OpenConversations,
    feeds: Mutex<HashMap<String, Weak<Feed>>>,
    running: TaskTracker,
    places: Arc<Pool>,
    bytes: Arc<Pool>,
    hooks_due: Notify,
    /// Why the lease could not be renewed the last time.
    trouble: Mutex<Option<Failure>>,
    /// Set when a write that takes a task has failed, since it may have been made all the same.
    in_doubt: AtomicBool,
    /// Shared from a write that takes a task until that has its run, so that it never looks forgotten.
    taking: RwLock<()>,
}

/// What a task starts from.
pub(crate) struct NewTask {
    pub(crate) task: Task,
    pub(crate) plan: Plan,
    pub(crate) key: Option<String>,
    pub(crate) hook: Option<Hook>,
    pub(crate) most_at_once: Option<u32>,
    pub(crate) journal: Arc<Journal>,
    /// Used if it can begin at once. Otherwise its job is made from the plan.
    pub(crate) start: Start,
}

/// Starts a job, or takes over one that is under way, for the run that watches it.
pub(crate) type Start = Box<dyn FnOnce(Arc<dyn Watcher>) -> BoxFuture<'static, Flow<Content>> + Send>;

impl Runner {
    pub(crate) async fn new(services: Arc<Services>) -> Result<Arc<Self>> {
        let runner = Arc::new(Self {
            id: new_id(),
            services,
            conversations: OpenConversations::default(),
            feeds: Mutex::default(),
            running: TaskTracker::new(),
            places: Pool::new(MAX_RUNNING, "50,000 tasks that may run at once"),
            bytes: Pool::new(MAX_BYTES, "128 MiB that the messages of running tasks may have"),
            hooks_due: Notify::new(),
            trouble: Mutex::default(),
            in_doubt: AtomicBool::new(false),
            taking: RwLock::default(),
        });
        runner.keep_alive().await?;
        Ok(runner)
    }

    fn store(&self) -> &dyn Store {
        &*self.services.store
    }

    pub(crate) fn trouble(&self) -> Option<Failure> {
        self.trouble.lock().clone()
    }

    /// Stores a task, and runs it when its context is free.
    pub(crate) async fn start(self: &Arc<Self>, new: NewTask) -> Result<Following> {
        if self.running.is_closed() {
            return Err(FailureKind::Unavailable.because("the gateway is shutting down; send the message again"));
        }
        if self.running.len() >= MAX_RUNNING {
            return Err(overloaded(
                FailureKind::Unavailable.because(format!("{MAX_RUNNING} tasks are running")),
                "overload",
            ));
        }
        let (owner, size) = (&new.task.owner, charge_for(&new.task));
        let bytes = if size > 0 { Some(self.bytes.take(owner, size, Pool::PATIENCE).await?) } else { None };
        let (shares, start) = ((self.places.try_take(owner, 1)?, bytes), new.start);
        let start = Box::new(move |run| {
            let work = start(run);
            async move {
                let _held_while_it_runs = shares;
                work.await
            }
            .boxed()
        });
        let (runner, new) = (self.clone(), NewTask { start, ..new });
        self.to_the_end(async move { runner.admit(new).await }).await
    }

    /// Spawns the work, so that a client that drops cannot leave it half done.
    async fn to_the_end<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.running.spawn(work).await.map_err(|error| FailureKind::Failed.because(error))?
    }

    async fn admit(self: Arc<Self>, new: NewTask) -> Result<Following> {
        let NewTask { task, plan, key, hook, most_at_once, journal, start } = new;
        let (steps, stored_plan) = (journal.unsaved(), serde_json::json!(plan));
        journal.keep_builds(self.store()).await?;
        let admission = Admission {
            task: &task,
            plan: &stored_plan,
            runner: &self.id,
            key: key.as_deref(),
            most_at_once,
            steps: &steps,
            hook: hook.as_ref(),
        };
        let taking = self.taking.read().await;
        let admitted = self.store().admit(admission).await.inspect_err(|_| self.doubt())?;
        if hook.is_some() {
            self.hooks_due.notify_one();
        }
        match admitted {
            Admitted::Running => {
                journal.mark_saved(&steps);
                let feed = self.feed(task, 1);
                let following = feed.follow();
                self.begin(feed, journal, plan.trace, start);
                Ok(following)
            }
            Admitted::Queued => {
                drop(taking);
                let mut task = task;
                task.status.state = TaskState::Submitted;
                let conversation = task.conversation();
                let feed = self.feed(task, 1);
                let following = feed.follow();
                // The task before it may have ended in the same moment.
                self.take_up(Unattended::Next(&conversation)).await;
                Ok(following)
            }
            Admitted::Known(id) => self.follow(&id).await,
            Admitted::Taken => Err(FailureKind::Invalid.because("that task id is taken")),
            Admitted::Busy => {
                let (owner, most) = (task.owner, most_at_once.unwrap_or_default());
                let reason = format!("caller {owner} already has {most} tasks running (concurrent_tasks)");
                Err(overloaded(FailureKind::OverLimit.because(reason), "concurrent_tasks"))
            }
        }
    }

    fn doubt(&self) {
        self.in_doubt.store(true, Ordering::Relaxed);
    }

    /// The task's feed, which is made of this version if it has none.
    fn feed(&self, task: Task, version: i64) -> Arc<Feed> {
        let mut feeds = self.feeds.lock();
        if let Some(feed) = feeds.get(&task.id).and_then(Weak::upgrade) {
            return feed;
        }
        let feed = Arc::new(Feed::new(task, version));
        feeds.insert(feed.id.clone(), Arc::downgrade(&feed));
        feed
    }

    fn known_feed(&self, id: &str) -> Option<Arc<Feed>> {
        self.feeds.lock().get(id).and_then(Weak::upgrade)
    }

    fn all_feeds(&self) -> Vec<Arc<Feed>> {
        let mut feeds = self.feeds.lock();
        feeds.retain(|_, feed| feed.strong_count() > 0);
        feeds.values().filter_map(Weak::upgrade).collect()
    }

    async fn record(&self, id: &str) -> Result<TaskRecord> {
        self.store().task(id).await?.ok_or_else(|| no_such_task(id))
    }

    /// The task's feed, if this process has one that is not behind the store. Only the version is read for that.
    async fn current_feed(&self, id: &str) -> Result<Option<Arc<Feed>>> {
        let Some(feed) = self.known_feed(id) else { return Ok(None) };
        let stored = self.store().versions(&[id.into()]).await?.pop();
        Ok(stored.is_some_and(|(_, version)| version <= feed.version()).then_some(feed))
    }

    /// Any task, whoever it belongs to. If it runs here, its answer is newer than the store's.
    pub(crate) async fn task(&self, id: &str) -> Result<Task> {
        if let Some(feed) = self.current_feed(id).await? {
            return Ok(feed.with_task(Task::clone));
        }
        let record = self.record(id).await?;
        Ok(self.known_feed(id).and_then(|feed| feed.task_since(record.version)).unwrap_or(record.task))
    }

    /// The same, with what happens to it from here on.
    pub(crate) async fn follow(&self, id: &str) -> Result<Following> {
        if let Some(feed) = self.current_feed(id).await? {
            if feed.run().is_none() {
                self.signal(id, News::Followed).await;
            }
            return Ok(feed.follow());
        }
        let record = self.record(id).await?;
        if record.task.status.state.is_terminal() {
            return Ok(Following { task: record.task, events: futures::stream::empty().boxed() });
        }
        let feed = self.feed(record.task, record.version);
        // It is read again now that it has a feed, so that no change falls between the two.
        self.refresh(&feed).await?;
        Ok(feed.follow())
    }

    /// Brings a feed up to date with the store.
    async fn refresh(&self, feed: &Feed) -> Result<()> {
        let changing = feed.changing.lock().await;
        let record = self.record(&feed.id).await?;
        let runs_elsewhere = feed.adopt(&record);
        drop(changing);
        if runs_elsewhere {
            self.signal(&feed.id, News::Followed).await;
        }
        Ok(())
    }

    async fn signal(&self, task: &str, news: News) {
        let signal = Signal { from: self.id.clone(), task: task.into(), news };
        // Those whom it would have told look for themselves.
        self.store().signal(&signal).await.unwrap_or_else(|failure| tracing::debug!("{failure}"));
    }

    /// Takes no more tasks, gives the running ones `grace` to end, and hands the rest back to the store.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.running.close();
        if tokio::time::timeout(grace, self.running.wait()).await.is_err() {
            self.all_feeds().iter().filter_map(|feed| feed.run()).for_each(|run| run.stop(Interrupt::HandBack));
            drop(tokio::time::timeout(Duration::from_secs(5), self.running.wait()).await);
        }
        self.all_feeds().iter().for_each(|feed| feed.close());
    }
}

/// What a running task counts to the bytes of large messages.
fn charge_for(task: &Task) -> usize {
    let size: usize = task.history.iter().map(|message| message.content.weight()).sum();
    if size > LARGE { size.min(MAX_BYTES / 2) } else { 0 }
}

fn overloaded(failure: Failure, reason: &'static str) -> Failure {
    metrics::counter!("sandgate_requests_refused_total", "reason" => reason).increment(1);
    failure.with(Failure::RETRY_AFTER, 1)
}

/// The same sentence for a task that is missing and one that is another caller's.
pub(crate) fn no_such_task(id: &str) -> Failure {
    FailureKind::NotFound.because(format!("there is no task {:?}", abridge(id, 100)))
}
