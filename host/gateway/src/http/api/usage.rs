//! Who called what, what failed, and how many tokens it took.

use axum::{
    Extension, Json,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use sandgate_core::{Caller, FailureKind};

use crate::{
    http::{App, Problem, extract::Parameters},
    usage::{Report, Selection},
};

/// Adds up the caller's calls, failures and tokens, or everyone's for an admin.
#[utoipa::path(
    get, path = "/api/v1/usage", operation_id = "get_usage", tag = "caller",
    params(
        ("since" = Option<String>, Query, description = "The first day, as YYYY-MM-DD in UTC. By default it is 6 days before the last."),
        ("until" = Option<String>, Query, description = "The last day. By default it is today."),
        ("by" = Option<String>, Query, example = "caller,tool", description = "What each row is for: any of caller, tool, model, day and failure, with commas between. The default is caller, and with none there is one row."),
        ("caller" = Option<String>, Query, description = "Only this caller's."),
        ("tool" = Option<String>, Query, description = "Only this tool's calls."),
        ("model" = Option<String>, Query, description = "Only this model's turns."),
        ("format" = Option<String>, Query, example = "json", description = "`json`, the default, or `csv`."),
    ),
    responses((status = 200, description = "The report.", content((Report = "application/json"), (String = "text/csv")))),
)]
pub(super) async fn report(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
) -> Result<Response, Problem> {
    let is_csv =
        query.read("format", "json or csv", |name| ["json", "csv"].contains(&name).then_some(name == "csv"))?;
    let mut selection = Selection {
        since: query.take("since"),
        until: query.take("until"),
        by: query.has("by").then(|| query.take("by").unwrap_or_default()),
        caller: query.take("caller"),
        tool: query.take("tool"),
        model: query.take("model"),
    };
    if !caller.admin {
        let anonymous = || FailureKind::Denied.because("an anonymous caller may not see usage; send a key");
        let own = caller.name.ok_or_else(anonymous)?;
        if *selection.caller.get_or_insert(own.clone()) != own {
            return Err(FailureKind::Denied.because("only an admin may see another caller's usage").into());
        }
    }
    let (runtime, query) = (&app.gateway.runtime, selection.query()?);
    runtime.flush_usage().await?;
    let report = Report::read(&**runtime.store(), &query).await?;
    if is_csv != Some(true) {
        return Ok(Json(report).into_response());
    }
    let file = format!("attachment; filename=\"sandgate-usage-{}-{}.csv\"", report.since, report.until);
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8".into()), (header::CONTENT_DISPOSITION, file)];
    Ok((headers, report.csv()?).into_response())
}
