//! What the runner does by itself: it keeps its lease and its feeds current, and takes up tasks that nobody runs.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak, atomic::Ordering},
    time::{Duration, Instant},
};

use chrono::Utc;
use futures::StreamExt;
use sandgate_core::{Event, News, Result, Saved, Signal, Task, TaskState, Unattended};

use super::{MAX_RUNNING, Runner};
use crate::{AUDIT, TaskSettings};

/// How often the store is looked at for what no signal has told.
const TICK: Duration = Duration::from_millis(500);

/// How many tasks are taken up at once.
const BATCH: usize = 256;

impl Runner {
    /// Takes a lease, and from then on keeps it, and hears of other processes' changes.
    pub(super) async fn keep_alive(self: &Arc<Self>) -> Result<()> {
        let TaskSettings { lease, retention, .. } = self.services.generation().tasks;
        self.store().renew_lease(&self.id, lease).await?;
        self.every(lease / 4, move |runner| async move {
            let trouble = runner.store().renew_lease(&runner.id, lease).await.err();
            match (&std::mem::replace(&mut *runner.trouble.lock(), trouble.clone()), trouble) {
                (None, Some(failure)) => tracing::error!("{failure}"),
                (Some(_), None) => tracing::info!("the store is back"),
                _ => {}
            }
        });
        self.every(TICK, |runner| async move { quietly(runner.poll_feeds().await) });
        self.every(crate::USAGE_INTERVAL, |runner| async move {
            quietly(runner.services.usage.flush(runner.store()).await)
        });
        // Another replica may be the one that prunes.
        self.every(
            prune_interval(retention) / 2,
            |runner| async move { quietly(runner.keep_conversations_active().await) },
        );
        let (weak, mut signals) = (Arc::downgrade(self), self.store().signals());
        tokio::spawn(async move {
            while let Some((signal, runner)) = signals.next().await.zip(Weak::upgrade(&weak)) {
                runner.hear(signal).await;
            }
        });
        Ok(())
    }

    /// From now on, runs the tasks that nobody does, posts to webhooks, probes the models, and deletes what is old.
    pub(crate) fn attend(self: &Arc<Self>) {
        let settings = self.services.generation().tasks;
        let last_trouble = Arc::new(parking_lot::Mutex::new(None::<Instant>));
        self.every(TICK.min(settings.lease / 4), move |runner| {
            let last_trouble = last_trouble.clone();
            async move {
                if runner.trouble().is_some() {
                    return *last_trouble.lock() = Some(Instant::now());
                }
                runner.take_up(Unattended::Due).await;
                // When the store was lost, so was everyone's lease. The others get time to renew theirs.
                if last_trouble.lock().is_none_or(|at| at.elapsed() > settings.lease) {
                    runner.take_up(Unattended::Orphaned).await;
                }
                if runner.in_doubt.swap(false, Ordering::Relaxed) {
                    runner.take_up_forgotten().await;
                }
            }
        });
        self.every(prune_interval(settings.retention), |runner| async move {
            let TaskSettings { retention, usage_retention, .. } = runner.services.generation().tasks;
            let before = retention.map(|kept| Utc::now() - kept);
            let pruning = async {
                runner.keep_conversations_active().await?;
                runner.store().prune_usage((Utc::now() - usage_retention).date_naive()).await?;
                runner.store().prune(before).await
            };
            pruning.await.unwrap_or_else(|failure| tracing::error!("nothing was pruned: {failure}"));
        });
        self.every(crate::model_health::PROBE_INTERVAL, |runner| async move {
            runner.services.model_health.probe(&runner.services.generation()).await;
        });
        tokio::spawn(super::hooks::deliver(Arc::downgrade(self)));
    }

    async fn keep_conversations_active(&self) -> Result<()> {
        self.store().keep_active(&self.conversations.all()).await
    }

    /// Does the chore now and after each pause, for as long as the runner is there.
    fn every<F: Future<Output = ()> + Send>(
        self: &Arc<Self>,
        pause: Duration,
        chore: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) {
        let weak = Arc::downgrade(self);
        tokio::spawn(async move {
            while let Some(runner) = weak.upgrade() {
                chore(runner).await;
                tokio::time::sleep(pause).await;
            }
        });
    }

    pub(super) async fn take_up(self: &Arc<Self>, which: Unattended<'_>) {
        let _taking = self.taking.read().await;
        while self.claim(which).await {}
    }

    /// Runs the tasks that the store has as this process's, and that have no run here.
    async fn take_up_forgotten(self: &Arc<Self>) {
        let _alone = self.taking.write().await;
        let own = self.all_feeds().into_iter().filter(|feed| feed.run().is_some());
        let own: HashSet<_> = own.map(|feed| feed.id.clone()).collect();
        if self.claim(Unattended::Forgotten(&own)).await {
            self.doubt();
        }
    }

    /// Takes one batch, and says whether there may be more.
    async fn claim(self: &Arc<Self>, which: Unattended<'_>) -> bool {
        if self.running.is_closed() || self.running.len() >= MAX_RUNNING {
            return false;
        }
        let records =
            self.store().claim(&self.id, which, BATCH).await.inspect_err(|_| self.doubt()).unwrap_or_default();
        let is_full = records.len() == BATCH;
        for record in records {
            let feed = self.feed(record.task.clone(), record.version);
            let _changing = feed.changing.lock().await;
            feed.adopt(&record);
            self.resume(feed.clone(), record);
        }
        is_full
    }

    /// What follows from a change that this process has stored.
    pub(super) async fn after(self: &Arc<Self>, task: &Task, saved: Saved, is_shared: bool) {
        let (id, state) = (task.id.as_str(), task.status.state);
        if state.is_terminal() {
            tracing::info!(task = id, caller = task.owner, state = state.as_str(), "task ended");
            metrics::counter!("sandgate_tasks_ended_total", "state" => state.as_str()).increment(1);
            if let Some(last) = task.control.past_holds.last() {
                let outcome = if state == TaskState::Completed { "ok" } else { task.status.failure().kind.as_str() };
                let (tool, verdict) = (last.hold.call.tool.as_str(), last.ending.as_str());
                tracing::info!(target: AUDIT, task = id, caller = task.owner, tool, verdict, outcome, "end");
            }
        }
        if let Some(hold) = task.control.hold() {
            tracing::info!(
                tool = hold.call.tool.as_str(),
                "a call is held; decide it with `sandgate tasks approve {id}`"
            );
        }
        if saved.has_hooks {
            self.hooks_due.notify_one();
        }
        if is_shared {
            self.signal(id, News::Changed).await;
        }
        if saved.frees_context {
            self.take_up(Unattended::Next(&task.conversation())).await;
        }
    }

    async fn hear(self: Arc<Self>, Signal { from, task, news }: Signal) {
        let Some(feed) = self.known_feed(&task).filter(|_| from != self.id) else { return };
        match news {
            News::Changed => quietly(self.refresh(&feed).await),
            News::Followed => {
                if let Some(run) = feed.run() {
                    run.share();
                }
            }
            News::Progress(step) => feed.publish(Event::Progress(step)),
        }
    }

    async fn poll_feeds(&self) -> Result<()> {
        let ids: Vec<_> = self.all_feeds().iter().map(|feed| feed.id.clone()).collect();
        let versions = HashMap::<_, _>::from_iter(self.store().versions(&ids).await?);
        for feed in ids.iter().filter_map(|id| self.known_feed(id)) {
            match versions.get(&feed.id) {
                Some(version) if feed.version() < *version => self.refresh(&feed).await?,
                Some(_) => {}
                // Its caller has been forgotten.
                None => feed.close(),
            }
        }
        Ok(())
    }
}

fn prune_interval(retention: Option<Duration>) -> Duration {
    const HOUR: Duration = Duration::from_secs(3600);
    retention.map_or(HOUR, |kept| (kept / 2).clamp(TICK, HOUR))
}

/// The lease's renewal reports a store that is down, and this will be tried again.
pub(super) fn quietly<T: Default>(done: Result<T>) -> T {
    done.inspect_err(|failure| tracing::debug!("{failure}")).unwrap_or_default()
}
