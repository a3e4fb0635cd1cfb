//! `sandgate tasks`: a client of a running gateway's REST API.

use reqwest::Method;
use sandgate_core::{FailureKind, Result, abridge};
use sandgate_net::{MAX_REPLY, client_for, read_body, refusal, unreachable};
use serde_json::{Value, json};
use url::Url;

use super::{
    Common, Done, Exit,
    terminal::{aside, put_json, put_line, put_table},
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
    /// Show one task, and to an admin each step that it took
    Show { id: String },
    /// Cancel a task
    Cancel { id: String },
    /// Answer a task's question
    Answer { id: String, text: String },
    /// Let the call that a task holds go ahead
    Approve(Verdict),
    /// Deny the call that a task holds
    Reject(Verdict),
    /// Run a task's plugins again from its journal, with no outside effect, and show where they differ
    Replay(super::replay::Replay),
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
        if let Action::Replay(replay) = &self.action {
            return replay.run(common).await;
        }
        let configured = || {
            let settings = common.document()?.parse_for_editing().map_err(Exit::Usage)?.settings;
            Ok::<_, Exit>(format!("{}{}", if settings.tls.is_some() { "https://" } else { "" }, settings.listen))
        };
        let server =
            self.server.map_or_else(configured, Ok)?.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:");
        let mut url = server_url(&server)?;
        let (method, path, body) = match &self.action {
            Action::List { state } => {
                url.set_query(state.as_ref().map(|state| format!("state={state}")).as_deref());
                (Method::GET, Vec::new(), None)
            }
            Action::Show { id } | Action::Replay(super::replay::Replay { id, .. }) => {
                (Method::GET, vec![id.as_str()], None)
            }
            Action::Answer { id, text } => (Method::POST, vec![id, "answer"], Some(json!({ "text": text }))),
            Action::Cancel { id } => (Method::POST, vec![id, "cancel"], None),
            Action::Approve(verdict) => (Method::POST, vec![&verdict.id, "approve"], Some(json!(verdict))),
            Action::Reject(verdict) => (Method::POST, vec![&verdict.id, "reject"], Some(json!(verdict))),
        };
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1", "tasks"]).extend(path);
        }
        let key = key_or_variable(self.key);
        let mut reply = request(method, &url, key.clone(), body).await?;
        if matches!(self.action, Action::Show { .. }) {
            url.set_path(&format!("{}/steps", url.path()));
            match request(Method::GET, &url, key, None).await {
                Ok(mut steps) => reply["steps"] = steps["steps"].take(),
                Err(failure) if failure.kind == FailureKind::Denied => {}
                Err(failure) => return Err(failure.into()),
            }
        }
        match reply["tasks"].as_array() {
            _ if common.json => put_json(&reply),
            Some(tasks) if tasks.is_empty() => aside("There are no tasks."),
            Some(tasks) => put_table(tasks.iter().map(row)),
            None => {
                put_table(summary(&reply));
                reply["steps"].as_array().inspect(|steps| put_timeline(steps));
            }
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

fn summary(task: &Value) -> Vec<[String; 2]> {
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

/// A line for each step, below the one that took it: when it began, how long it took, and what came of it.
fn put_timeline(steps: &[Value]) {
    let micros = |step: &Value, key: &str| step[key].as_i64();
    let first = steps.first().and_then(|step| micros(step, "started")).unwrap_or_default();
    let begun: std::collections::HashMap<_, _> =
        steps.iter().map(|step| (text(&step["path"]), micros(step, "started"))).collect();
    // When each step above it began, and then itself.
    let lineage = |step: &Value| {
        let path = text(&step["path"]) + "/";
        path.match_indices('/')
            .filter_map(|(end, _)| Some((*begun.get(&path[..end])?, path[..end].to_owned())))
            .collect::<Vec<_>>()
    };
    let mut steps: Vec<_> = steps.iter().map(|step| (lineage(step), step)).collect();
    steps.sort_by(|a, b| a.0.cmp(&b.0));
    for (lineage, step) in steps {
        let (started, indent) = (micros(step, "started").unwrap_or_default(), "  ".repeat(lineage.len()));
        let took = micros(step, "ended").map_or("open".into(), |ended| format!("{} ms", (ended - started) / 1000));
        let came = step["error"]["message"]
            .as_str()
            .map(|error| format!("✗ {error}"))
            .or(step["output"].as_str().map(|output| format!("→ {output}")));
        let about = format!(
            "{} {} {} {}",
            text(&step["kind"]),
            text(&step["name"]),
            abridge(&text(&step["input"]), 60),
            abridge(&came.unwrap_or_default(), 100)
        );
        put_line(&format!(
            "{:>9.3} s {took:>9}{indent}{}",
            (started - first) as f64 / 1e6,
            abridge(&about, usize::MAX)
        ));
        for line in step["logs"].as_array().into_iter().flatten() {
            put_line(&format!("{:21}{indent}  {}: {}", "", text(&line["level"]), abridge(&text(&line["text"]), 200)));
        }
    }
}
