//! CPU time: a guest is interrupted on every tick, charged for the time that it ran, and made to yield.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wasmtime::Engine;

/// The longest that a guest holds a thread before other work gets it.
const TICK: Duration = Duration::from_millis(2);

/// Advances the engine's epoch while any guest is alive.
pub(crate) struct Ticker {
    guests: Arc<AtomicUsize>,
    thread: Thread,
}

impl Ticker {
    pub(crate) fn start(engine: &Engine) -> std::io::Result<Self> {
        let guests = Arc::new(AtomicUsize::new(0));
        let (engine, alive) = (engine.weak(), guests.clone());
        let ticking = move || {
            while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
                if alive.load(Ordering::Acquire) == 0 {
                    thread::park_timeout(Duration::from_secs(60));
                }
                thread::sleep(TICK);
            }
        };
        Ok(Self { guests, thread: thread::Builder::new().name("epoch".into()).spawn(ticking)?.thread().clone() })
    }

    /// Ticks until the returned value is dropped.
    pub(crate) fn running(&self) -> impl Drop + '_ {
        struct Running<'a>(&'a AtomicUsize);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Release);
            }
        }
        if self.guests.fetch_add(1, Ordering::AcqRel) == 0 {
            self.thread.unpark();
        }
        Running(&self.guests)
    }
}

/// The time that one guest has spent on a thread.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    spent: Duration,
    since: Option<Instant>,
}

impl Meter {
    pub(crate) fn spent(&self) -> Duration {
        let reading = self.0.lock();
        reading.spent + reading.since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Charges the guest for each poll of the work.
    pub(crate) async fn charging<T>(&self, work: impl Future<Output = T>) -> T {
        self.polling(true, work).await
    }

    /// Does not charge it for the host's work on its behalf, which may include other guests.
    pub(crate) async fn sparing<T>(&self, work: impl Future<Output = T>) -> T {
        self.polling(false, work).await
    }

    async fn polling<T>(&self, charged: bool, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let poll = |context: &mut std::task::Context<'_>| {
            self.switch(charged);
            let polled = work.as_mut().poll(context);
            self.switch(!charged);
            polled
        };
        poll_fn(poll).await
    }

    fn switch(&self, on: bool) {
        let (mut reading, now) = (self.0.lock(), Instant::now());
        if let Some(since) = std::mem::replace(&mut reading.since, on.then_some(now)) {
            reading.spent += now - since;
        }
    }
}
