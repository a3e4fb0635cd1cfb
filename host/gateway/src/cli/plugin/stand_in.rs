//! What `sandgate plugin run` puts behind a policy or a translator. Each gives back what it got, or else `--result`.

use std::{io::Write, path::PathBuf};

use axum::{
    Json, Router,
    routing::{get, post},
};
use sandgate_core::FailureKind;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    cli::{Done, Exit, usage},
    config::{settings, text},
};

#[derive(clap::Args)]
#[command(next_help_heading = "For a policy or a translator")]
pub(super) struct StandIn {
    /// What the stand-in tool or agent answers: JSON, or else text [default: what it was sent]
    #[arg(long, value_name = "RESULT", value_parser = super::run::json_or_text)]
    result: Option<Value>,
    /// The stand-in agent's card
    #[arg(long, value_name = "FILE")]
    card: Option<PathBuf>,
}

impl StandIn {
    pub(super) fn is_asked_for(&self) -> bool {
        self.result.is_some() || self.card.is_some()
    }

    /// A plugin with one tool of this name, and its script, which must outlive it.
    pub(super) fn tool(self, name: &str) -> Done<(settings::Plugin, NamedTempFile)> {
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(usage("a tool's name has only letters, digits, _, - and ."));
        }
        let script = include_str!("../../../assets/stand-in.ts").replace("@name TOOL", &format!("@name {name}"));
        let mut file = NamedTempFile::with_suffix(".ts").map_err(failed)?;
        file.write_all(script.as_bytes()).map_err(failed)?;
        let config = self.result.map(|result| ("result".into(), result)).into_iter().collect();
        Ok((settings::Plugin { source: file.path().display().to_string(), config, ..Default::default() }, file))
    }

    /// Serves an A2A agent on loopback until the process ends, and gives its URL.
    pub(super) async fn agent(self) -> Done<String> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let url = format!("http://{}", listener.local_addr().map_err(failed)?);
        let mut card = json!({
            "name": "Stand-in", "description": "Answers with what it was sent.", "version": "1",
            "defaultInputModes": ["text/plain", "application/json"], "defaultOutputModes": ["text/plain", "application/json"],
            "skills": [{"id": "ask", "name": "Ask", "description": "Answers a question.", "tags": []}],
        });
        if let Some(file) = &self.card {
            let unread = |reason: String| usage(format!("{}: {reason}", file.display()));
            let text = text::read(file).map_err(|failure| unread(failure.message))?;
            let given: sandgate_core::Object =
                serde_json::from_str(&text).map_err(|error| unread(error.to_string()))?;
            let describing = given.into_iter().filter(|(key, _)| card.get(key).is_some()).collect::<Vec<_>>();
            describing.into_iter().for_each(|(key, value)| card[key] = value);
        }
        card["capabilities"] = json!({});
        card["supportedInterfaces"] = json!([{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]);

        let answer = async move |Json(request): Json<Value>| {
            let parts = match self.result {
                None => request["params"]["message"]["parts"].clone(),
                Some(text @ Value::String(_)) => json!([{"text": text}]),
                Some(data) => json!([{"data": data}]),
            };
            let task = json!({
                "id": "task", "contextId": "context", "status": {"state": "TASK_STATE_COMPLETED"},
                "artifacts": [{"artifactId": "answer", "parts": parts}],
            });
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"task": task}}))
        };
        let routes = Router::new().route("/.well-known/agent-card.json", get(Json(card))).route("/", post(answer));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(url)
    }
}

fn failed(error: std::io::Error) -> Exit {
    Exit::Failed(FailureKind::Failed.because(format!("the stand-in cannot start: {error}")))
}
