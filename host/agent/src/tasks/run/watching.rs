//! What a run does with its calls' updates and questions.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use chrono::Utc;
use parking_lot::Mutex;
use sandgate_core::{Asked, Custody, Event, Outcome, Progress, Step, Task, Update, Watcher, new_id};

use super::{Run, RunHandle};
use crate::{
    journal::{Parked, persistently},
    pipeline::subject,
    tasks::{output::Output, transitions},
};

/// How many steps may wait to be told to other replicas.
const MAX_UNSHARED: usize = 256;

#[async_trait]
impl Watcher for Run {
    /// Waits for a person with the call still open, since it cannot be resumed. The reply may come to any replica.
    async fn wait_for(&self, asked: Asked) -> Outcome {
        struct Withdraws<'a>(&'a RunHandle);
        impl Drop for Withdraws<'_> {
            fn drop(&mut self) {
                self.0.stale.notify_one();
            }
        }
        let (_asking, _withdraws) = (self.asking.lock().await, Withdraws(&self.handle));
        let ((kind, name), runner, id) = (subject(&asked), &self.runner, &self.feed.id);
        let (step, until) = (Step::begin(format!("/open/{}", new_id()), kind, name), Mutex::new(Utc::now()));
        let open = Parked { step: step.clone(), asked, upstream_tasks: Vec::new() };
        let waiting = |task: &mut Task| {
            let suspension = transitions::wait(task, &open, runner.services.generation().approvals);
            *until.lock() = suspension.until;
            Some(suspension)
        };
        self.handle.shared.store(true, Ordering::Relaxed);
        self.save(Custody::Keep, waiting).await?;
        loop {
            let left = (*until.lock() - Utc::now()).to_std().unwrap_or_default();
            if tokio::time::timeout(left, self.handle.amended.notified()).await.is_err() {
                persistently(|| runner.lapse(id, &step.path)).await?;
            }
            let steps = persistently(|| runner.store().steps(id)).await?;
            if let Some(outcome) = steps.iter().find(|stored| stored.path == step.path).and_then(Step::recalled) {
                return outcome;
            }
        }
    }

    fn update(&self, update: Update) {
        let event = match update {
            Update::Progress(step) => Event::Progress(step),
            Update::Relayed { note: Some(text), .. } => Event::Progress(Progress::Note { text }),
            Update::Relayed { note: None, .. } | Update::Detached | Update::Held | Update::Released => return,
            Update::Retract => return *self.output.lock() = Output::Fresh,
            Update::Output(part) => match self.output.lock().chunk(part) {
                Some(event) => event,
                None => return,
            },
        };
        if self.handle.shared.load(Ordering::Relaxed) {
            let mut unshared = self.unshared.lock();
            if let (Event::Progress(step), ..MAX_UNSHARED) = (&event, unshared.len()) {
                unshared.push(step.clone());
            }
            self.handle.stale.notify_one();
        }
        self.feed.publish_for(&self.handle, event);
    }
}
