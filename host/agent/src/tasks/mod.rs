//! The task runner. A task belongs to the gateway, not to the connection that started it.

mod live;
mod promotion;
mod turns;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use sandgate_core::{
    Content, ContextKey, Failure, FailureKind, Following, Message, Object, Outcome, Result, Status, Store, Task,
    TaskFilter, TaskPage, TaskState, new_id,
};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

pub use self::live::Decision;
use self::turns::Turns;
pub(crate) use self::{live::Live, promotion::run_promotable};
use crate::Approvals;

/// How many unfinished tasks one process holds.
const MAX_LIVE: usize = 50_000;
/// A process that has not renewed its lease for this long is gone, and its tasks with it.
const LEASE: Duration = Duration::from_secs(15);

pub(crate) struct Runner {
    id: String,
    store: Arc<dyn Store>,
    live: Mutex<HashMap<String, Arc<Live>>>,
    turns: Turns,
    running: TaskTracker,
}

/// What a task starts from.
pub(crate) struct NewTask {
    pub(crate) id: String,
    pub(crate) context: ContextKey,
    pub(crate) message: Message,
    pub(crate) approvals: Approvals,
}

impl Runner {
    pub(crate) async fn new(store: Arc<dyn Store>) -> Result<Arc<Self>> {
        let runner =
            Self { id: new_id(), store, live: Mutex::default(), turns: Turns::default(), running: TaskTracker::new() };
        runner.renew().await?;
        let runner = Arc::new(runner);
        let weak = Arc::downgrade(&runner);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(LEASE / 3).await;
                let Some(runner) = weak.upgrade() else { return };
                if let Err(failure) = runner.renew().await {
                    tracing::error!("{failure}");
                }
            }
        });
        Ok(runner)
    }

    async fn renew(&self) -> Result<()> {
        self.store.renew_lease(&self.id, LEASE).await?;
        let ended = self.store.end_orphans(&Status::failed(&interrupted())).await?;
        if ended > 0 {
            tracing::warn!(tasks = ended, "tasks of a gateway that stopped without warning were marked as failed");
        }
        Ok(())
    }

    /// Stores a task, and then runs `work` for it when its context is free.
    pub(crate) async fn start<F>(
        self: &Arc<Self>,
        new: NewTask,
        work: impl FnOnce(Arc<Live>) -> F + Send + 'static,
    ) -> Result<Following>
    where
        F: Future<Output = Outcome> + Send,
    {
        if self.running.is_closed() {
            return Err(FailureKind::Unavailable.because("the gateway is shutting down; send the message again"));
        }
        if self.running.len() >= MAX_LIVE {
            return Err(FailureKind::Unavailable.because(format!("{MAX_LIVE} tasks are unfinished; try again later")));
        }
        let mut place = self.turns.join(&new.context);
        let task = Task {
            id: new.id,
            context_id: new.context.id.clone(),
            agent: new.context.agent.clone(),
            owner: new.context.owner.clone(),
            status: Status::now(if place.is_first() { TaskState::Working } else { TaskState::Submitted }, None),
            answer: Content::default(),
            history: vec![new.message],
            metadata: Object::new(),
        };
        let (acknowledge, acknowledged) = oneshot::channel();
        let runner = self.clone();
        // Spawned before it is stored, so that a client that drops cannot leave a stored task that nobody runs.
        self.running.spawn(async move {
            let id = task.id.clone();
            match runner.store.insert_task(&task, &runner.id).await {
                Ok(true) => {}
                Ok(false) => return drop(acknowledge.send(Err(FailureKind::Invalid.because("that task id is taken")))),
                Err(failure) => return drop(acknowledge.send(Err(failure))),
            }
            let live = Arc::new(Live::new(task, runner.store.clone(), new.approvals));
            runner.live.lock().insert(id.clone(), live.clone());
            drop(acknowledge.send(Ok(live.follow())));
            let working = async {
                live.begin(place).await?;
                let work = std::panic::AssertUnwindSafe(work(live.clone())).catch_unwind();
                work.await.unwrap_or_else(|_| {
                    Err(FailureKind::Failed.because("the gateway hit a bug; its log has the details"))
                })
            };
            live.run(working).await;
            runner.live.lock().remove(&id);
        });
        acknowledged.await.unwrap_or_else(|_| Err(interrupted()))
    }

    pub(crate) fn live(&self, id: &str) -> Option<Arc<Live>> {
        self.live.lock().get(id).cloned()
    }

    /// The task in this context that has waited longest for its caller's answer.
    pub(crate) fn asking_in(&self, context: &ContextKey) -> Option<Arc<Live>> {
        let live = self.live.lock();
        let asking = live.values().filter_map(|live| Some((live.asking_since(context)?, live)));
        asking.min_by_key(|(since, _)| *since).map(|(_, live)| live.clone())
    }

    /// Any task, whoever it belongs to.
    pub(crate) async fn follow(&self, id: &str) -> Result<Following> {
        if let Some(live) = self.live(id) {
            return Ok(live.follow());
        }
        let task = self.store.task(id).await?.ok_or_else(|| no_such_task(id))?;
        Ok(Following { task, events: futures::stream::empty().boxed() })
    }

    pub(crate) async fn cancel(&self, id: &str) -> Result<Task> {
        let mut following = self.follow(id).await?;
        match self.live(id) {
            Some(live) => live.stop(Status::now(TaskState::Canceled, None)),
            None if !following.task.status.state.is_terminal() && following.next().await.is_none() => {
                return Err(elsewhere(id));
            }
            None => {}
        }
        while following.next().await.is_some() {}
        Ok(following.task)
    }

    pub(crate) async fn list(&self, filter: &TaskFilter) -> Result<TaskPage> {
        self.store.tasks(filter).await
    }

    /// Takes no more tasks, gives the running ones `grace` to end, and fails the rest.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.running.close();
        let stop = |only_parked: bool| {
            let live = self.live.lock();
            let stopping = live.values().filter(|live| !only_parked || live.is_parked());
            stopping.for_each(|live| live.stop(Status::failed(&interrupted())));
        };
        stop(true);
        if tokio::time::timeout(grace, self.running.wait()).await.is_err() {
            stop(false);
            drop(tokio::time::timeout(Duration::from_secs(5), self.running.wait()).await);
        }
    }
}

/// The same sentence for a task that is missing and one that is another caller's.
pub(crate) fn no_such_task(id: &str) -> Failure {
    FailureKind::NotFound.because(format!("there is no task {:?}", sandgate_core::abridge(id, 100)))
}

pub(crate) fn elsewhere(id: &str) -> Failure {
    FailureKind::Unavailable
        .because(format!("task {id} belongs to another gateway process, or to one that has just stopped"))
}

fn interrupted() -> Failure {
    FailureKind::OutcomeUnknown
        .because("the gateway stopped before this task ended; check what it did before you repeat it")
}
