//! The watcher around one guest or upstream: it keeps that call's time, and holds back its chunks.

use std::{pin::Pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{Asked, Content, Outcome, Update, Watcher};
use tokio::{sync::watch, time::Instant};

use super::Scope;

pub(super) struct Relay {
    outer: Arc<dyn Watcher>,
    chunks: Mutex<Chunks>,
    waiting: watch::Sender<Waiting>,
}

/// How many of the call's steps wait for a person.
#[derive(Clone, Copy, Default)]
struct Waiting {
    here: usize,
    /// On an upstream's word, and so for no longer than `approvals.timeout`.
    upstream: usize,
}

enum Chunks {
    Passed { any: bool },
    Kept(Content),
}

impl Relay {
    pub(super) fn new(outer: Arc<dyn Watcher>, streaming: bool) -> Arc<Self> {
        let chunks = if streaming { Chunks::Passed { any: false } } else { Chunks::Kept(Content::default()) };
        Arc::new(Self { outer, chunks: Mutex::new(chunks), waiting: watch::Sender::default() })
    }

    /// Runs the work for at most `limit`, not counting the time that it waits for a person or for the store. When
    /// that is up, `extension` is told the time so far, and may give more.
    pub(super) async fn within<T>(
        &self,
        scope: &Scope,
        limit: Duration,
        extension: impl Fn(Duration) -> Duration,
        work: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let stalled = || scope.cursor.journal.as_ref().map_or(Duration::ZERO, |journal| journal.stalled());
        let mut made_up = stalled();
        let expiry = async {
            let (mut left, mut given, mut waiting) = (limit, limit, self.waiting.subscribe());
            let mut left_to_hold = scope.generation().approvals.timeout;
            while !left.is_zero() {
                let (since, now) = (Instant::now(), *waiting.borrow_and_update());
                let clock = match now {
                    Waiting { here: 0, upstream: 0 } => &mut left,
                    Waiting { here: 0, .. } => &mut left_to_hold,
                    _ => {
                        drop(waiting.changed().await);
                        continue;
                    }
                };
                let has_changed = tokio::time::timeout(*clock, waiting.changed()).await.is_ok();
                *clock = if has_changed { clock.saturating_sub(since.elapsed()) } else { Duration::ZERO };
                if left_to_hold.is_zero() {
                    return;
                }
                if left.is_zero() {
                    left = stalled().saturating_sub(made_up);
                    made_up += left;
                }
                if left.is_zero() {
                    left = extension(given);
                    given += left;
                }
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = expiry => None,
        }
    }

    /// Whether a part of the result has already gone to the caller.
    pub(super) fn has_passed_any(&self) -> bool {
        matches!(*self.chunks.lock(), Chunks::Passed { any: true })
    }

    /// The chunks that were held back, then the rest.
    pub(super) fn prepend_kept(&self, rest: Content) -> Content {
        let Chunks::Kept(kept) = &mut *self.chunks.lock() else { return rest };
        let mut whole = std::mem::take(kept);
        whole.extend(rest);
        whole
    }

    async fn off_the_clock<T>(&self, wait: impl Future<Output = T>) -> T {
        struct Pause<'a>(&'a watch::Sender<Waiting>);
        impl Drop for Pause<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|waiting| waiting.here -= 1);
            }
        }
        self.waiting.send_modify(|waiting| waiting.here += 1);
        let _pause = Pause(&self.waiting);
        wait.await
    }
}

#[async_trait]
impl Watcher for Relay {
    fn update(&self, update: Update) {
        match (&mut *self.chunks.lock(), update) {
            (_, Update::Held) => {
                self.waiting.send_modify(|waiting| waiting.upstream += 1);
                self.outer.update(Update::Held);
            }
            (_, Update::Released) => {
                self.waiting.send_modify(|waiting| waiting.upstream -= 1);
                self.outer.update(Update::Released);
            }
            (_, progress @ (Update::Progress(_) | Update::Relayed { .. } | Update::Detached)) => {
                self.outer.update(progress)
            }
            (Chunks::Kept(kept), Update::Output(part)) => kept.append(part),
            (Chunks::Kept(kept), Update::Retract) => *kept = Content::default(),
            (Chunks::Passed { any }, update) => {
                *any = matches!(update, Update::Output(_));
                self.outer.update(update);
            }
        }
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        self.off_the_clock(self.outer.wait_for(asked)).await
    }
}
