//! `sandgate tasks`: a client of a running gateway's REST API.

mod replay;
mod rows;
mod timeline;

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use sandgate_core::{Failure, FailureKind, Result};
use sandgate_net::{MAX_REPLY, client_for, read_body, successful, unreachable};
use serde_json::{Value, json};
use url::Url;

use self::{
    replay::Replay,
    rows::{row, summary},
    timeline::{Step, put_timeline},
};
use super::{
    Common, Done, Exit,
    remote::{key_or_variable, server_url, with_key_advice},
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
        /// Only those that wait for an approver
        #[arg(long)]
        held: bool,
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
    Replay(Replay),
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
            Action::List { state, held } => {
                let state = state.iter().map(|state| ("state", state.as_str()));
                url.query_pairs_mut().clear().extend_pairs(state.chain(held.then_some(("held", "true"))));
                (Method::GET, Vec::new(), None)
            }
            Action::Show { id } | Action::Replay(Replay { id, .. }) => (Method::GET, vec![id.as_str()], None),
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
                let steps: Option<Vec<Step>> = serde_json::from_value(reply["steps"].take()).map_err(no_sandgate)?;
                put_timeline(&steps.unwrap_or_default());
            }
        }
        Ok(())
    }
}

async fn request(method: Method, url: &Url, key: Option<String>, body: Option<Value>) -> Result<Value> {
    let request = client_for(url)?.request(method, url.clone()).timeout(Duration::from_secs(30));
    let request = key.into_iter().fold(request, RequestBuilder::bearer_auth);
    let sent = body.iter().fold(request, RequestBuilder::json).send().await;
    let away = |error| unreachable(url, &error).about("is the gateway running? If it is elsewhere, pass --server");
    let response = successful(sent.map_err(away)?).await.map_err(with_key_advice)?;
    serde_json::from_slice(&read_body(response, MAX_REPLY).await?).map_err(no_sandgate)
}

fn no_sandgate(_: serde_json::Error) -> Failure {
    FailureKind::Failed.because("that server is no Sandgate")
}
