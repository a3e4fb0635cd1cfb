//! A transaction as one statement, which spares the server a message, a plan and a wake-up for each part.

use std::{borrow::Cow, fmt::Write};

use sandgate_core::Result;

use crate::sql::{Row, Statement, Transacted, sql, unavailable, with_values};

/// The name of each part's requirement, if it has one.
pub(super) struct Requirements(Vec<Option<&'static str>>);

/// A statement in PostgreSQL's own words, with this condition for `{met}`.
pub(super) fn translate<'a>(sql: &'a str, met: &str) -> Cow<'a, str> {
    if !sql.contains('{') {
        return sql.into();
    }
    let now = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint";
    let sql = sql.replace("{lock}", "FOR UPDATE").replace("{now}", now).replace("{met}", met);
    with_values(&sql, |values| format!("SELECT {values} WHERE {met}")).into()
}

/// The one statement. Its one row has the number of rows for each requirement, and then the last one's own columns.
pub(super) fn join(statements: Vec<Statement>) -> (Statement, Requirements) {
    let requirements = Requirements(statements.iter().map(|statement| statement.requirement).collect());
    let (mut parts, mut values, mut required) = (Vec::new(), Vec::new(), Vec::new());
    for (number, statement) in statements.into_iter().enumerate() {
        let met = required.last().map_or("true".into(), |last| format!("EXISTS (SELECT FROM part{last})"));
        parts.push(format!("part{number} AS ({})", renumbered(&translate(&statement.sql, &met), values.len())));
        values.extend(statement.values);
        required.extend(statement.requirement.map(|_| number));
    }
    let counts: String = required.iter().map(|number| format!("(SELECT count(*) FROM part{number}), ")).collect();
    let last = required.last().map_or("(SELECT 1)".into(), |last| format!("part{last}"));
    let joined =
        format!("WITH {} SELECT {counts}last.* FROM (SELECT) one LEFT JOIN {last} last ON true", parts.join(", "));
    (Statement { values, ..sql!(joined) }, requirements)
}

/// The text with each parameter's number raised by this much.
fn renumbered(sql: &str, by: usize) -> String {
    let mut pieces = sql.split('$');
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (number, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        let _ = write!(text, "${}{rest}", number.parse::<usize>().unwrap_or_default() + by);
    }
    text
}

impl Requirements {
    /// What the parts would have given one by one, from the joined statement's row.
    pub(super) fn outcome(self, row: Option<Row>) -> Result<Transacted> {
        let mut row = row.ok_or_else(|| unavailable("PostgreSQL gave no result"))?;
        for name in self.0.iter().flatten() {
            if row.number(0)? == 0 {
                return Ok(Err(name));
            }
            row.0.remove(0);
        }
        let mut results: Vec<_> = self.0.iter().map(|_| Vec::new()).collect();
        if let Some(last) = self.0.iter().rposition(Option::is_some) {
            results[last].push(row);
        }
        Ok(Ok(results))
    }
}
