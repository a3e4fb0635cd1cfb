//! CPU time: a guest is interrupted on every tick, charged for the time that it ran, and made to yield.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wasmtime::Engine;

use crate::aside::is_aside;

/// The longest that a guest holds a thread before other work gets it, but for twice that at its start.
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
    /// The [`clock`], when the guest last began to run.
    since: Option<Duration>,
    /// What it had spent at the last tick.
    at_tick: Duration,
    has_overrun: bool,
    was_interrupted: bool,
}

impl Reading {
    fn spent(&self) -> Duration {
        self.spent + self.since.map(|since| clock().saturating_sub(since)).unwrap_or_default()
    }
}

impl Meter {
    pub(crate) fn spent(&self) -> Duration {
        self.0.lock().spent()
    }

    /// Whether a tick is the guest's first, and comes so early that it may well end before the next. If it made way,
    /// other guests would start in other slots, and each would find its memory out of the processor's cache.
    pub(crate) fn is_spared(&self) -> bool {
        let mut reading = self.0.lock();
        !std::mem::replace(&mut reading.was_interrupted, true) && reading.spent() < TICK
    }

    /// Notes that the guest was interrupted, and gives what it has spent. A tick alone is no overrun, since one can
    /// hit the shortest guest.
    pub(crate) fn tick(&self) -> Duration {
        let mut reading = self.0.lock();
        let spent = reading.spent();
        reading.has_overrun = is_aside() || spent.saturating_sub(reading.at_tick) >= TICK / 2;
        reading.at_tick = spent;
        spent
    }

    /// Whether the guest has paused because it computes for long, and not to wait.
    pub(crate) fn take_overrun(&self) -> bool {
        std::mem::take(&mut self.0.lock().has_overrun)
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
        let (mut reading, now) = (self.0.lock(), clock());
        if let Some(since) = std::mem::replace(&mut reading.since, on.then_some(now)) {
            reading.spent += now.saturating_sub(since);
        }
    }
}

/// Two readings on one thread give the time between them. Long guests share their cores with the threads that serve
/// sockets, so they get the thread's own clock. That takes a system call, which short ones are spared.
fn clock() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    #[cfg(unix)]
    if is_aside() {
        return rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default();
    }
    START.elapsed()
}
