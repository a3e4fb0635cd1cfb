//! Storing a running task's changes.

use std::{sync::atomic::Ordering, time::Duration};

use sandgate_core::{Custody, Guard, Hook, News, Result, Save, Status, Suspension, Task};
use tokio::time::Instant;

use super::Run;
use crate::{
    journal::persistently,
    tasks::transitions::{move_on, work_on},
};

/// How often a streamed answer is stored for followers on other replicas.
const SHARE_EVERY: Duration = Duration::from_millis(100);

/// Each time stores the whole task, so a large one is stored less often: this many bytes a second, at most. What is
/// written then grows with the time that an answer takes, and not with the square of its size.
const SHARED_BYTES: f64 = 128e3;

impl Run {
    pub(super) async fn set(&self, custody: Custody<'_>, status: Status) -> Result<()> {
        let setting = |task: &mut Task| {
            move_on(task, status.clone());
            None
        };
        self.save(custody, setting).await
    }

    /// Stores a change, however long that takes, and only then lets anyone see it. `edit` gives what the task waits
    /// for.
    pub(super) async fn save(
        &self,
        custody: Custody<'_>,
        edit: impl Fn(&mut Task) -> Option<Suspension>,
    ) -> Result<()> {
        if !persistently(|| self.try_to_save(custody, &edit)).await? {
            self.lost().await;
        }
        Ok(())
    }

    async fn try_to_save(&self, custody: Custody<'_>, edit: &impl Fn(&mut Task) -> Option<Suspension>) -> Result<bool> {
        let (store, journal) = (self.runner.store(), self.handle.journal.get());
        let changing = self.feed.changing.lock().await;
        let mut task = self.feed.with_task(Task::clone);
        let since = task.status.at;
        let suspension = edit(&mut task);
        if let Some(journal) = journal {
            task.control.usage = journal.usage();
            task.control.labels = task.control.labels.union(journal.new_labels());
        }
        // While the work goes on, it stores its own steps, in their order.
        let (custody, steps) = match (custody, journal) {
            (Custody::Release(wake), Some(journal)) => {
                if !task.status.state.is_terminal() {
                    journal.keep_builds(store).await?;
                }
                (Custody::Release(suspension.as_ref().map(|suspension| suspension.until).or(wake)), journal.unsaved())
            }
            _ => (custody, Vec::new()),
        };
        let (guard, is_news) = (Guard::Epoch(self.handle.epoch), task.status.at != since);
        let hook = (task.is_held() && !self.runner.services.generation().approval_hooks.is_empty()).then(|| Hook {
            id: Hook::APPROVERS.into(),
            url: String::new(),
            settings: Default::default(),
        });
        let save = Save {
            task: &task,
            suspension: suspension.as_ref(),
            guard,
            custody,
            steps: &steps,
            ruling: None,
            is_news,
            hook: hook.as_ref(),
        };
        let Some(saved) = store.save(save).await? else { return Ok(false) };
        self.feed.stored(&task, saved);
        drop(changing);
        self.share_steps().await;
        self.runner.after(&task, saved, self.handle.shared.load(Ordering::Relaxed)).await;
        Ok(true)
    }

    async fn share_steps(&self) {
        let steps = std::mem::take(&mut *self.unshared.lock());
        for step in steps {
            self.runner.signal(&self.feed.id, News::Progress(step)).await;
        }
    }

    /// Stores the answer so far for other replicas' followers, and takes back a question whose asker has gone.
    pub(super) async fn keep_store_current(&self) -> std::convert::Infallible {
        let mut due = Instant::now();
        loop {
            self.handle.stale.notified().await;
            self.share_steps().await;
            tokio::time::sleep(SHARE_EVERY).await;
            if Instant::now() < due && !self.feed.with_task(Task::is_at_rest) {
                self.handle.stale.notify_one();
                continue;
            }
            let size = |task: &Task| {
                task.answer.size() + task.history.iter().map(|message| message.content.size()).sum::<usize>()
            };
            due = Instant::now() + Duration::from_secs_f64(self.feed.with_task(size) as f64 / SHARED_BYTES);
            let _not_asking = self.asking.lock().await;
            let resuming = |task: &mut Task| {
                if task.is_at_rest() {
                    work_on(task);
                }
                None
            };
            let stored = Box::pin(self.save(Custody::Keep, resuming)).await;
            stored.unwrap_or_else(|failure| tracing::debug!("{failure}"));
        }
    }
}
