//! The host's side of `wit/`, by way of the JavaScript engine's world, which has all of it. A component may have any
//! of the exports, so each is looked up on its own.
#![allow(unreachable_pub, missing_docs, reason = "generated code")]

wasmtime::component::bindgen!({
    path: ["wit", "engine-wit"],
    world: "sandgate:engine/engine",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub(crate) use self::{
    Engine as Everything,
    exports::sandgate::{
        engine::compiler,
        plugin::{policy, skill, translator},
    },
    sandgate::{
        engine::script,
        plugin::{a2a, conversation, http, kv, llm, mcp, runtime, task, tools, types},
    },
};
