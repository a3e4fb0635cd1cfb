//! What every plugin shares: the engine, the linker, and the pool of instances.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use sandgate_core::{Claimant, FailureKind, Lane, Pool, Result, Share};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig,
    component::{HasSelf, Linker},
};

use crate::{
    Component, Confinement, bindings::Everything, cache::Cache, component::Linked, guest::Guest, libraries::Split,
    meter::Ticker, package, script::Script, wasi,
};

const SMALLEST_LANE: usize = 16;
const SETUP_SLOTS: usize = 8;
const WAITING: &str = "instances that may wait for a person (half of sandbox.instances)";
const MEMORIES: u32 = 4;
const TABLES: u32 = 8;
const CORE_INSTANCES: u32 = 200;
pub(crate) const TABLE_ELEMENTS: usize = 200_000;

/// An interpreter recurses as its program does. Unoptimised, one frame of QuickJS takes 40 kB.
const GUEST_STACK: usize = if cfg!(debug_assertions) { 32 << 20 } else { 2 << 20 };
/// What the host's work for a guest has beyond that.
const HOST_STACK: usize = 2 << 20;

/// The most that an instance's slot keeps resident between calls.
const RESIDENT_MEMORY: usize = 4 << 20;
const RESIDENT_TABLE: usize = 256 << 10;

/// The engine and the pool that all plugins share.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) cache: Cache,
    pub(crate) ticker: Ticker,
    linker: Linker<Guest>,
    outermost: Arc<Pool>,
    nested: Arc<Pool>,
    policies: Arc<Pool>,
    setup: Arc<Pool>,
    /// A guest that waits for a person and cannot park keeps its instance, so only half of each lane may.
    waiting_outermost: Arc<Pool>,
    waiting_nested: Arc<Pool>,
    /// Plugins made of the same bytes share their machine code, and compile it once.
    linked: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Weak<Linked>>>>>,
}

impl Sandbox {
    /// A sandbox that runs `instances` outermost calls at once, and keeps compiled components in `cache`.
    pub fn new(instances: usize, cache: PathBuf) -> Result<Arc<Self>> {
        // A nested call cannot queue, so one caller's share of that lane is as large as the outermost lane.
        let (nested, policies) = (Pool::size_for(instances.max(SMALLEST_LANE)), (instances / 2).max(SMALLEST_LANE));
        let setup = Pool::size_for(SETUP_SLOTS);
        let unusable =
            |error: wasmtime::Error| FailureKind::Unavailable.because(format!("the sandbox cannot start: {error:#}"));
        let engine = engine((instances + nested + policies + setup) as u32).map_err(unusable)?;
        let mut linker = Linker::new(&engine);
        wasi::link(&mut linker).map_err(unusable)?;
        Everything::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest).map_err(unusable)?;
        Ok(Arc::new(Self {
            cache: Cache::new(&engine, cache),
            ticker: Ticker::start(&engine).map_err(|error| unusable(error.into()))?,
            engine,
            linker,
            outermost: Pool::new(instances, "instances (sandbox.instances)"),
            nested: Pool::new(nested, "instances for nested calls (sandbox.instances)"),
            policies: Pool::new(policies, "instances for policies (sandbox.instances)"),
            setup: Pool::new(setup, "instances for loading plugins"),
            waiting_outermost: Pool::new(instances.div_ceil(2), WAITING),
            waiting_nested: Pool::new(nested.div_ceil(2), WAITING),
            linked: Mutex::default(),
        }))
    }

    /// Compiles and links a component, off the threads that serve calls.
    pub async fn load(self: &Arc<Self>, bytes: Arc<[u8]>, confinement: Confinement) -> Result<Arc<Component>> {
        package::require_component(&bytes)?;
        confinement.check_folders()?;
        let sandbox = self.clone();
        let linking = tokio::task::spawn_blocking(move || {
            let (bytes, script) = match Script::split(&bytes) {
                Some((engine, script)) => (engine.into(), Some(Arc::new(script))),
                None => (bytes, None),
            };
            let digest = package::digest(&bytes);
            let slot = sandbox.linked.lock().entry(digest.clone()).or_default().clone();
            let mut slot = slot.blocking_lock();
            if let Some(linked) = slot.upgrade() {
                return Result::<_>::Ok((linked, script));
            }
            let linked = Arc::new(sandbox.link(bytes, digest)?);
            *slot = Arc::downgrade(&linked);
            Ok((linked, script))
        });
        let (linked, script) =
            linking.await.map_err(|error| FailureKind::Failed.because(format!("compiling it failed: {error}")))??;
        Ok(Arc::new(Component { sandbox: self.clone(), linked, script, confinement: confinement.into() }))
    }

    fn link(&self, bytes: Arc<[u8]>, digest: String) -> Result<Linked> {
        package::require_wasi_02(&bytes)?;
        let Some(Split { component, libraries }) = Split::of(&bytes) else {
            return Linked::new(&self.linker, &self.cache.compile(&digest, &bytes)?, bytes.clone(), digest);
        };
        let mut linker = self.linker.clone();
        for (name, library) in libraries {
            let module = self.cache.compile(&package::digest(library), library)?;
            linker.root().module(&name, &module).map_err(|error| FailureKind::Failed.because(error))?;
        }
        Linked::new(&linker, &self.cache.compile(&digest, &component)?, bytes.clone(), digest)
    }

    pub(crate) fn admit_waiting(&self, Claimant { lane, caller, .. }: &Claimant) -> Result<Share> {
        let waiting = if *lane == Lane::Nested { &self.waiting_nested } else { &self.waiting_outermost };
        waiting.try_take(caller, 1)
    }

    /// The right to one instance.
    pub(crate) async fn admit(&self, Claimant { lane, caller, patience }: &Claimant) -> Result<Share> {
        let queue = match lane {
            Lane::Nested => return self.nested.try_take(caller, 1),
            Lane::Outermost => &self.outermost,
            Lane::Policy => &self.policies,
            Lane::Setup => &self.setup,
        };
        queue.take(caller, 1, *patience).await
    }
}

fn engine(slots: u32) -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    // Canonical NaNs make a guest's arithmetic the same on every machine.
    config.epoch_interruption(true).cranelift_nan_canonicalization(true).memory_init_cow(true);
    if cfg!(debug_assertions) {
        // A debug build's compiler is slow itself, and would take over a minute for a Python component.
        config
            .cranelift_opt_level(wasmtime::OptLevel::None)
            .cranelift_regalloc_algorithm(wasmtime::RegallocAlgorithm::SinglePass);
    }
    config.max_wasm_stack(GUEST_STACK).async_stack_size(GUEST_STACK + HOST_STACK);
    let on_demand = config.clone();

    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots).total_stacks(slots).max_component_instance_size(16 << 20);
    pool.max_core_instances_per_component(CORE_INSTANCES).total_core_instances(slots * CORE_INSTANCES);
    pool.max_core_instance_size(16 << 20);
    pool.max_memories_per_component(MEMORIES).max_memories_per_module(MEMORIES).total_memories(slots * MEMORIES);
    pool.max_tables_per_component(TABLES).max_tables_per_module(TABLES).total_tables(slots * TABLES);
    pool.table_elements(TABLE_ELEMENTS);
    // Rewriting the pages that a guest has changed is far cheaper than faulting them in again for the next one.
    // Only Linux 6.7 and later can say which those are.
    pool.max_unused_warm_slots(slots).table_keep_resident(RESIDENT_TABLE);
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(RESIDENT_MEMORY);
    }
    Engine::new(config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool))).or_else(|error| {
        tracing::warn!(
            "instances are made on demand, which is slower, because the pool has no address space: {error:#}"
        );
        Engine::new(&on_demand)
    })
}
