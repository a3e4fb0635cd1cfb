//! `sandgate usage`.

use sandgate_core::FailureKind;
use serde::Deserialize;
use serde_json::json;

use super::{
    Common, Done, Exit,
    api::{Target, no_sandgate},
    terminal::{aside, put, put_json, put_table},
};
use crate::{
    storage::Storage,
    usage::{Report, Selection},
};

#[derive(clap::Args)]
pub(super) struct Usage {
    #[command(flatten)]
    selection: Selection,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    target: Target,
}

impl Usage {
    pub(super) async fn run(mut self, common: &Common) -> Done {
        self.selection.by.get_or_insert_with(|| "caller,tool,model".into());
        let report = self.report(common).await?;
        match report.table() {
            _ if common.json => put_json(&json!(report)),
            _ if self.csv => put(&String::from_utf8_lossy(&report.csv()?)),
            table if table.len() == 1 => {
                aside(&format!("Nothing was counted from {} to {}.", report.since, report.until))
            }
            table => {
                aside(&format!("From {} to {}, in UTC:", report.since, report.until));
                put_table(table);
            }
        }
        if report.truncated {
            aside("There are more rows than these; choose fewer days, or fewer columns for --by.");
        }
        Ok(())
    }

    /// The running gateway has the last second's calls too. Without one, or without a key for it, the store is read.
    async fn report(&self, common: &Common) -> Done<Report> {
        let (query, api) = (self.selection.query().map_err(Exit::Usage)?, self.target.api(common)?);
        if api.has_key() || self.target.is_elsewhere() {
            let (mut url, selection) = (api.url(&["usage"]), json!(self.selection));
            let given =
                selection.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
            url.query_pairs_mut().extend_pairs(given);
            match api.get(url).await {
                Err(failure) if failure.kind == FailureKind::Unavailable && !self.target.is_elsewhere() => {}
                reply => return Ok(Report::deserialize(reply?).map_err(no_sandgate)?),
            }
        }
        let store = Storage::open_to_look(&common.config()?).await.map_err(Exit::Usage)?;
        Ok(Report::read(&*store, &query).await?)
    }
}
