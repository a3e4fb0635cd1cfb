//! The report of usage, which the REST API and the command line share.

use chrono::{Days, NaiveDate, Utc};
use sandgate_core::{Dimension, FailureKind, Object, Result, Store, UsageQuery, UsageRow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

const MAX_ROWS: usize = 10_000;

/// The columns that follow those of `by`.
const SUMS: [&str; 7] = ["calls", "turns", "failures", "millis", "inputTokens", "outputTokens", "cachedTokens"];

/// What a report is of, as people write it.
#[derive(clap::Args, Serialize)]
pub(crate) struct Selection {
    /// The first day, in UTC [default: 6 days before the last]
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub(crate) since: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub(crate) until: Option<String>,
    /// What each row is for: any of caller, tool, model, day and failure, with commas between [default: caller,tool,model]
    #[arg(long, value_name = "COLUMNS")]
    pub(crate) by: Option<String>,
    /// Only this caller's
    #[arg(long, value_name = "NAME")]
    pub(crate) caller: Option<String>,
    /// Only this tool's calls
    #[arg(long, value_name = "ID")]
    pub(crate) tool: Option<String>,
    /// Only this model's turns
    #[arg(long, value_name = "PROVIDER:MODEL")]
    pub(crate) model: Option<String>,
}

/// Calls, failures and tokens, added up.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = UsageReport)]
pub(crate) struct Report {
    /// The first day, in UTC.
    pub(crate) since: String,
    /// The last day.
    pub(crate) until: String,
    by: Vec<String>,
    /// Each has a text or null for each name in `by`, and the numbers `calls` (of tools), `turns` (of models), `failures`
    /// and `millis` (of both), `inputTokens`, `outputTokens` and `cachedTokens`.
    #[schema(value_type = Vec<Object>)]
    rows: Vec<Object>,
    /// Whether there are more than these 10,000 rows.
    pub(crate) truncated: bool,
}

impl Selection {
    pub(crate) fn query(&self) -> Result<UsageQuery> {
        let day = |name: &str, text: &Option<String>| {
            let wrong = || FailureKind::Invalid.because(format!("`{name}` must be a day, such as 2026-12-31"));
            // Four digits, or 26-12-31 would be in the year 26.
            let parse = |text: &String| text.parse::<NaiveDate>().ok().filter(|_| text.find('-') == Some(4));
            text.as_ref().map(|text| parse(text).ok_or_else(wrong)).transpose()
        };
        let until = day("until", &self.until)?.unwrap_or_else(|| Utc::now().date_naive());
        let since = day("since", &self.since)?.unwrap_or(until - Days::new(6));
        if since > until {
            return Err(FailureKind::Invalid.because(format!("`since` must not be after {until}, the last day")));
        }
        let mut by = Vec::new();
        for name in self.by.as_deref().unwrap_or("caller").split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let known =
                Dimension::ALL.into_iter().find(|dimension| dimension.as_str() == name && !by.contains(dimension));
            by.push(known.ok_or_else(|| {
                FailureKind::Invalid.because("`by` takes caller, tool, model, day and failure, each at most once")
            })?);
        }
        let (caller, tool, model) = (self.caller.clone(), self.tool.clone(), self.model.clone());
        Ok(UsageQuery { since, until, caller, tool, model, by, limit: MAX_ROWS + 1 })
    }
}

impl Report {
    pub(crate) async fn read(store: &dyn Store, query: &UsageQuery) -> Result<Self> {
        let (rows, by) =
            (store.usage(query).await?, Vec::from_iter(query.by.iter().map(|own| own.as_str().to_owned())));
        let row = |UsageRow { group, calls, turns, failures, micros, tokens }| {
            let sums = [calls, turns, failures, micros / 1000, tokens.input, tokens.output, tokens.cached];
            let groups = by.iter().cloned().zip(group.into_iter().map(Value::from));
            groups.chain(SUMS.map(String::from).into_iter().zip(sums.map(Value::from))).collect()
        };
        let (truncated, rows) = (rows.len() > MAX_ROWS, rows.into_iter().take(MAX_ROWS).map(row).collect());
        Ok(Self { since: query.since.to_string(), until: query.until.to_string(), by, rows, truncated })
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        self.by.iter().map(String::as_str).chain(SUMS)
    }

    /// The columns' names, and then each row's cells.
    pub(crate) fn table(&self) -> Vec<Vec<String>> {
        let cell = |value: Option<&Value>| match value {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Null) | None => String::new(),
            Some(number) => number.to_string(),
        };
        let rows = self.rows.iter().map(|row| self.columns().map(|column| cell(row.get(column))).collect());
        [self.columns().map(String::from).collect()].into_iter().chain(rows).collect()
    }

    /// The table as CSV. That has no place to say that rows are missing, so it is refused if any are.
    pub(crate) fn csv(&self) -> Result<Vec<u8>> {
        if self.truncated {
            let reason = format!("that is more than {MAX_ROWS} rows; choose fewer days, or fewer columns for `by`");
            return Err(FailureKind::Invalid.because(reason));
        }
        // An upstream chooses its tools' names, and a spreadsheet would run one that begins like a formula.
        let as_text =
            |cell: String| if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell };
        let mut bytes = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut bytes);
        let written = self.table().into_iter().try_for_each(|row| writer.write_record(row.into_iter().map(as_text)));
        drop(writer);
        written.map(|()| bytes).map_err(|error| FailureKind::Failed.because(error))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_stays_text_in_a_spreadsheet() {
        let rows = ["=1+1", "@a,\"b\"", "plain"].map(|tool| json!({"tool": tool, "calls": 1}));
        let report = json!({"since": "", "until": "", "by": ["tool"], "rows": rows, "truncated": false});
        let csv = String::from_utf8(Report::deserialize(report).unwrap().csv().unwrap()).unwrap();
        let lines: Vec<_> = csv.lines().skip(1).collect();
        assert_eq!(lines, ["'=1+1,1,,,,,,", r#""'@a,""b""",1,,,,,,"#, "plain,1,,,,,,"]);
    }
}
