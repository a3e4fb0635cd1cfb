//! The `mcpServers` and `servers` files of desktop clients and editors.

use std::{collections::BTreeMap, path::Path};

use sandgate_core::Result;
use serde_json::{Value, json};

use super::{Reader, table};
use crate::config::{Environment, environment::closing_brace};

/// Whether the file has its servers at the top, as a plugin's `.mcp.json` may.
pub(super) fn is_bare(file: &Value) -> bool {
    let is_server = |server: &Value| ["command", "url"].iter().any(|key| server[key].is_string());
    file.as_object().is_some_and(|servers| !servers.is_empty() && servers.values().all(is_server))
}

pub(super) fn convert(root: &Reader<'_>, directory: &Path) -> Result<Value> {
    let lists = [root.at("mcpServers"), root.at("servers"), root.at("mcp").at("servers"), root.at("mcp.servers")];
    convert_lists(root, lists, directory)
}

pub(super) fn convert_lists<'a>(
    root: &Reader<'a>,
    lists: impl IntoIterator<Item = Reader<'a>>,
    directory: &Path,
) -> Result<Value> {
    // An editor keeps the file in a folder of its own inside the workspace, and starts servers in the workspace.
    let is_editors = directory.file_name().is_some_and(|name| name == ".vscode" || name == ".cursor");
    let workspace = directory.parent().filter(|_| is_editors).unwrap_or(directory);
    let defaults = input_defaults(root)?;
    let text =
        |value: &Reader<'_>| Ok(value.raw_text()?.map(|text| with_our_variables(&text, value, workspace, &defaults)));
    // Absolute, so that the converted file works wherever it is saved.
    let path =
        |text: String| if text.starts_with(['$', '~']) { text } else { workspace.join(text).display().to_string() };

    let mut upstreams = Vec::new();
    for list in lists {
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
                    "oauth": {
                        "client_id": text(&server.at("oauth").at("clientId"))?,
                        "client_secret": text(&server.at("oauth").at("clientSecret"))?,
                        "grant": server.at("oauth").at("clientId").is_set().then_some("code"),
                    },
                }),
                None => json!({
                    "command": text(&server.at("command"))?.ok_or_else(no_address)?,
                    "args": server.at("args").texts(text)?,
                    "env": table(server.at("env").pairs(text)?),
                    "allow": sandbox(&server, root, workspace, |value| Ok(text(value)?.map(path)))?,
                    "env_file": text(&server.at("envFile"))?.map(path),
                    "cwd": text(&server.at("cwd"))?.map(path).or(is_editors.then(|| workspace.display().to_string())),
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

/// The grants of a server that the editor would run in its own sandbox. There it could read the workspace.
fn sandbox(
    server: &Reader<'_>,
    root: &Reader<'_>,
    workspace: &Path,
    path: impl Fn(&Reader<'_>) -> Result<Option<String>>,
) -> Result<Value> {
    if server.at("sandboxEnabled").flag()? != Some(true) {
        return Ok(Value::Null);
    }
    let rules = if server.has("sandbox") { server.at("sandbox") } else { root.at("sandbox") };
    let (files, network) = (rules.at("filesystem"), rules.at("network"));
    for exception in [files.at("denyRead"), files.at("denyWrite"), network.at("deniedDomains")] {
        if !exception.items()?.is_empty() {
            return Err(
                exception.fault("cannot be enforced, since Sandgate only allows; convert the file, and write `allow`")
            );
        }
    }
    let origin =
        |domain: &Reader<'_>| Ok(domain.text()?.map(|name| if name == "*" { name } else { format!("https://{name}") }));
    Ok(
        json!({"read": [workspace], "write": files.at("allowWrite").texts(path)?, "http": network.at("allowedDomains").texts(origin)?}),
    )
}

/// What the editor would offer for each input.
fn input_defaults(root: &Reader<'_>) -> Result<BTreeMap<String, String>> {
    let mut defaults = BTreeMap::new();
    for inputs in [root.at("inputs"), root.at("mcp").at("inputs")] {
        inputs.skip();
        for input in inputs.items().unwrap_or_default() {
            let default = input.at("default").raw_text()?.or(input.has("default").then(String::new));
            defaults.extend(input.at("id").raw_text()?.zip(default));
        }
    }
    Ok(defaults)
}

/// Empties each upstream that lacks a variable or its file of them, and gives those with their reasons. An editor
/// runs the others too.
pub(in crate::config) fn set_aside(native: &mut String, environment: &Environment) -> BTreeMap<String, String> {
    let (Ok(mut file), mut unusable) = (native.parse::<toml::Table>(), BTreeMap::new()) else { return BTreeMap::new() };
    for (name, upstream) in file.get_mut("upstreams").and_then(toml::Value::as_table_mut).into_iter().flatten() {
        let env_file = upstream.get("env_file").and_then(|file| environment.expand(file.as_str()?).ok());
        let unreadable = || Environment::variables_in(Path::new(&env_file?)).err().map(|failure| failure.message);
        if let Some(reason) = unset_in(upstream, environment).or_else(unreadable) {
            unusable.insert(name.clone(), reason);
            *upstream = toml::Table::new().into();
        }
    }
    if !unusable.is_empty() {
        *native = file.to_string();
    }
    unusable
}

fn unset_in(value: &toml::Value, environment: &Environment) -> Option<String> {
    match value {
        toml::Value::String(text) => environment.expand(text).err(),
        toml::Value::Array(items) => items.iter().find_map(|item| unset_in(item, environment)),
        toml::Value::Table(table) => table.values().find_map(|field| unset_in(field, environment)),
        _ => None,
    }
}

/// Editors' variables, in the native syntax.
fn with_our_variables(text: &str, place: &Reader<'_>, workspace: &Path, defaults: &BTreeMap<String, String>) -> String {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let Some((name, rest)) = piece.split_once('}') else { return format!("{done}$${{{piece}") };
        let value = match name.split_once(':') {
            Some(("env", variable)) => format!("${{{variable}}}"),
            Some(("input", id)) => {
                let variable = id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                match defaults.get(id) {
                    // The native syntax has no way to write a reference or a lone brace in a variable's default.
                    Some(default)
                        if default.contains("${") || closing_brace(&format!("{default}}}")) != Some(default.len()) =>
                    {
                        default.replace("${", "$${")
                    }
                    Some(default) => format!("${{{variable}:-{default}}}"),
                    None => {
                        place.warn(&format!(
                            "asks the editor for the input {id:?}; set the variable {variable} instead"
                        ));
                        format!("${{{variable}}}")
                    }
                }
            }
            _ => match name {
                "workspaceFolder" | "workspaceRoot" => workspace.display().to_string(),
                "workspaceFolderBasename" => workspace.file_name().unwrap_or_default().display().to_string(),
                "userHome" => "${HOME}".into(),
                "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.into(),
                _ => format!("${{{name}}}"),
            },
        };
        done + &value + rest
    })
}
