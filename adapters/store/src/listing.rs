//! Lists of tasks, and searching them.

use sandgate_core::{FailureKind, Incoming, Part, Result, Task, TaskFilter, TaskPage};

use crate::{
    SqlStore, json,
    sql::{Cell, Conditions, Statement, sql},
};

/// A search looks at this many bytes of a task's first message.
const GIST: usize = 500;

const REJECTED: &str = "(state = 'rejected' OR id IN (SELECT task FROM decisions WHERE rejected = ?))";
const FOUND: &str = "(gist LIKE ? ESCAPE '!' OR lower(id) LIKE ? ESCAPE '!' OR lower(context_id) LIKE ? ESCAPE '!')";

impl SqlStore {
    pub(crate) async fn list(&self, filter: &TaskFilter) -> Result<TaskPage> {
        let Conditions { text: matching, mut values } = Conditions::all([
            ("agent = ?", filter.agent.as_ref().map(Cell::from)),
            ("owner = ?", filter.owner.as_ref().map(Cell::from)),
            ("context_id = ?", filter.context_id.as_ref().map(Cell::from)),
            ("state = ?", filter.state.map(|state| state.as_str().into())),
            ("state = 'working' AND held = ?", filter.held.then(|| true.into())),
            ("id IN (SELECT task FROM decisions WHERE approver = ?)", filter.decided_by.as_ref().map(Cell::from)),
            (REJECTED, filter.rejected.then(|| true.into())),
            (FOUND, filter.search.as_deref().map(pattern).transpose()?.map(Cell::from)),
            ("changed >= ?", filter.since.map(|since| since.timestamp_micros().into())),
        ]);
        let count =
            Statement { values: values.clone(), ..sql!(format!("SELECT count(*) FROM tasks WHERE {matching}")) };
        let (start, beyond, order) = if filter.oldest_first { (i64::MIN, ">", "ASC") } else { (i64::MAX, "<", "DESC") };
        let (changed, id) = filter.page_token.as_deref().map_or(Ok((start, "")), position)?;
        let (size, last) = (filter.page_size.max(1), values.len());
        values.extend([changed.into(), id.into(), (size + 1).into()]);
        let select = format!(
            "SELECT body FROM tasks WHERE {matching} AND (changed, id) {beyond} (${}, ${})
            ORDER BY changed {order}, id {order} LIMIT ${}",
            last + 1,
            last + 2,
            last + 3
        );
        let (total, rows) = futures::try_join!(
            self.totals.count(&*self.db, count),
            self.db.read(Statement { values, ..sql!(select) })
        )?;
        let tasks = rows.into_iter().map(|mut row| json::decode(&row.text(0)?)).collect::<Result<_>>()?;
        Ok(TaskPage { total, ..TaskPage::first(size, tasks) })
    }
}

/// The column that a search looks at.
pub(crate) fn gist(task: &Task) -> Result<String> {
    let mut text = Vec::new();
    if let Some(content) = task.history.first().map(|message| &message.content) {
        let skill = content.metadata.get(Incoming::SKILL).and_then(|name| name.as_str());
        // Writing fails once the buffer is full, so a large message is not read to its end.
        let mut buffer = std::io::Cursor::new([0; GIST]);
        drop(write_words(&mut buffer, skill, &content.parts));
        text.extend(&buffer.get_ref()[..buffer.position() as usize]);
    }
    json::encode(&String::from_utf8_lossy(&text).to_lowercase())
}

fn write_words(to: &mut impl std::io::Write, skill: Option<&str>, parts: &[Part]) -> std::io::Result<()> {
    skill.into_iter().try_for_each(|name| write!(to, "{name} "))?;
    parts.iter().try_for_each(|part| match part {
        Part::Text(text) => write!(to, "{text} "),
        Part::Data(data) => write!(to, "{data} "),
        _ => Ok(()),
    })
}

/// The `LIKE` pattern for a gist with this text anywhere in it.
fn pattern(search: &str) -> Result<String> {
    let quoted = json::encode(&search.to_lowercase())?;
    Ok(format!("%{}%", quoted[1..quoted.len() - 1].replace('!', "!!").replace('%', "!%").replace('_', "!_")))
}

fn position(token: &str) -> Result<(i64, &str)> {
    let parsed = token.split_once('-').and_then(|(changed, id)| Some((changed.parse().ok()?, id)));
    parsed.ok_or_else(|| FailureKind::Invalid.because("the page token is not one that this gateway gave"))
}
