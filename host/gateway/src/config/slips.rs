//! The slips that people make in `sandgate.toml`, and what to write in their place.

use serde_json::json;

use super::{Settings, native::Slip};

pub(super) fn advice(slip: Slip<'_>) -> Option<String> {
    match slip {
        Slip::WrongValue("listen") => Some("write it like \"127.0.0.1:8080\"".into()),
        Slip::WrongValue("policies") => Some("start each policy with `[[policies]]`".into()),
        Slip::WrongValue(_) => None,
        Slip::UnknownKey(path) => match path.split('.').collect::<Vec<_>>()[..] {
            ["mcpServers" | "mcp_servers" | "servers"] => Some("each server is a table `[upstreams.NAME]`".into()),
            ["upstreams", _, "url" | "endpoint"] => Some("its address goes under `mcp`, `a2a` or `openapi`".into()),
            [_, .., key] if json!(Settings::default()).get(key).is_some() => {
                Some(format!("`{key}` is a top-level key, which goes above the first [table]"))
            }
            _ => None,
        },
    }
}
