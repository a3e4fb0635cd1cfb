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

/// Each grant: its key below `allow`, whether it is given, the interfaces that need it, and others that it bears on.
fn grants(allow: &Allow) -> [(&'static str, bool, &'static [&'static str], &'static [&'static str]); 6] {
    [
        ("tools", !allow.tools.is_empty(), &["sandgate:plugin/tools"], &["sandgate:plugin/mcp", "sandgate:plugin/llm"]),
        ("upstreams", !allow.upstreams.is_empty(), &["sandgate:plugin/mcp", "sandgate:plugin/a2a"], &[]),
        ("llm", allow.llm != Short::Value(false), &["sandgate:plugin/llm"], &[]),
        ("kv", allow.kv, &["sandgate:plugin/kv"], &[]),
        ("http", !allow.http.is_empty(), &["sandgate:plugin/http", "wasi:http/outgoing-handler"], &[]),
        ("read", !allow.read.is_empty() || !allow.write.is_empty(), &["wasi:filesystem/preopens"], &[]),
    ]
}

pub(crate) fn against_grants(component: &Component, allow: &Allow) -> Vec<Import> {
    let import = |interface: &String| {
        let grant =
            grants(allow).into_iter().find(|(_, _, needing, _)| needing.iter().any(|name| interface.starts_with(name)));
        let granted = grant.map_or(!interface.starts_with("wasi:sockets"), |(_, granted, ..)| granted);
        Import { interface: interface.clone(), grant: grant.map(|(key, ..)| format!("allow.{key}")), granted }
    };
    component.imports().iter().map(import).collect()
}

/// The grants that nothing which it imports can use.
pub(crate) fn unused_grants(component: &Component, allow: &Allow) -> Vec<&'static str> {
    let is_imported = |name: &&str| component.imports().iter().any(|import| import.starts_with(name));
    let unused = grants(allow)
        .into_iter()
        .filter(|(_, given, needing, using)| *given && !needing.iter().chain(*using).any(is_imported));
    unused.map(|(key, ..)| key).collect()
}
