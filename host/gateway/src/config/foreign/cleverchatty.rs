//! `cleverchatty_config.json`.

use sandgate_core::Result;
use serde_json::{Value, json};

use super::{Reader, table};

/// What CleverChatty tells a model that has no instructions.
const DEFAULT_INSTRUCTIONS: &str =
    "You communicate with the agent ID {CLIENT_AGENT_ID}. Use this ID for future references.";

pub(super) fn convert(root: &Reader<'_>) -> Result<Value> {
    let (a2a, reverse) = (root.at("a2a_settings"), root.at("reverse_mcp_settings"));
    let mut agent = agent(root, &a2a)?;
    let mut upstreams = Vec::new();
    for (name, server) in root.at("tools_servers").entries()? {
        if server.at("disabled").flag()? == Some(true) {
            server.skip();
            continue;
        }
        let interface = server.at("interface");
        match interface.text()?.as_deref() {
            Some("memory") if agent["memory"].is_null() => agent["memory"] = json!(name),
            Some("rag") if agent["knowledge"].is_null() => {
                agent["knowledge"] = knowledge(&root.at("rag_settings"), &name)?
            }
            Some("memory" | "rag") => interface.warn("is not used: an earlier server has that role"),
            _ => {}
        }
        upstreams.push((name, upstream(&server, &agent)?));
    }
    if agent["knowledge"].is_null() {
        root.at("rag_settings").skip();
    }

    // With its A2A server off, nothing of the agent may be reachable from outside.
    let listen = address(&a2a.at("listen_host"))?;
    let serves = a2a.at("enabled").flag()? == Some(true);
    if !serves && listen.is_some() {
        a2a.at("listen_host").warn("is not used, because `enabled` is not true; the agent is served on loopback only");
    }
    let public_url = a2a.at("url").text()?.filter(|_| serves);
    let debug = root.at("debug_mode").flag()? == Some(true);
    Ok(json!({
        "listen": listen.filter(|_| serves),
        "public_url": public_url,
        "allow_anonymous": serves.then_some(true),
        // With no log file CleverChatty logs nothing. Warnings are kept, so that no error is silent.
        "log": match root.at("log_file_path").text()? {
            Some(file) => json!({"file": file, "level": debug.then_some("debug")}),
            None => json!({"level": if debug { "debug" } else { "warn" }}),
        },
        "agent": agent,
        "providers": providers(root)?,
        "upstreams": table(upstreams),
        "reverse_mcp": reverse_listener(&reverse)?,
    }))
}

fn agent(root: &Reader<'_>, a2a: &Reader<'_>) -> Result<Value> {
    let or = |key: &str, default: &str| {
        Ok::<_, sandgate_core::Failure>(a2a.at(key).text()?.unwrap_or_else(|| default.into()))
    };
    let id_required = a2a.at("agent_id_required").flag()?.filter(|required| *required);
    Ok(json!({
        "id": root.at("agent_id").text()?,
        "name": a2a.at("title").text()?,
        "description": a2a.at("description").text()?,
        "organization": a2a.at("organization").text()?,
        "model": root.at("model").text()?,
        "instructions": root.at("system_instruction").text()?.or(id_required.map(|_| DEFAULT_INSTRUCTIONS.into())),
        "publish": [],
        "history_window": root.at("message_window").positive()?.map_or(10, |window| window as u32),
        "history_timeout": format!("{}s", root.at("server").at("session_timeout").positive()?.unwrap_or(3600.0)),
        "agent_id_required": id_required,
        "share_notifications": true,
        "chat_skill": {
            "name": or("chat_skill_name", "Communicate with AI")?,
            "description": or("chat_skill_description", "Accepts a prompt and returns a response from the AI.")?,
        },
    }))
}

fn knowledge(settings: &Reader<'_>, source: &str) -> Result<Value> {
    let rewrites = settings.at("require_preprocessing").flag()? == Some(true);
    Ok(json!({
        "source": source,
        "prefix": settings.at("context_prefix").text()?.unwrap_or_else(|| "Context:".into()),
        "rewrite": settings.at("preprocessing_prompt").text()?.filter(|_| rewrites),
    }))
}

fn providers(root: &Reader<'_>) -> Result<Value> {
    let provider = |name: &str| {
        let settings = root.at(name);
        if settings.at("default_model").is_set() {
            settings.at("default_model").warn("is not used, as in CleverChatty; `model` chooses the model");
        }
        Ok((
            name.to_owned(),
            json!({"api_key": settings.at("apikey").text()?, "base_url": settings.at("base_url").text()?}),
        ))
    };
    Ok(table(["anthropic", "openai", "google"].into_iter().map(provider).collect::<Result<Vec<_>>>()?))
}

fn upstream(server: &Reader<'_>, agent: &Value) -> Result<Value> {
    if server.has("required") {
        server.at("required").warn("is not used: a server that is down is retried, and never stops the rest");
    }
    let transport = server.at("transport").text()?;
    let headers = || server.at("headers").pairs(Reader::text).map(table);
    let mut upstream = if transport.as_deref() == Some("reverse_mcp") {
        json!({"reverse": server.at("auth_token").text()?.map_or(json!({}), |token| json!({ "token": token }))})
    } else if let Some(url) = server.at("url").text()? {
        json!({"mcp": url, "transport": transport.filter(|transport| transport == "sse"), "headers": headers()?})
    } else if let Some(endpoint) = server.at("endpoint").text()? {
        let own = [("agent_id", &agent["id"]), ("agent_name", &agent["name"])];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.to_owned())));
        let metadata = table(own.chain(server.at("metadata").pairs(Reader::text)?));
        json!({"a2a": endpoint, "metadata": metadata, "headers": headers()?})
    } else {
        let command =
            server.at("command").text()?.ok_or_else(|| server.fault("needs a `command`, a `url` or an `endpoint`"))?;
        let args = server.at("args").texts(Reader::text)?;
        json!({"command": command, "args": args, "env": table(server.at("env").pairs(Reader::text)?)})
    };
    let notification = |entry: &Reader<'_>| {
        let method = entry.at("method").text()?.ok_or_else(|| entry.fault("needs a `method`"))?;
        Ok(json!({"method": method, "instructions": entry.at("instructions").texts(Reader::text)?.unwrap_or_default()}))
    };
    let notifications =
        server.at("notification_instructions").items()?.iter().map(notification).collect::<Result<Vec<_>>>()?;
    upstream["notifications"] = json!(Some(notifications).filter(|all| !all.is_empty()));
    Ok(upstream)
}

fn reverse_listener(settings: &Reader<'_>) -> Result<Value> {
    if settings.at("enabled").flag()? != Some(true) {
        settings.skip();
        return Ok(Value::Null);
    }
    let (host, tls) = (settings.at("listen_host"), settings.at("tls"));
    let files = json!({"cert": tls.at("cert_file").text()?, "key": tls.at("key_file").text()?});
    let secure = tls.at("enabled").flag()? == Some(true);
    if secure && (files["cert"].is_null() || files["key"].is_null()) {
        return Err(tls.fault("needs `cert_file` and `key_file`"));
    }
    Ok(json!({"listen": address(&host)?.ok_or_else(|| host.fault("must be set"))?, "tls": secure.then_some(files)}))
}

/// In Go, an address with no host means every interface.
fn address(host: &Reader<'_>) -> Result<Option<String>> {
    Ok(host.text()?.map(|address| if address.starts_with(':') { format!("0.0.0.0{address}") } else { address }))
}
