//! How the rest of the process reaches a run.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::{Notify, SetOnce};

use crate::journal::Journal;

/// Why a run is ended from outside.
#[derive(Clone)]
pub(in crate::tasks) enum Interrupt {
    Cancel {
        by: String,
    },
    /// The process is stopping.
    HandBack,
    /// The task is no longer this run's.
    Lost,
}

/// What the rest of the process has of a run.
#[derive(Default)]
pub(in crate::tasks) struct RunHandle {
    pub(in crate::tasks) epoch: i64,
    /// Someone else has changed the stored task.
    pub(in crate::tasks) amended: Notify,
    pub(in crate::tasks) journal: SetOnce<Arc<Journal>>,
    pub(super) stopped: SetOnce<Interrupt>,
    pub(super) ended: SetOnce<()>,
    /// Whether another replica may follow the task.
    pub(super) shared: AtomicBool,
    /// The stored task is behind.
    pub(super) stale: Notify,
}

impl RunHandle {
    pub(in crate::tasks) fn stop(&self, stop: Interrupt) {
        // The first reason stands.
        drop(self.stopped.set(stop));
    }

    pub(in crate::tasks) async fn ended(&self) {
        self.ended.wait().await;
    }

    pub(in crate::tasks) fn share(&self) {
        if !self.shared.swap(true, Ordering::Relaxed) {
            self.stale.notify_one();
        }
    }
}
