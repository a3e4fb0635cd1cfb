//! What a component imports, against what it was granted.

use sandgate_sandbox::Component;
use serde::Serialize;

use crate::config::{Short, settings::Allow};

/// One interface that a component imports.
#[derive(Serialize)]
pub(crate) struct Import {
    pub(crate) interface: String,
    /// The key of the config without which it does nothing; none if it needs no grant.
    pub(crate) grant: Option<String>,
    pub(crate) granted: bool,
}

/// One key below `allow`.
struct Grant {
    key: &'static str,
    is_given: bool,
    /// The interfaces that do nothing without it.
    needed_by: &'static [&'static str],
    /// Others that it bears on.
    used_by: &'static [&'static str],
}

fn grants(allow: &Allow) -> [Grant; 6] {
    let grant = |key, is_given, needed_by| Grant { key, is_given, needed_by, used_by: &[] };
    [
        Grant {
            used_by: &["sandgate:plugin/mcp", "sandgate:plugin/llm"],
            ..grant("tools", !allow.tools.is_empty(), &["sandgate:plugin/tools"])
        },
        grant("upstreams", !allow.upstreams.is_empty(), &["sandgate:plugin/mcp", "sandgate:plugin/a2a"]),
        grant("llm", allow.llm != Short::Value(false), &["sandgate:plugin/llm"]),
        grant("kv", allow.kv, &["sandgate:plugin/kv"]),
        grant("http", !allow.http.is_empty(), &["sandgate:plugin/http", "wasi:http/outgoing-handler"]),
        grant("read", !allow.read.is_empty() || !allow.write.is_empty(), &["wasi:filesystem/preopens"]),
    ]
}

pub(crate) fn against_grants(component: &Component, allow: &Allow) -> Vec<Import> {
    let grants = grants(allow);
    let import = |interface: &String| {
        let grant = grants.iter().find(|grant| grant.needed_by.iter().any(|name| interface.starts_with(name)));
        let granted = grant.map_or(!interface.starts_with("wasi:sockets"), |grant| grant.is_given);
        Import { interface: interface.clone(), grant: grant.map(|grant| format!("allow.{}", grant.key)), granted }
    };
    component.imports().iter().map(import).collect()
}

/// The grants that nothing which it imports can use.
pub(crate) fn unused_grants(component: &Component, allow: &Allow) -> Vec<&'static str> {
    let is_imported = |name: &&str| component.imports().iter().any(|import| import.starts_with(name));
    let is_unused = |grant: &Grant| grant.is_given && !grant.needed_by.iter().chain(grant.used_by).any(is_imported);
    grants(allow).into_iter().filter(is_unused).map(|grant| grant.key).collect()
}
