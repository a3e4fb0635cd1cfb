//! An upstream's connections, by their audience. The shared one stays open.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sandgate_core::{Audience, Caller, FailureKind, Identity, Result};

use super::{Connection, PoolLimits};

pub(super) struct Pool {
    limits: PoolLimits,
    /// None once it is closed.
    slots: Mutex<Option<HashMap<Audience, Arc<Slot>>>>,
}

struct Slot {
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    last_used: Mutex<Instant>,
    users: Users,
}

/// The callers that have used a connection which is not the shared one.
pub(super) type Users = Arc<Mutex<Vec<Identity>>>;

/// A connection in use, which therefore is not closed.
#[derive(Clone)]
pub(super) struct Lease {
    slot: Arc<Slot>,
    connection: Arc<Connection>,
}

impl Pool {
    pub(super) fn new(limits: PoolLimits) -> Arc<Self> {
        let pool = Arc::new(Self { limits, slots: Mutex::new(Some(HashMap::new())) });
        tokio::spawn(close_idle(Arc::downgrade(&pool), limits.idle));
        pool
    }

    /// The audience's connection. `open` is called only if it has none that works.
    pub(super) async fn lease<F: Future<Output = Result<Connection>>>(
        &self,
        audience: &Audience,
        caller: &Caller,
        open: impl FnOnce(Users) -> F,
    ) -> Result<Lease> {
        let slot = self.slot(audience)?;
        if !audience.is_shared() {
            let mut users = slot.users.lock();
            users.retain(|user| user.name != caller.name);
            users.push(caller.identity());
        }
        let mut held = slot.connection.lock().await;
        let connection = match held.take().filter(|connection| connection.is_open()) {
            Some(connection) => connection,
            None => Arc::new(Box::pin(open(slot.users.clone())).await?),
        };
        *held = Some(connection.clone());
        drop(held);
        Ok(Lease { slot, connection })
    }

    /// Makes this the shared connection, in place of any other.
    pub(super) async fn adopt(&self, connection: Connection) -> Result<()> {
        *self.slot(&Audience::default())?.connection.lock().await = Some(Arc::new(connection));
        Ok(())
    }

    fn slot(&self, audience: &Audience) -> Result<Arc<Slot>> {
        let mut slots = self.slots.lock();
        let slots = slots.as_mut().ok_or_else(|| FailureKind::Unavailable.because("the gateway is shutting down"))?;
        let personal = slots.len() - slots.keys().filter(|audience| audience.is_shared()).count();
        if !audience.is_shared() && !slots.contains_key(audience) && personal >= self.limits.connections {
            let idle = slots.iter().filter(|(audience, slot)| is_closable(audience, slot));
            let oldest = idle.min_by_key(|(_, slot)| *slot.last_used.lock()).map(|(audience, _)| audience.clone());
            let busy =
                || FailureKind::OverLimit.because(format!("all its {personal} connections are busy (max_connections)"));
            slots.remove(&oldest.ok_or_else(busy)?);
        }
        let new = || {
            Arc::new(Slot {
                connection: Default::default(),
                last_used: Mutex::new(Instant::now()),
                users: Users::default(),
            })
        };
        Ok(slots.entry(audience.clone()).or_insert_with(new).clone())
    }

    /// Lets go of the connections that this caller has had to itself. Each closes once its calls have ended.
    pub(super) fn forget(&self, caller: &str) {
        if let Some(slots) = &mut *self.slots.lock() {
            slots.retain(|audience, slot| {
                let mut users = slot.users.lock();
                users.retain(|user| user.name.as_deref() != Some(caller));
                audience.is_shared() || !users.is_empty()
            });
        }
    }

    pub(super) async fn close(&self) {
        let slots = self.slots.lock().take().unwrap_or_default();
        // A slot that is locked is still connecting, and is ended with the task that waits for it.
        let connections: Vec<_> = slots.values().filter_map(|slot| slot.connection.try_lock().ok()?.take()).collect();
        futures::future::join_all(connections.iter().map(|connection| connection.close())).await;
    }
}

fn is_closable(audience: &Audience, slot: &Arc<Slot>) -> bool {
    !audience.is_shared() && Arc::strong_count(slot) == 1
}

async fn close_idle(pool: Weak<Pool>, idle: Duration) {
    while let Some(pool) = pool.upgrade() {
        if let Some(slots) = &mut *pool.slots.lock() {
            slots.retain(|audience, slot| !is_closable(audience, slot) || slot.last_used.lock().elapsed() < idle);
        }
        drop(pool);
        tokio::time::sleep((idle / 4).clamp(Duration::from_millis(100), Duration::from_secs(30))).await;
    }
}

/// Keeps an audience's place in the pool, whichever connection it has.
pub(super) struct Hold {
    _slot: Arc<Slot>,
}

impl Lease {
    pub(super) fn hold(&self) -> Hold {
        Hold { _slot: self.slot.clone() }
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.slot.last_used.lock() = Instant::now();
    }
}
