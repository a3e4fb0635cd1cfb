use sandgate_core::FailureKind;
use tracing::Level;

use crate::{
    bindings::runtime,
    guest::{Guest, MAX_RANDOM},
};

impl runtime::Host for Guest {
    async fn config(&mut self) -> wasmtime::Result<String> {
        Ok(self.confinement.config.clone())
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
        Ok(self.host.now())
    }

    async fn random_bytes(&mut self, count: u32) -> wasmtime::Result<Vec<u8>> {
        if count as usize > MAX_RANDOM {
            return Err(FailureKind::OverLimit.because("runtime.random-bytes gives at most 1 MiB at a time").into());
        }
        let mut bytes = vec![0; count as usize];
        self.host.random(&mut bytes);
        Ok(bytes)
    }
}
