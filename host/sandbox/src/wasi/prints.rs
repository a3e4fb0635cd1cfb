//! A guest's stdout and stderr, which go to the log a line at a time.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tracing::Level;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};

use crate::log::Log;

const MAX_LINE: usize = 4096;

#[derive(Clone)]
pub(super) struct Prints(Arc<Lines>);

struct Lines {
    log: Log,
    level: Level,
    unfinished: Mutex<Vec<u8>>,
}

impl Prints {
    pub(super) fn new(log: Log, level: Level) -> Self {
        Self(Arc::new(Lines { log, level, unfinished: Mutex::default() }))
    }

    fn print(&self, bytes: &[u8]) {
        let mut unfinished = self.0.unfinished.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MAX_LINE.saturating_sub(unfinished.len());
            unfinished.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                self.0.log.write(self.0.level, &String::from_utf8_lossy(&std::mem::take(&mut *unfinished)));
            }
        }
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.log.write(self.level, &String::from_utf8_lossy(self.unfinished.get_mut()));
    }
}

impl IsTerminal for Prints {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Prints {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for Prints {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for Prints {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Prints {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.print(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
