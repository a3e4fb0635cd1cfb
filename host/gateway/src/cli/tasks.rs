//! `sandgate tasks`: a client of a running gateway's REST API.

use reqwest::Method;
use sandgate_core::{FailureKind, Result, abridge};
use sandgate_net::{MAX_REPLY, client_for, read_body, refusal, unreachable};
use serde_json::{Value, json};
use url::Url;

use super::{
    Common, Done, Exit,
    terminal::{aside, put_json, put_table},
};

#[derive(clap::Args)]
pub(super) struct Tasks {
    /// The gateway's URL [default: the config's address]
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A caller's key [default: $SANDGATE_KEY]
    #[arg(long, global = true)]
    key: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the latest tasks
    List {
        /// Only those in this state, such as working
        #[arg(long)]
        state: Option<String>,
    },
    /// Show one task
    Show { id: String },
    /// Cancel a task
    Cancel { id: String },
    /// Let the call that a task holds go ahead
    Approve(Verdict),
    /// Deny the call that a task holds
    Reject(Verdict),
}

#[derive(clap::Args, serde::Serialize)]
struct Verdict {
    #[serde(skip)]
    id: String,
    /// Decide only this held call, as `tasks show` names it, and no later one of the task
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Recorded with the decision. A model is told why its call was rejected
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// A server's URL, with or without its scheme.
pub(super) fn server_url(written: &str) -> Done<Url> {
    let url = Url::parse(&if written.contains("://") { written.into() } else { format!("http://{written}") }).ok();
    let wrong = || Exit::Usage(FailureKind::Invalid.because("--server takes a URL, such as http://127.0.0.1:8080"));
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(wrong)
}

pub(super) fn key_or_variable(key: Option<String>) -> Option<String> {
    key.or_else(|| std::env::var("SANDGATE_KEY").ok()).filter(|key| !key.is_empty())
}

impl Tasks {
    pub(super) async fn run(self, common: &Common) -> Done {
        let configured = || Ok::<_, Exit>(common.document()?.parse_for_editing().map_err(Exit::Usage)?.settings.listen);
        let server =
            self.server.map_or_else(configured, Ok)?.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:");
        let mut url = server_url(&server)?;
        let (method, path, body) = match &self.action {
            Action::List { state } => {
                url.set_query(state.as_ref().map(|state| format!("state={state}")).as_deref());
                (Method::GET, Vec::new(), None)
            }
            Action::Show { id } => (Method::GET, vec![id.as_str()], None),
            Action::Cancel { id } => (Method::POST, vec![id, "cancel"], None),
            Action::Approve(verdict) => (Method::POST, vec![&verdict.id, "approve"], Some(json!(verdict))),
            Action::Reject(verdict) => (Method::POST, vec![&verdict.id, "reject"], Some(json!(verdict))),
        };
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1", "tasks"]).extend(path);
        }
        let reply = request(method, &url, key_or_variable(self.key), body).await?;
        match reply["tasks"].as_array() {
            _ if common.json => put_json(&reply),
            Some(tasks) if tasks.is_empty() => aside("There are no tasks."),
            Some(tasks) => put_table(tasks.iter().map(row)),
            None => put_table(timeline(&reply)),
        }
        Ok(())
    }
}

async fn request(method: Method, url: &Url, key: Option<String>, body: Option<Value>) -> Result<Value> {
    let request =
        key.into_iter().fold(client_for(url)?.request(method, url.clone()), reqwest::RequestBuilder::bearer_auth);
    let sent = body
        .iter()
        .fold(request, reqwest::RequestBuilder::json)
        .timeout(std::time::Duration::from_secs(30))
        .send()
        .await;
    let response = sent
        .map_err(|error| unreachable(url, &error).about("is the gateway running? If it is elsewhere, pass --server"))?;
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }
    serde_json::from_slice(&read_body(response, MAX_REPLY).await?)
        .map_err(|_| FailureKind::Failed.because("that server is no Sandgate"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn state(task: &Value) -> String {
    let held = task["metadata"]["waiting"].is_object();
    if held {
        "held".into()
    } else {
        text(&task["status"]["state"]).trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-")
    }
}

fn said(message: &Value) -> String {
    let part = |part: &Value| {
        part["text"].as_str().map_or_else(|| part.get("data").map_or("[file]".into(), Value::to_string), Into::into)
    };
    let skill = message["metadata"]["skill"].as_str().map(String::from);
    skill.into_iter().chain(message["parts"].as_array().into_iter().flatten().map(part)).collect::<Vec<_>>().join(" ")
}

fn held_call(task: &Value) -> Option<String> {
    let waiting = task["metadata"].get("waiting")?;
    Some(format!("{} {} ({})", text(&waiting["tool"]), waiting["arguments"], text(&waiting["summary"])))
}

fn row(task: &Value) -> [String; 4] {
    let about = held_call(task).unwrap_or_else(|| said(&task["history"][0]));
    [
        text(&task["id"]),
        state(task),
        text(&task["status"]["timestamp"]).chars().take(19).collect(),
        abridge(&about, 100),
    ]
}

fn timeline(task: &Value) -> Vec<[String; 2]> {
    let each = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut rows = vec![("task", text(&task["id"])), ("context", text(&task["contextId"])), ("state", state(task))];
    rows.extend(
        each(&task["history"])
            .iter()
            .map(|message| (if message["role"] == "ROLE_USER" { "caller" } else { "agent" }, said(message))),
    );
    rows.extend(each(&task["metadata"]["decisions"]).iter().map(|decision| {
        let label = if decision["approved"] == true { "approved" } else { "rejected" };
        (label, format!("{} by {} {}", text(&decision["tool"]), text(&decision["by"]), text(&decision["reason"])))
    }));
    rows.extend(
        held_call(task)
            .into_iter()
            .flat_map(|call| [("holds", call), ("call", text(&task["metadata"]["waiting"]["id"]))]),
    );
    rows.extend(each(&task["artifacts"]).iter().map(|artifact| ("answer", said(artifact))));
    rows.extend((state(task) == "failed").then(|| ("error", text(&task["status"]["message"]["parts"][0]["text"]))));
    rows.into_iter().map(|(label, value)| [label.into(), value]).collect()
}
