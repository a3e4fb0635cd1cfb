//! WASI's clocks and random numbers. They come from the host, so that a replay reads the same.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use sandgate_core::Host;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// A coarser clock keeps a journal short, and gives a guest less to time its neighbours by.
const RESOLUTION: Duration = Duration::from_millis(1);

struct Ambient(Arc<dyn Host>);

/// The wall clock, less its steps backwards.
struct Monotonic(Arc<dyn Host>, AtomicU64);

pub(super) fn provide(builder: &mut WasiCtxBuilder, host: &Arc<dyn Host>) {
    let (ambient, mut seed) = (|| Ambient(host.clone()), [0; 16]);
    host.random(&mut seed);
    builder.wall_clock(ambient()).monotonic_clock(Monotonic(host.clone(), AtomicU64::new(0)));
    builder.secure_random(ambient()).insecure_random(ambient()).insecure_random_seed(u128::from_le_bytes(seed));
}

impl HostWallClock for Ambient {
    fn resolution(&self) -> Duration {
        RESOLUTION
    }

    fn now(&self) -> Duration {
        Duration::from_millis(self.0.now())
    }
}

impl HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        RESOLUTION.as_nanos() as u64
    }

    fn now(&self) -> u64 {
        let now = self.0.now().saturating_mul(RESOLUTION.as_nanos() as u64);
        self.1.fetch_max(now, Ordering::Relaxed).max(now)
    }
}

impl rand::TryRng for Ambient {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.random(bytes);
        Ok(())
    }
}
