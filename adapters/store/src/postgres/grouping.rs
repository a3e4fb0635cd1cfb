//! Writes that wait together commit together, so they share one sync and wake the server once.

use std::{collections::HashMap, sync::Weak, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use sandgate_core::{Result, insert_weak};
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot};

use super::running::Connections;
use crate::sql::{Statement, Transacted, unavailable};

const MAX_GROUP: usize = 64;

/// Fewer writes cost less apart than with a `BEGIN` and a `COMMIT`.
const MIN_GROUP: usize = 4;

/// How long the next group gathers while the one before it is under way. After that, the two overlap.
const GATHERING: Duration = Duration::from_millis(5);

pub(super) struct Writer {
    queue: mpsc::UnboundedSender<(Statement, Waiter)>,
    /// By task.
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// The right to write for a task. A write has it until it has landed, whether or not its caller still waits.
pub(super) type Turn = Option<OwnedMutexGuard<()>>;

struct Waiter {
    reply: oneshot::Sender<Result<Transacted>>,
    _turn: Turn,
}

impl Writer {
    pub(super) fn start(connections: Connections) -> Self {
        let (queue, mut waiting) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut group = Vec::new();
            while waiting.recv_many(&mut group, MAX_GROUP).await > 0 {
                let committing = tokio::spawn(commit(connections.clone(), std::mem::take(&mut group)));
                drop(tokio::time::timeout(GATHERING, committing).await);
            }
        });
        Self { queue, turns: Mutex::default() }
    }

    /// Waits for this process's earlier writes for the statements' task.
    pub(super) async fn turn(&self, statements: &[Statement]) -> Turn {
        let task = statements.first()?.task.as_ref()?;
        let lock = {
            let mut turns = self.turns.lock();
            let lock = turns.get(task).and_then(Weak::upgrade).unwrap_or_default();
            insert_weak(&mut turns, task.clone(), &lock);
            lock
        };
        Some(lock.lock_owned().await)
    }

    pub(super) async fn write(&self, statement: Statement, turn: Turn) -> Result<Transacted> {
        let (reply, replied) = oneshot::channel();
        let stopped = || unavailable("its writer has stopped");
        self.queue.send((statement, Waiter { reply, _turn: turn })).map_err(|_| stopped())?;
        replied.await.map_err(|_| stopped())?
    }
}

async fn commit(connections: Connections, group: Vec<(Statement, Waiter)>) {
    let (statements, waiters): (Vec<_>, Vec<_>) = group.into_iter().unzip();
    let together = if statements.len() < MIN_GROUP { Ok(None) } else { connections.write_together(&statements).await };
    match together {
        Ok(Some(results)) => {
            waiters.into_iter().zip(results).for_each(|(waiter, rows)| drop(waiter.reply.send(Ok(Ok(vec![rows])))));
        }
        // Apart, a write that the server refuses fails alone.
        Ok(None) => {
            let connections = &connections;
            let write = |(statement, waiter): (Statement, Waiter)| async move {
                let written = connections.write(&[statement]).await;
                let Waiter { reply, _turn } = waiter;
                drop(reply.send(written));
            };
            join_all(statements.into_iter().zip(waiters).map(write)).await;
        }
        Err(failure) => waiters.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(failure.clone())))),
    }
}
