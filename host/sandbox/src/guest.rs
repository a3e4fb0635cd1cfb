//! The state of one instance, and the limits that end it.
//!
//! A [`Failure`] that an import returns is the guest's to handle. One that is raised as a wasmtime error ends the
//! guest.

use std::sync::Arc;

use bytesize::ByteSize;

use sandgate_core::{Failure, FailureKind, Host, HostReply, Request, Result, abridge};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline, WasmBacktrace};

use crate::{
    Component, Confinement, GUEST_LOG, Sandbox, aside, engine::TABLE_ELEMENTS, log::Log, meter::Meter, script::Script,
    wasi::Wasi,
};

pub(crate) const MAX_RANDOM: usize = 1 << 20;

const HANDOVER_MARGIN: usize = 8 << 20;

pub(crate) struct Guest {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) confinement: Arc<Confinement>,
    pub(crate) script: Option<Arc<Script>>,
    pub(crate) meter: Meter,
    pub(crate) log: Log,
    /// Made on first use, so that a guest without WASI does not pay for it.
    pub(crate) wasi: Option<Box<Wasi>>,
    pub(crate) host: Arc<dyn Host>,
    memory: usize,
    output: usize,
}

impl Guest {
    pub(crate) fn store(component: &Component, host: Arc<dyn Host>, meter: Meter) -> Store<Self> {
        let Component { sandbox, confinement, script, .. } = component;
        let guest = Self {
            sandbox: sandbox.clone(),
            confinement: confinement.clone(),
            script: script.clone(),
            meter,
            log: Log::new(host.clone(), confinement.clone()),
            wasi: None,
            host,
            memory: 0,
            output: 0,
        };
        let mut store = Store::new(&sandbox.engine, guest);
        store.limiter(|guest| guest);
        // Bounds all that a guest hands over at once, with room for a prompt or a request beside a full result.
        store.set_hostcall_fuel(confinement.limits.output.saturating_add(HANDOVER_MARGIN));
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            if store.data().meter.is_spared() {
                return Ok(UpdateDeadline::Continue(1));
            }
            let limit = store.data().confinement.limits.cpu;
            if store.data().meter.tick() > limit {
                store.data().count_limit("cpu");
                let reason = format!("it ran past its CPU time limit of {limit:?} (limits.cpu)");
                return Err(FailureKind::Timeout.because(reason).into());
            }
            // Tokio's own yield, unlike a plain one, lets timers and sockets have their turn.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    /// Makes a request of the host.
    pub(crate) fn request(&self, request: Request) -> impl Future<Output = Result<HostReply>> + use<> {
        let (host, meter) = (self.host.clone(), self.meter.clone());
        async move {
            aside::go_home().await;
            meter.sparing(host.serve(request)).await
        }
    }

    /// Makes several requests, some at once, and gives their replies in order. Their places in the journal do not depend
    /// on when they are sent.
    pub(crate) fn request_all(&self, requests: Vec<Request>) -> impl Future<Output = Vec<Result<HostReply>>> + use<> {
        let (host, meter) = (self.host.clone(), self.meter.clone());
        let placed: Vec<_> = requests.into_iter().map(|request| (host.reserve(), request)).collect();
        async move {
            aside::go_home().await;
            let serving = placed.into_iter().map(|(place, request)| host.serve_reserved(place, request));
            meter.sparing(sandgate_core::some_at_once(serving.collect())).await
        }
    }

    /// Counts bytes that go to the caller.
    pub(crate) fn count_output(&mut self, bytes: usize) -> Result<()> {
        self.output = self.output.saturating_add(bytes);
        if self.output > self.confinement.limits.output { Err(self.too_much_output()) } else { Ok(()) }
    }

    fn count_limit(&self, limit: &'static str) {
        metrics::counter!("sandgate_sandbox_limits_total", "plugin" => self.confinement.name.clone(), "limit" => limit)
            .increment(1);
    }

    fn too_much_output(&self) -> Failure {
        self.count_limit("output");
        let limit = ByteSize(self.confinement.limits.output as u64);
        FailureKind::OverLimit.because(format!("its output is over the limit of {limit} (limits.output)"))
    }

    /// What ended the guest, as a sentence.
    pub(crate) fn ended_by(&self, error: &wasmtime::Error) -> Failure {
        let plugin = &self.confinement.name;
        if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
            tracing::debug!(target: GUEST_LOG, plugin, "{backtrace}");
        }
        if let Some(limit) = error.downcast_ref::<Failure>() {
            return limit.clone();
        }
        // Wasmtime keeps the type of this error to itself.
        if error.root_cause().to_string().contains("fuel allocated for hostcalls") {
            return self.too_much_output();
        }
        let cause = match (error.downcast_ref::<Trap>(), error.downcast_ref::<wasmtime_wasi::I32Exit>()) {
            (Some(trap), _) => trap.to_string().replace("wasm trap: ", ""),
            (_, Some(exit)) => format!("it exited with status {}", exit.0),
            _ => abridge(&error.root_cause().to_string(), 300),
        };
        let last_words = self.log.take_last_error().map(|line| format!("; it last said: {line}"));
        FailureKind::Failed.because(format!("it trapped ({cause}){}", last_words.unwrap_or_default()))
    }

    /// WASI tells a guest only an error code, so the reason for a refusal is added to the failure that follows.
    pub(crate) fn explained(&self, mut failure: Failure) -> Failure {
        if let Some(refusal) = self.log.take_refusal() {
            self.host.refused(&refusal);
            failure.message = format!("{} ({refusal})", failure.message);
        }
        failure
    }

    pub(crate) fn report_usage(&self) {
        if self.confinement.name.is_empty() {
            return;
        }
        let (plugin, memory) = (&self.confinement.name, ByteSize(self.memory as u64));
        tracing::debug!(target: GUEST_LOG, plugin, "used {:.1?} of CPU time and {memory} of memory", self.meter.spent());
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let limit = self.confinement.limits.memory;
        if self.memory.saturating_add(bytes) > limit {
            self.count_limit("memory");
            let reason = format!("it needs more than its memory limit of {} (limits.memory)", ByteSize(limit as u64));
            return Err(FailureKind::OverLimit.because(reason).into());
        }
        self.memory += bytes;
        Ok(true)
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= TABLE_ELEMENTS && self.grow(desired.saturating_sub(current) * size_of::<usize>())?)
    }
}
