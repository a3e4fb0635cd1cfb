//! Threads for guests that compute for long, so that those hold up no socket.
//!
//! A guest starts on its caller's thread, since most end sooner than a hand-over would. One that overruns moves here,
//! takes turns with the others, and goes back when it needs the host. So only guest code runs here, and a call that is
//! dropped leaves nothing behind but a guest that ends at the next tick.

use std::{cell::Cell, future::poll_fn, sync::LazyLock, task::Poll};

use futures::{FutureExt, future::BoxFuture};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::meter::Meter;

thread_local!(static IS_ASIDE: Cell<bool> = const { Cell::new(false) });

/// One thread for each core, started when the first guest overruns.
static THREADS: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    let mut threads = Builder::new_multi_thread();
    threads.thread_name("guest").on_thread_start(|| IS_ASIDE.set(true)).global_queue_interval(1);
    threads.build().inspect_err(|error| tracing::warn!("long guests get no threads of their own: {error}")).ok()
});

/// Whether this is one of those threads.
pub(crate) fn is_aside() -> bool {
    IS_ASIDE.get()
}

/// Runs a guest to its end, on whichever threads suit it.
pub(crate) async fn drive<T: Send + 'static>(meter: Meter, mut guest: BoxFuture<'static, T>) -> T {
    loop {
        if let Some(ended) = run_until(&mut guest, || meter.take_overrun()).await {
            return ended;
        }
        let Some(threads) = &*THREADS else { return guest.await };
        let (home, meter) = (Handle::current(), meter.clone());
        let computing = async move {
            // What WASI starts, such as a timer, belongs to the caller's runtime.
            let mut at_home = poll_fn(|context| (home.enter(), guest.poll_unpin(context)).1);
            run_until(&mut at_home, || !meter.take_overrun()).await.ok_or(guest)
        };
        guest = match AbortOnDropHandle::new(threads.spawn(computing.in_current_span())).await {
            Ok(Ok(ended)) => return ended,
            Ok(Err(waiting)) => waiting,
            // These threads are never shut down, so it was not canceled.
            Err(panicked) => std::panic::resume_unwind(panicked.into_panic()),
        };
    }
}

/// Takes the guest back to its caller's thread.
pub(crate) async fn go_home() {
    if is_aside() {
        futures::pending!();
    }
}

/// Gives none if the guest pauses, and `moves` then says so.
async fn run_until<T>(guest: &mut (impl Future<Output = T> + Unpin), moves: impl Fn() -> bool) -> Option<T> {
    let poll = |context: &mut std::task::Context<'_>| match guest.poll_unpin(context) {
        Poll::Ready(ended) => Poll::Ready(Some(ended)),
        Poll::Pending if moves() => Poll::Ready(None),
        Poll::Pending => Poll::Pending,
    };
    poll_fn(poll).await
}
