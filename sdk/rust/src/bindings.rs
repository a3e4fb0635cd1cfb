//! The generated bindings: the imports once, and each world's exports on top of them.
#![allow(missing_docs, clippy::too_many_arguments)]

pub mod host {
    wit_bindgen::generate!({
        world: "host",
        generate_unused_types: true,
        additional_derives: [PartialEq],
    });
}

macro_rules! world {
    ($module:ident, $world:tt, $export:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                with: {
                    "sandgate:plugin/types@0.1.0": crate::bindings::host::sandgate::plugin::types,
                    "sandgate:plugin/tools@0.1.0": crate::bindings::host::sandgate::plugin::tools,
                    "sandgate:plugin/mcp@0.1.0": crate::bindings::host::sandgate::plugin::mcp,
                    "sandgate:plugin/a2a@0.1.0": crate::bindings::host::sandgate::plugin::a2a,
                    "sandgate:plugin/llm@0.1.0": crate::bindings::host::sandgate::plugin::llm,
                    "sandgate:plugin/task@0.1.0": crate::bindings::host::sandgate::plugin::task,
                    "sandgate:plugin/runtime@0.1.0": crate::bindings::host::sandgate::plugin::runtime,
                    "sandgate:plugin/kv@0.1.0": crate::bindings::host::sandgate::plugin::kv,
                    "sandgate:plugin/conversation@0.1.0": crate::bindings::host::sandgate::plugin::conversation,
                    "sandgate:plugin/http@0.1.0": crate::bindings::host::sandgate::plugin::http,
                },
            });
        }
    };
}

world!(skill, "skill-plugin", "export_skill");
world!(policy, "policy-plugin", "export_policy");
world!(translator, "translator-plugin", "export_translator");
