//! Slowing down whoever tries one key after another.
//!
//! A key waits for its address's turn before it is looked at, since a quick answer to the right one would tell a guesser
//! all that it wants to know. Only a key that has worked from that address before goes ahead at once.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind, Result};
use tokio::time::Instant;

/// After this many wrong keys, an address gets one try for each `INTERVAL`.
const FREE_TRIES: u32 = 10;
const INTERVAL: Duration = Duration::from_millis(250);

/// A try that would wait longer is refused.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Of addresses, and of keys that have worked. More are made room for by forgetting.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Guesses(Mutex<State>);

#[derive(Default)]
struct State {
    /// When each address will have paid for all its wrong keys.
    debts: HashMap<IpAddr, Instant>,
    proven: HashSet<(IpAddr, [u8; 32])>,
}

impl Guesses {
    /// What `look_up` finds for a request's keys, once it is the peer's turn. It gives none if they are wrong.
    pub(crate) async fn try_key<T>(
        &self,
        peer: IpAddr,
        keys: &[String],
        look_up: impl FnOnce() -> Option<T>,
    ) -> Result<Option<T>> {
        let attempt = (network(peer), super::digest(&keys.join("\n")));
        let is_proven = self.0.lock().proven.contains(&attempt);
        if !is_proven {
            let wait = self.0.lock().take_turn(attempt.0)?;
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
        }
        let found = look_up();
        match (is_proven, found.is_some()) {
            (false, true) => {
                let mut state = self.0.lock();
                // Beside a right key, there may have been a guess.
                if keys.len() == 1 {
                    state.refund(attempt.0);
                }
                state.prove(attempt);
            }
            (true, false) => _ = self.0.lock().proven.remove(&attempt),
            _ => {}
        }
        Ok(found)
    }
}

impl State {
    /// Charges the address for a wrong key, and gives how long it must wait.
    fn take_turn(&mut self, address: IpAddr) -> Result<Duration> {
        let now = Instant::now();
        if self.debts.len() >= MAX_REMEMBERED {
            self.debts.clear();
        }
        let paid = self.debts.entry(address).or_insert(now);
        let wait = paid.saturating_duration_since(now).saturating_sub(INTERVAL * (FREE_TRIES - 1));
        if wait > LONGEST_WAIT {
            let refusal =
                FailureKind::OverLimit.because("too many wrong keys have come from this address; try again shortly");
            return Err(refusal.with(Failure::RETRY_AFTER, LONGEST_WAIT.as_secs()));
        }
        *paid = now.max(*paid) + INTERVAL;
        Ok(wait)
    }

    /// Takes that charge back.
    fn refund(&mut self, address: IpAddr) {
        if let Some(paid) = self.debts.get_mut(&address) {
            *paid -= INTERVAL;
        }
    }

    fn prove(&mut self, attempt: (IpAddr, [u8; 32])) {
        if self.proven.len() >= MAX_REMEMBERED {
            self.proven.clear();
        }
        self.proven.insert(attempt);
    }
}

/// One host of IPv6 has a whole /64 to send from.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn wrong_keys_slow_their_own_address_and_no_key_that_has_worked() {
        let guesses = Guesses::default();
        let time = async |peer: &str, key: &str| {
            let started = Instant::now();
            let tried = guesses.try_key(peer.parse().unwrap(), &[key.into()], || (key == "right").then_some(())).await;
            tried.ok().map(|_| started.elapsed())
        };
        time("2001:db8::1", "right").await;
        let flood = join_all((0..100).map(|_| time("2001:db8::2", "wrong")));
        let (flood, known, other) = tokio::join!(flood, time("2001:db8::1", "right"), time("192.0.2.1", "wrong"));
        assert_eq!((known, other), (Some(Duration::ZERO), Some(Duration::ZERO)));
        assert_eq!((flood[9], flood[10]), (Some(Duration::ZERO), Some(INTERVAL)));
        assert_eq!((flood[29], flood[30]), (Some(LONGEST_WAIT), None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_right_key_does_not_pay_for_a_guess_beside_it() {
        let (guesses, started) = (Guesses::default(), Instant::now());
        for guess in 0..=FREE_TRIES {
            let keys = [guess.to_string(), "right".into()];
            guesses.try_key([192, 0, 2, 1].into(), &keys, || Some(())).await.unwrap();
        }
        assert_eq!(started.elapsed(), INTERVAL);
    }
}
