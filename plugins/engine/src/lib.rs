//! QuickJS as a component: it runs every script, and what `plugin build` makes of JavaScript.
//!
//! `scripts/build-plugins` snapshots it after `initialize`, so an instance begins with the SDK and the web's globals
//! (`js/`) in place. The script is no part of the machine code: each instance asks the host for its bytecode.

mod exports;
mod heap;
mod imports;
mod machine;
mod native;
mod values;

#[allow(clippy::too_many_arguments, reason = "generated code")]
mod bindings {
    wit_bindgen::generate!({ path: ["../../wit", "wit"], world: "sandgate:engine/engine", generate_all });

    pub use self::{
        exports::sandgate::{
            engine::compiler,
            plugin::{policy, skill, translator},
        },
        sandgate::{
            engine::script,
            plugin::{a2a, conversation, http, kv, llm, mcp, runtime, task, tools, types},
        },
    };
}

struct Engine;

bindings::export!(Engine with_types_in bindings);
