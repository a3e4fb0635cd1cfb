//! `sandgate labels`: a client of a running gateway's REST API.

use sandgate_core::Caller;
use serde_json::{Value, json};

use super::{
    Common, Done,
    api::{Target, no_sandgate, text},
    terminal::{aside, put_json, put_table},
};

#[derive(clap::Args)]
pub(super) struct Labels {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the callers and the memories that have read a stranger's text or private data
    List,
    /// Clear a caller's labels. Do this only once its client has forgotten what it read
    Clear {
        /// The caller
        #[arg(default_value = Caller::LOCAL)]
        caller: String,
        /// Clear those of this memory instead, once it has been emptied
        #[arg(long, value_name = "SOURCE", conflicts_with = "caller")]
        memory: Option<String>,
    },
}

impl Labels {
    pub(super) async fn run(self, common: &Common) -> Done {
        let api = self.target.api(common)?;
        let list = api.get(api.url(&["labels"])).await?;
        let entries = list["labels"].as_array().ok_or_else(|| no_sandgate(()))?;
        let (kind, name) = match &self.action {
            Action::Clear { memory: Some(source), .. } => ("memory", source),
            Action::Clear { caller, .. } => ("caller", caller),
            Action::List => {
                match entries.is_empty() {
                    _ if common.json => put_json(&list),
                    true => aside("No caller and no memory has a label."),
                    false => put_table(entries.iter().flat_map(rows)),
                }
                return Ok(());
            }
        };
        api.post(&["labels", "clear"], json!({ kind: name })).await?;
        aside(&match entries.iter().any(|entry| entry[kind] == **name) {
            true => format!("The labels of {kind} {name} are cleared."),
            false => format!("The {kind} {name} had no labels; `sandgate labels list` shows who has."),
        });
        Ok(())
    }
}

fn rows(entry: &Value) -> impl Iterator<Item = [String; 4]> {
    let kind = if entry["memory"].is_null() { "caller" } else { "memory" };
    ["untrusted", "private"].into_iter().filter(|label| entry[label].is_object()).map(move |label| {
        [
            format!("{kind} {}", text(&entry[kind])),
            label.into(),
            text(&entry[label]["at"]),
            text(&entry[label]["description"]),
        ]
    })
}
