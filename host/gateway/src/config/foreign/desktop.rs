//! The `mcpServers` and `servers` files of desktop clients and editors.

use std::path::Path;

use sandgate_core::Result;
use serde_json::{Value, json};

use super::{Reader, table};

pub(super) fn convert(root: &Reader<'_>, directory: &Path) -> Result<Value> {
    // An editor keeps the file in a folder of its own inside the workspace, and starts servers in the workspace.
    let is_editors = directory.file_name().is_some_and(|name| name == ".vscode" || name == ".cursor");
    let workspace = directory.parent().filter(|_| is_editors).unwrap_or(directory);
    let text = |value: &Reader<'_>| Ok(value.raw_text()?.map(|text| with_our_variables(&text, value, workspace)));
    root.at("inputs").skip();

    let mut upstreams = Vec::new();
    for list in [root.at("mcpServers"), root.at("servers"), root.at("mcp").at("servers"), root.at("mcp.servers")] {
        for (name, server) in list.entries()? {
            if server.at("disabled").flag()? == Some(true) || server.at("enabled").flag()? == Some(false) {
                server.skip();
                continue;
            }
            if !server.is_object() {
                return Err(server.fault("must be an object"));
            }
            let is_sse = [server.at("type").text()?, server.at("transport").text()?].contains(&Some("sse".into()));
            let url = ["url", "serverUrl", "httpUrl"].map(|key| server.at(key)).into_iter().find(Reader::is_set);
            let no_address = || server.fault("needs a `command` or a `url`");
            let upstream = match url {
                Some(url) => json!({
                    "mcp": text(&url)?,
                    "transport": is_sse.then_some("sse"),
                    "headers": table(server.at("headers").pairs(text)?),
                }),
                None => json!({
                    "command": text(&server.at("command"))?.ok_or_else(no_address)?,
                    "args": server.at("args").texts(text)?,
                    "env": table(server.at("env").pairs(text)?),
                    "cwd": text(&server.at("cwd"))?.or(is_editors.then(|| "..".into())),
                }),
            };
            if upstreams.iter().any(|(taken, _)| *taken == name) {
                return Err(server.fault("is defined twice"));
            }
            upstreams.push((name, upstream));
        }
    }
    Ok(json!({"upstreams": table(upstreams)}))
}

/// Editors' variables, in the native syntax.
fn with_our_variables(text: &str, place: &Reader<'_>, workspace: &Path) -> String {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let Some((name, rest)) = piece.split_once('}') else { return format!("{done}$${{{piece}") };
        let value = match name.split_once(':') {
            Some(("env", variable)) => format!("${{{variable}}}"),
            Some(("input", id)) => {
                let variable = id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                place.warn(&format!("asks the editor for the input {id:?}; set the variable {variable} instead"));
                format!("${{{variable}}}")
            }
            _ => match name {
                "workspaceFolder" | "workspaceRoot" => workspace.display().to_string(),
                "userHome" => "${HOME}".into(),
                "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.into(),
                _ => format!("${{{name}}}"),
            },
        };
        done + &value + rest
    })
}
