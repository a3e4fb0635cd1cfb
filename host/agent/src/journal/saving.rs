//! Storing a journal's new steps, under its task's lease.

use std::{sync::Arc, time::Duration};

use sandgate_core::{FailureKind, Lease, Result, Step, Store, Write, Written};

use super::{Halt, Journal};

impl Journal {
    pub(crate) fn unsaved(&self) -> Vec<Arc<Step>> {
        self.state.lock().unsaved.values().cloned().collect()
    }

    /// Steps stay until they are stored, since a flush may be dropped half way.
    pub(crate) fn mark_saved(&self, steps: &[Arc<Step>]) {
        let unsaved = &mut self.state.lock().unsaved;
        for step in steps {
            if unsaved.get(&step.path).is_some_and(|latest| Arc::ptr_eq(latest, step)) {
                unsaved.remove(&step.path);
            }
        }
    }

    /// Has the store keep the components that a resumed task would need.
    pub(crate) async fn keep_builds(&self, store: &dyn Store) -> Result<()> {
        let builds = self.state.lock().builds.clone();
        for build in builds {
            store.keep_component(build.digest(), &build.bytes()).await?;
        }
        Ok(())
    }

    /// Stores what is new. It returns only while the task is this run's.
    pub(crate) async fn flush(&self) {
        self.flush_if(true).await;
    }

    pub(super) async fn flush_if(&self, even_unchanged: bool) {
        if let Some((store, lease)) = self.sink.get() {
            Box::pin(self.flush_to(&**store, lease, even_unchanged)).await;
        }
    }

    async fn flush_to(&self, store: &dyn Store, lease: &Lease, even_unchanged: bool) {
        let _flushing = self.flushing.lock().await;
        let _writing = self.stalls.time();
        let steps = self.unsaved();
        if steps.is_empty() && !even_unchanged {
            return;
        }
        let storing = || async {
            self.keep_builds(store).await?;
            store.append_steps(lease, &steps).await
        };
        match persistently(storing).await {
            Ok(true) => self.mark_saved(&steps),
            Ok(false) => match self.halt(Halt::Lost).await {},
            Err(failure) => match self.halt(Halt::Failed(failure)).await {},
        }
    }

    /// Makes a write in one transaction with the step that stands for it.
    pub(super) async fn write(&self, store: &dyn Store, write: Write<'_>, done: Step) -> Result<Written> {
        let Some((_, lease)) = self.sink.get() else {
            let written = store.write(write, None).await?;
            if written == Written::Done {
                self.put(done);
            }
            return Ok(written);
        };
        let _flushing = self.flushing.lock().await;
        let _writing = self.stalls.time();
        let steps: Vec<_> = self.unsaved().into_iter().chain([Arc::new(done)]).collect();
        let storing = || async {
            self.keep_builds(store).await?;
            store.write(write, Some((lease, &steps))).await
        };
        let written = persistently(storing).await?;
        match written {
            Written::Done => self.mark_saved(&steps),
            Written::Fenced => match self.halt(Halt::Lost).await {},
            Written::Unexpected => {}
        }
        Ok(written)
    }
}

/// Tries again for as long as the store is unavailable.
pub(crate) async fn persistently<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    const FIRST_PAUSE: Duration = Duration::from_millis(50);
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt().await {
            Err(failure) if failure.kind == FailureKind::Unavailable => {
                if pause == FIRST_PAUSE {
                    tracing::error!("{failure}; the task waits for it");
                }
                tokio::time::sleep(pause).await;
                pause = Duration::from_secs(1).min(pause * 2);
            }
            done => return done,
        }
    }
}
