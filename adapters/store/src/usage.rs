//! The counts of calls and of models' turns.

use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::{NaiveDate, Utc};
use sandgate_core::{Dimension, Result, Tally, Usage, UsageKey, UsageQuery, UsageRow, UsageStore};

use crate::{
    SqlStore,
    sql::{Cell, Conditions, Row, Statement, sql},
};

/// What each of a [`UsageRow`]'s numbers is the sum of.
const SUMMED: [&str; 7] = [
    "CASE WHEN model = '' THEN count END",
    "CASE WHEN model <> '' THEN count END",
    "CASE WHEN failure <> '' THEN count END",
    "micros",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
];

/// Follows an `INSERT INTO usage`, so that it adds to a row that is there.
pub(crate) const OR_ADD: &str = "ON CONFLICT (day, caller, tool, model, failure) DO UPDATE SET
    count = usage.count + excluded.count, micros = usage.micros + excluded.micros,
    input_tokens = usage.input_tokens + excluded.input_tokens,
    output_tokens = usage.output_tokens + excluded.output_tokens,
    cached_tokens = usage.cached_tokens + excluded.cached_tokens";

/// A writer that has been silent for this many days has no batch left to send again.
const WRITER_DAYS: i64 = 7;

#[async_trait]
impl UsageStore for SqlStore {
    async fn add_usage(&self, writer: &str, batch: i64, counts: &[(UsageKey, Tally)]) -> Result<()> {
        let is_new = "INSERT INTO usage_writers (id, batch, day) VALUES ($1, $2, $3)
            ON CONFLICT (id) DO UPDATE SET batch = $2, day = $3 WHERE usage_writers.batch < $2 RETURNING 1";
        let add = |(key, Tally { count, micros, tokens }): &(UsageKey, Tally)| {
            let insert = format!("INSERT INTO usage VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) {OR_ADD}");
            let mut add = sql!(insert, number(key.day), &key.caller, &key.tool, &key.model, &key.failure);
            let sums = [*count, *micros, tokens.input, tokens.output, tokens.cached];
            add.values.extend(sums.map(|sum| Cell::from(sum as usize)));
            add
        };
        // In the order of their keys, so that two replicas never wait for each other's rows.
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(key, _)| (key.day, &key.caller, &key.tool, &key.model, &key.failure));
        let first = sql!(is_new, writer, batch, number(Utc::now().date_naive())).or("repeated");
        let names: BTreeMap<_, _> =
            counts.iter().filter_map(|(key, _)| Some((&key.caller, key.display_name.as_ref()?))).collect();
        let rename = "INSERT INTO display_names VALUES ($1, $2) ON CONFLICT (caller) DO UPDATE SET name = $2";
        let names = names.into_iter().map(|(caller, name)| sql!(rename, caller, name));
        self.db.write([first].into_iter().chain(counts.into_iter().map(add)).chain(names).collect()).await.map(drop)
    }

    async fn usage(&self, query: &UsageQuery) -> Result<Vec<UsageRow>> {
        let Conditions { text: matching, values } = Conditions::all([
            ("day >= ?", Some(number(query.since).into())),
            ("day <= ?", Some(number(query.until).into())),
            ("caller = ?", query.caller.as_ref().map(Cell::from)),
            ("tool = ?", query.tool.as_ref().map(Cell::from)),
            ("model = ?", query.model.as_ref().map(Cell::from)),
        ]);
        let groups: Vec<_> = query.by.iter().map(|dimension| dimension.as_str()).collect();
        let sums = SUMMED.map(|summed| format!("CAST(coalesce(sum({summed}), 0) AS BIGINT)"));
        let columns: Vec<_> = sums.iter().map(String::as_str).chain(groups.iter().copied()).collect();
        let mut select = format!("SELECT {} FROM usage WHERE {matching}", columns.join(", "));
        if let Some(first) = query.by.first() {
            let (groups, days) = (groups.join(", "), if *first == Dimension::Day { "day, " } else { "" });
            select += &format!(" GROUP BY {groups} ORDER BY {days}sum(count) DESC, {groups} LIMIT {}", query.limit);
        }
        let rows = self.db.read(Statement { values, ..sql!(select) }).await?;
        rows.into_iter().map(|row| usage_row(row, &query.by)).collect()
    }

    async fn prune_usage(&self, before: NaiveDate) -> Result<()> {
        let counts = sql!("DELETE FROM usage WHERE day < $1", number(before));
        let writers = sql!("DELETE FROM usage_writers WHERE day < $1", number(Utc::now().date_naive()) - WRITER_DAYS);
        let names = sql!("DELETE FROM display_names WHERE caller NOT IN (SELECT DISTINCT caller FROM usage)");
        self.db.write(vec![counts, names, writers]).await.map(drop)
    }
}

fn number(day: NaiveDate) -> i64 {
    day.to_epoch_days().into()
}

fn usage_row(mut row: Row, by: &[Dimension]) -> Result<UsageRow> {
    let value = |(dimension, column): (&Dimension, usize)| match dimension {
        Dimension::Day => Ok(NaiveDate::from_epoch_days(row.number(column)? as i32).map(|day| day.to_string())),
        _ => Ok(Some(row.text(column)?).filter(|text| !text.is_empty())),
    };
    let group = by.iter().zip(SUMMED.len()..).map(value).collect::<Result<_>>()?;
    let sum = |column| row.number(column).map(i64::unsigned_abs);
    let tokens = Usage { input: sum(4)?, output: sum(5)?, cached: sum(6)? };
    Ok(UsageRow { group, calls: sum(0)?, turns: sum(1)?, failures: sum(2)?, micros: sum(3)?, tokens })
}
