//! The least that a fresh instance for each call can cost: wasmtime's pool, with no limits, no fiber and no host.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use wasmtime::{
    Config, Enabled, Engine, PoolingAllocationConfig, Store,
    component::{Component, Linker, types::ComponentItem},
    format_err,
};

use self::bindings::{SkillOnlyPre, sandgate::plugin::types::Part};

use crate::wasi::{self, Wasi};

mod bindings {
    #![allow(unreachable_pub, reason = "generated code")]

    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package sandgate:bench; world skill-only { export sandgate:plugin/skill@0.1.0; }",
        world: "sandgate:bench/skill-only",
    });
}

pub(crate) fn measure(component: &Path, tool: &str, arguments: &str, span: Duration) -> wasmtime::Result<Value> {
    let engine = engine()?;
    let (component, mut linker) = (Component::new(&engine, std::fs::read(component)?)?, Linker::new(&engine));
    wasi::link(&mut linker)?;
    stub_host(&mut linker, &component)?;
    let (skill, arguments) = (SkillOnlyPre::new(linker.instantiate_pre(&component)?)?, arguments.to_owned());
    let call = || -> wasmtime::Result<String> {
        let mut store = Store::new(&engine, Wasi::default());
        let result = skill.instantiate(&mut store)?.sandgate_plugin_skill().call_call(&mut store, tool, &arguments)?;
        match result.map(|mut content| content.parts.pop()) {
            Ok(Some(Part::Text(text))) => Ok(text),
            other => Err(format_err!("{tool} gave no text, but {other:?}")),
        }
    };
    let (reply, began, mut calls) = (call()?, Instant::now(), 0_u64);
    while began.elapsed() < span {
        wasmtime::ensure!(call()? == reply, "{tool} gave another reply");
        calls += 1;
    }
    Ok(json!({"calls": calls, "seconds": began.elapsed().as_secs_f64(), "reply": reply}))
}

/// The skill calls none of the gateway's functions, but may import them.
fn stub_host(linker: &mut Linker<Wasi>, component: &Component) -> wasmtime::Result<()> {
    let engine = component.engine();
    for (name, import) in component.component_type().imports(engine).filter(|(name, _)| name.starts_with("sandgate:")) {
        let (ComponentItem::ComponentInstance(interface), mut stubs) = (import.ty, linker.instance(name)?) else {
            continue;
        };
        for (function, export) in interface.exports(engine) {
            if let ComponentItem::ComponentFunc(_) = export.ty {
                stubs.func_new(function, |_, _, _, _| Err(format_err!("the floor has no host")))?;
            }
        }
    }
    Ok(())
}

fn engine() -> wasmtime::Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(8).max_core_instance_size(16 << 20).max_component_instance_size(16 << 20);
    pool.table_elements(200_000).max_tables_per_module(8);
    pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(4 << 20).table_keep_resident(1 << 20);
    Engine::new(Config::new().allocation_strategy(pool))
}
