//! The host's side of `wit/`. A component may have any of the three exports, so each is looked up on its own.
#![allow(unreachable_pub, missing_docs, reason = "generated code")]

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package sandgate:host;

        world everything {
            include sandgate:plugin/host@0.1.0;
            export sandgate:plugin/skill@0.1.0;
            export sandgate:plugin/policy@0.1.0;
            export sandgate:plugin/translator@0.1.0;
        }
    ",
    world: "sandgate:host/everything",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub(crate) use self::{
    exports::sandgate::plugin::{policy, skill, translator},
    sandgate::plugin::{a2a, http, kv, llm, mcp, runtime, task, tools, types},
};
