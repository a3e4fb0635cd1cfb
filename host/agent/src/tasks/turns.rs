//! Messages in one context run in the order that they came.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use futures::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use parking_lot::Mutex;
use sandgate_core::ContextKey;
use tokio::sync::OwnedMutexGuard;

/// The queue of each context that has a task.
#[derive(Default)]
pub(super) struct Turns(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    by_context: HashMap<ContextKey, Weak<tokio::sync::Mutex<()>>>,
    sweep_at: usize,
}

/// The right to run in a context. Dropping it lets the next task go ahead.
pub(super) type Turn = OwnedMutexGuard<()>;

/// A place in a context's queue.
pub(super) struct Place(MaybeDone<BoxFuture<'static, Turn>>);

impl Turns {
    /// Takes a place now, however much later it is awaited.
    pub(super) fn join(&self, context: &ContextKey) -> Place {
        let mut queues = self.0.lock();
        if queues.by_context.len() >= queues.sweep_at {
            queues.by_context.retain(|_, queue| queue.strong_count() > 0);
            queues.sweep_at = 64 + 2 * queues.by_context.len();
        }
        let queue = queues.by_context.get(context).and_then(Weak::upgrade).unwrap_or_default();
        queues.by_context.insert(context.clone(), Arc::downgrade(&queue));
        // Tokio's mutex is fair, and its first poll is what takes the place.
        let mut place = Place(maybe_done(tokio::task::unconstrained(queue.lock_owned()).boxed()));
        place.is_first();
        place
    }
}

impl Place {
    pub(super) fn is_first(&mut self) -> bool {
        (&mut self.0).now_or_never().is_some()
    }

    pub(super) async fn reached(mut self) -> Option<Turn> {
        (&mut self.0).await;
        std::pin::Pin::new(&mut self.0).take_output()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn places_are_reached_in_the_order_taken() {
        let turns = Turns::default();
        let context = |id: &str| ContextKey { agent: "a".into(), owner: "o".into(), id: id.into() };
        let [first, mut second, mut third] = [(); 3].map(|()| turns.join(&context("c")));
        assert!(turns.join(&context("other")).is_first());
        assert!(!third.is_first() && !second.is_first());
        drop(first.reached().await);
        assert!(!third.is_first() && second.is_first());
    }
}
