use sandgate_core::{Reply, Request};
use tracing::Level;

use crate::{bindings::runtime, guest::Guest};

impl runtime::Host for Guest {
    async fn config(&mut self) -> wasmtime::Result<String> {
        Ok(self.confinement.config.to_string())
    }

    async fn log(&mut self, level: runtime::Level, text: String) -> wasmtime::Result<()> {
        let level = match level {
            runtime::Level::Debug => Level::DEBUG,
            runtime::Level::Info => Level::INFO,
            runtime::Level::Warn => Level::WARN,
            runtime::Level::Error => Level::ERROR,
        };
        self.log.write(level, &text);
        Ok(())
    }

    async fn unix_millis(&mut self) -> wasmtime::Result<u64> {
        serve_or_trap!(self, Request::Now, Reply::Millis(millis) => millis)
    }

    async fn random_bytes(&mut self, count: u32) -> wasmtime::Result<Vec<u8>> {
        serve_or_trap!(self, Request::Random { count }, Reply::Bytes(Some(bytes)) => bytes)
    }
}
