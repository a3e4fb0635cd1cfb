//! `sandgate tasks`: a client of a running gateway's REST API.

mod replay;
mod rows;
mod timeline;
mod verdict;

use sandgate_core::{FailureKind, Result};
use serde_json::{Value, json};

use self::{
    replay::Replay,
    rows::{row, summary},
    timeline::{Step, put_timeline},
    verdict::Verdict,
};
use super::{
    Common, Done,
    api::{Api, Target, no_sandgate, text},
    terminal::{aside, put_json, put_table},
};

/// How many characters the console shows of the end of an id.
const SHORT_ID: usize = 8;

#[derive(clap::Args)]
pub(super) struct Tasks {
    #[command(flatten)]
    target: Target,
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
    Answer {
        id: String,
        text: String,
        /// Answer only this question, as `tasks show` names it, and no later one of the task
        #[arg(long, value_name = "ID")]
        question: Option<String>,
    },
    /// Let the call that a task holds go ahead
    Approve(Verdict),
    /// Deny the call that a task holds
    Reject(Verdict),
    /// Run a task's plugins again from its journal, with no outside effect, and show where they differ
    Replay(Replay),
}

impl Tasks {
    pub(super) async fn run(mut self, common: &Common) -> Done {
        let api = || self.target.api(common);
        if let Action::Show { id }
        | Action::Cancel { id }
        | Action::Answer { id, .. }
        | Action::Approve(Verdict { id, .. })
        | Action::Reject(Verdict { id, .. }) = &mut self.action
            && id.len() == SHORT_ID
            && let Some(whole) = whole_id(&api()?, id).await
        {
            *id = whole;
        }
        let mut reply = match &self.action {
            Action::Replay(replay) => return replay.run(common).await,
            Action::List { state, held } => list(&api()?, state.as_deref(), *held).await?,
            Action::Show { id } => show(&api()?, id).await?,
            Action::Answer { id, text, question } => {
                api()?.post(&["tasks", id, "answer"], json!({"text": text, "question": question})).await?
            }
            Action::Cancel { id } => api()?.post(&["tasks", id, "cancel"], json!({})).await?,
            Action::Approve(verdict) => verdict.send(&api()?, "approve").await?,
            Action::Reject(verdict) => verdict.send(&api()?, "reject").await?,
        };
        match reply["tasks"].as_array() {
            _ if common.json => put_json(&reply),
            Some(tasks) if tasks.is_empty() => aside("There are no tasks."),
            Some(tasks) => put_table(tasks.iter().map(row)),
            None => {
                put_table(summary(&reply));
                let steps: Option<Vec<Step>> = serde_json::from_value(reply["steps"].take()).map_err(no_sandgate)?;
                put_timeline(&steps.unwrap_or_default());
                if matches!(self.action, Action::Approve(_) | Action::Reject(_)) {
                    aside("Decided. The task goes on, and its caller gets the outcome.");
                }
            }
        }
        Ok(())
    }
}

async fn list(api: &Api, state: Option<&str>, held: bool) -> Result<Value> {
    let (mut url, state) = (api.url(&["tasks"]), state.map(|state| ("state", state)));
    url.query_pairs_mut().clear().extend_pairs(state.into_iter().chain(held.then_some(("held", "true"))));
    api.get(url).await
}

/// The id of the only task whose id ends so. If there is none, the request for the short one says what is wrong.
async fn whole_id(api: &Api, end: &str) -> Option<String> {
    let mut url = api.url(&["tasks"]);
    url.query_pairs_mut().append_pair("q", end);
    let found = api.get(url).await.ok()?;
    let ids: Vec<_> =
        found["tasks"].as_array()?.iter().map(|task| text(&task["id"])).filter(|id| id.ends_with(end)).collect();
    let is_only = found["nextPageToken"] == "" && ids.len() == 1;
    ids.into_iter().next().filter(|_| is_only)
}

/// The task, with its steps if the caller may see them.
async fn show(api: &Api, id: &str) -> Result<Value> {
    let mut task = api.get(api.url(&["tasks", id])).await?;
    match api.get(api.url(&["tasks", id, "steps"])).await {
        Ok(mut steps) if task.is_object() && steps.is_object() => task["steps"] = steps["steps"].take(),
        Ok(other) => return Err(no_sandgate(other)),
        Err(failure) if failure.kind == FailureKind::Denied => {}
        Err(failure) => return Err(failure),
    }
    Ok(task)
}
