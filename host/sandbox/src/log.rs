//! What a guest says, on its way to the gateway's log.

use std::sync::Arc;

use parking_lot::Mutex;
use sandgate_core::{Host, abridge};

use crate::{Confinement, GUEST_LOG};

/// What one call may log and print.
const MAX_LOG: usize = 64 << 10;

/// What one call logs and prints, and what it was refused.
#[derive(Clone)]
pub(crate) struct Log {
    host: Arc<dyn Host>,
    confinement: Arc<Confinement>,
    state: Arc<Mutex<LogState>>,
}

#[derive(Default)]
struct LogState {
    written: usize,
    last_error: Option<String>,
    refusal: Option<String>,
}

impl Log {
    pub(crate) fn new(host: Arc<dyn Host>, confinement: Arc<Confinement>) -> Self {
        Self { host, confinement, state: Arc::default() }
    }

    /// Logs each line on its own, so that none can pass for the host's.
    pub(crate) fn write(&self, level: tracing::Level, text: &str) {
        let plugin = &self.confinement.name;
        let mut state = self.state.lock();
        // Go prints the cause first, and then a stack.
        let has_cause = state
            .last_error
            .as_ref()
            .is_some_and(|line| ["panic: ", "fatal error: "].iter().any(|start| line.starts_with(start)));
        if level <= tracing::Level::WARN && !has_cause && !text.trim().is_empty() && !text.starts_with("note: ") {
            state.last_error = Some(abridge(text, 300));
        }
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if state.written > MAX_LOG {
                return;
            }
            let line: String = line.chars().take(2000).map(|c| if c.is_control() { ' ' } else { c }).collect();
            state.written += line.len() + 64;
            match level {
                _ if !self.host.log(level, &line) => {}
                tracing::Level::ERROR => tracing::error!(target: GUEST_LOG, plugin, "{line}"),
                tracing::Level::WARN => tracing::warn!(target: GUEST_LOG, plugin, "{line}"),
                tracing::Level::INFO => tracing::info!(target: GUEST_LOG, plugin, "{line}"),
                _ => tracing::debug!(target: GUEST_LOG, plugin, "{line}"),
            }
            if state.written > MAX_LOG {
                tracing::warn!(target: GUEST_LOG, plugin, "this call has logged 64 KiB; the rest is dropped");
            }
        }
    }

    pub(crate) fn refused(&self, reason: String) {
        self.state.lock().refusal = Some(reason);
    }

    pub(crate) fn take_refusal(&self) -> Option<String> {
        self.state.lock().refusal.take()
    }

    pub(crate) fn take_last_error(&self) -> Option<String> {
        self.state.lock().last_error.take()
    }
}
