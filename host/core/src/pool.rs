//! Something scarce that callers share, such that one of them cannot take it all.
//!
//! A caller may take more only while it has less than three times what is free. Alone, it gets three quarters; the
//! next gets three quarters of the rest. What comes back goes to the waiting caller that has least, so callers who all
//! want more end with about the same.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::oneshot, time::Instant};

use crate::{Cause, Effect, Failure, FailureKind, Result};

/// How many times what is free one caller may have.
const GREED: usize = 3;

/// A pool with a fair share for each caller.
pub struct Pool {
    /// What it has, in the plural, with the key that sets its size if there is one.
    what: &'static str,
    state: Mutex<State>,
}

struct State {
    free: usize,
    /// Those that have any.
    held: HashMap<Arc<str>, usize>,
    /// Those that wait for any.
    queues: HashMap<Arc<str>, Queue>,
}

struct Queue {
    waiters: VecDeque<(usize, oneshot::Sender<Share>)>,
    moved: Instant,
}

/// A part of a [`Pool`]. Dropping it gives that back.
pub struct Share {
    pool: Arc<Pool>,
    caller: Arc<str>,
    amount: usize,
}

/// The shares that a request holds, for work that goes on after its connection has closed; or else its refusal, for a
/// request that is let in only in case it ends work.
#[derive(Clone)]
pub struct Allowance(pub Result<Arc<dyn Send + Sync>>);

impl Pool {
    /// How long a call that is no task waits in a queue that does not move.
    pub const PATIENCE: Duration = Duration::from_secs(1);

    /// A pool of this size. `what` names what it has, such as `MCP sessions`.
    pub fn new(size: usize, what: &'static str) -> Arc<Self> {
        Arc::new(Self { what, state: Mutex::new(State { free: size, held: HashMap::new(), queues: HashMap::new() }) })
    }

    /// The size of a pool of which a caller who is alone gets this much.
    pub const fn size_for(share: usize) -> usize {
        share + share.div_ceil(GREED)
    }

    /// Takes some now, or refuses.
    pub fn try_take(self: &Arc<Self>, caller: &str, amount: usize) -> Result<Share> {
        let mut state = self.state.lock();
        self.take_from(&mut state, caller, amount).ok_or_else(|| self.refusal(&state, caller))
    }

    /// Takes some, or all that is left, whatever the caller has. It is for work that has been accepted already, and
    /// has the caller's further work refused.
    pub fn take_anyway(self: &Arc<Self>, caller: &str, amount: usize) -> Share {
        let state = &mut *self.state.lock();
        self.give(state, caller, amount.min(state.free))
    }

    /// Takes some when the caller's turn comes. It refuses once the caller's queue has stood still for `patience`.
    pub async fn take(self: &Arc<Self>, caller: &str, amount: usize, patience: Duration) -> Result<Share> {
        let (mut turn, mut since) = {
            let mut state = self.state.lock();
            state.tidy(caller);
            if !state.queues.contains_key(caller)
                && let Some(share) = self.take_from(&mut state, caller, amount)
            {
                return Ok(share);
            }
            let ((waiter, turn), now) = (oneshot::channel(), Instant::now());
            let queue = state.queues.entry(caller.into()).or_insert(Queue { waiters: VecDeque::new(), moved: now });
            queue.waiters.push_back((amount, waiter));
            (turn, now)
        };
        loop {
            if let Ok(Ok(share)) = tokio::time::timeout(patience.saturating_sub(since.elapsed()), &mut turn).await {
                return Ok(share);
            }
            let mut state = self.state.lock();
            match state.queues.get(caller).map(|queue| queue.moved).filter(|moved| *moved > since) {
                Some(moved) => since = moved,
                None => {
                    turn.close();
                    state.tidy(caller);
                    let taken = turn.try_recv().map_err(|_| self.refusal(&state, caller));
                    // One behind it may want less.
                    self.serve_waiters(state);
                    return taken;
                }
            }
        }
    }

    fn take_from(self: &Arc<Self>, state: &mut State, caller: &str, amount: usize) -> Option<Share> {
        state.fits(caller, amount).then(|| self.give(state, caller, amount))
    }

    fn give(self: &Arc<Self>, state: &mut State, caller: &str, amount: usize) -> Share {
        let caller = state.held.get_key_value(caller).map_or_else(|| caller.into(), |(own, _)| own.clone());
        state.free -= amount;
        *state.held.entry(caller.clone()).or_default() += amount;
        Share { pool: self.clone(), caller, amount }
    }

    fn serve_waiters(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let mut unwanted = Vec::new();
        while let Some((caller, amount, waiter)) = state.next_waiter() {
            if !waiter.is_closed() {
                unwanted.extend(self.take_from(&mut state, &caller, amount).and_then(|share| waiter.send(share).err()));
            }
        }
        // Dropping a share takes the lock.
        drop(state);
    }

    fn refusal(&self, state: &State, caller: &str) -> Failure {
        metrics::counter!("sandgate_requests_refused_total", "reason" => "overload").increment(1);
        let failure = match state.held.contains_key(caller) {
            true => FailureKind::OverLimit
                .because(format!("caller {caller} has its share of the {}; try again shortly", self.what)),
            false => FailureKind::Unavailable.because(format!("the {} are all taken; try again shortly", self.what)),
        };
        failure.with(Failure::RETRY_AFTER, 1).with_effect(Effect::No).caused_by(Cause::Overload)
    }
}

impl State {
    fn held_by(&self, caller: &str) -> usize {
        self.held.get(caller).copied().unwrap_or_default()
    }

    fn fits(&self, caller: &str, amount: usize) -> bool {
        self.free.checked_sub(amount).is_some_and(|left| self.held_by(caller) < GREED.saturating_mul(left + 1))
    }

    /// Drops those at the head of a caller's queue that have given up, and the queue if that empties it.
    fn tidy(&mut self, caller: &str) {
        let Some(Queue { waiters, .. }) = self.queues.get_mut(caller) else { return };
        while waiters.front().is_some_and(|(_, waiter)| waiter.is_closed()) {
            waiters.pop_front();
        }
        if waiters.is_empty() {
            self.queues.remove(caller);
        }
    }

    /// Takes the waiter whose turn it is out of its queue.
    fn next_waiter(&mut self) -> Option<(Arc<str>, usize, oneshot::Sender<Share>)> {
        let can_go = |(caller, queue): &(&Arc<str>, &Queue)| {
            queue.waiters.front().is_some_and(|(amount, _)| self.fits(caller, *amount))
        };
        let first = self.queues.iter().filter(can_go).min_by_key(|(caller, queue)| (self.held_by(caller), queue.moved));
        let caller = first?.0.clone();
        let queue = self.queues.get_mut(&caller)?;
        let (amount, waiter) = queue.waiters.pop_front()?;
        queue.moved = Instant::now();
        self.tidy(&caller);
        Some((caller, amount, waiter))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

impl Share {
    /// Gives back all but this much.
    pub fn shrink_to(&mut self, kept: usize) {
        let surplus = self.amount.saturating_sub(kept);
        self.amount -= surplus;
        let mut state = self.pool.state.lock();
        state.free += surplus;
        match state.held.get_mut(&self.caller) {
            Some(held) if *held > surplus => *held -= surplus,
            _ => drop(state.held.remove(&self.caller)),
        }
        self.pool.serve_waiters(state);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take_all(pool: &Arc<Pool>, caller: &str) -> Vec<Share> {
        std::iter::from_fn(|| pool.try_take(caller, 1).ok()).collect()
    }

    #[test]
    fn each_caller_leaves_some_for_the_next() {
        let pool = Pool::new(128, "things");
        let shares = ["a", "b", "c", "d"].map(|caller| take_all(&pool, caller));
        assert_eq!(shares.each_ref().map(Vec::len), [96, 24, 6, 2]);
        let kinds = ["a", "e"].map(|caller| pool.try_take(caller, 1).err().map(|failure| failure.kind));
        assert_eq!(kinds, [Some(FailureKind::OverLimit), Some(FailureKind::Unavailable)]);
        drop(shares);
        assert!(pool.state.lock().held.is_empty());
        for share in [1, 16, 128, 1000] {
            assert!(take_all(&Pool::new(Pool::size_for(share), "things"), "a").len() >= share);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn what_comes_back_goes_to_the_caller_that_has_least() {
        let pool = Pool::new(3, "things");
        let mut held = take_all(&pool, "a");
        let [mut more, mut first] = ["a", "b"].map(|caller| pool.take(caller, 1, Pool::PATIENCE).boxed());
        assert!((&mut more).now_or_never().is_none() && (&mut first).now_or_never().is_none());
        held.pop();
        let _first = first.await.unwrap();
        assert_eq!(more.await.err().unwrap().retry_after(), Some(1));
        assert!(pool.state.lock().queues.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_queue_that_moves_is_waited_out_and_one_who_gives_up_keeps_nothing() {
        let pool = Pool::new(1, "things");
        let work = async |gives_up: bool| {
            let wait = if gives_up { Pool::PATIENCE } else { Duration::MAX };
            let Ok(share) = tokio::time::timeout(wait, pool.take("a", 1, Pool::PATIENCE)).await else { return true };
            tokio::time::sleep(Pool::PATIENCE / 2).await;
            share.is_ok()
        };
        assert_eq!(futures::future::join_all((0..40).map(|n| work(n % 2 == 1))).await, [true; 40]);
        let state = pool.state.lock();
        assert_eq!((state.free, state.held.len(), state.queues.len()), (1, 0, 0));
    }

    #[test]
    fn work_that_was_accepted_counts_against_its_callers_next() {
        let pool = Pool::new(8, "places");
        let resumed = pool.take_anyway("ann", 7);
        assert_eq!(pool.try_take("ann", 1).err().unwrap().kind, FailureKind::OverLimit);
        let (_bob, beyond) = (pool.try_take("bob", 1).unwrap(), pool.take_anyway("ann", 1));
        drop((resumed, beyond));
        assert!(pool.try_take("ann", 7).is_ok());
    }
}
