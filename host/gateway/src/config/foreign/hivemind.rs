//! HiveMind's A2A plugin: `hivemind.conf`, the hub's `server.json`, or the plugin's keys alone.

use sandgate_core::Result;
use serde_json::{Value, json};

use super::Reader;

pub(super) const PLUGIN: &str = "hivemind-a2a-agent-plugin";

pub(super) fn convert(root: &Reader<'_>) -> Result<Value> {
    let (hivemind, protocol) = (root.at("hivemind"), root.at("agent_protocol"));
    // These only choose the plugin that Sandgate replaces.
    hivemind.at("agent_protocol").skip();
    protocol.at("module").skip();
    // As in HiveMind, the plugin's own config overrides the shared one.
    let layers = [
        protocol.at(PLUGIN),
        hivemind.at(PLUGIN),
        root.at(PLUGIN),
        hivemind.at("a2a_agent"),
        root.at("a2a_agent"),
        root.clone(),
    ];
    let key = |key: &str| {
        let found: Vec<_> = layers.iter().map(|layer| layer.at(key)).collect();
        found.into_iter().find(Reader::is_set).unwrap_or_else(|| hivemind.at("a2a_agent").at(key))
    };
    let url = key("agent_url");
    Ok(json!({
        "agent": {
            "name": "HiveMind bridge",
            "description": "Passes messages to an A2A agent.",
            "chat": "agent__$message",
            "publish": [],
        },
        "upstreams": {"agent": {
            "a2a": url.text()?.ok_or_else(|| url.fault("must be set to the A2A agent's URL"))?,
            "headers": {"Authorization": key("auth_header").text()?},
            "timeout": format!("{}s", key("timeout").positive()?.unwrap_or(60.0)),
            "streaming": key("streaming").flag()?.unwrap_or(false),
        }},
    }))
}
