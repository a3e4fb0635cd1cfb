//! A conversation in the store: its turns are added as they happen, and read back as exchanges.

use std::collections::HashMap;

use chrono::Utc;
use sandgate_core::{
    Compaction, Content, ConversationId, History, Result, StepKind, Store, StoredTurn, Summary, Turn, Write,
};

use super::exchange::{Exchange, Round};
use crate::{
    AgentSpec,
    journal::{Cursor, persistently},
    pipeline::Scope,
};

const WRITE: &str = "write history";
const GOES_ON: &str = "[An earlier request had to wait, and has gone on since. Say how it went.]";

/// One task's hold on its conversation.
pub(crate) struct Keeper<'a> {
    scope: &'a Scope,
    conversation: ConversationId,
    task: &'a str,
}

/// What came before a task's own message.
#[derive(Clone, Default)]
pub(super) struct Earlier {
    pub(super) compaction: Compaction,
    pub(super) summary: Option<Summary>,
    pub(super) exchanges: Vec<Exchange>,
    /// The number of the task's own message.
    pub(super) own: Option<i64>,
}

impl<'a> Keeper<'a> {
    pub(super) fn of(scope: &'a Scope) -> Option<Self> {
        Some(Self { scope, conversation: scope.conversation()?, task: &scope.principal.origin.as_ref()?.task_id })
    }

    /// Whether an earlier run of the task has added a turn, and so its message.
    pub(super) fn has_written(&self) -> bool {
        self.scope.cursor.had_taken(WRITE)
    }

    /// Adds a turn, as the step at `cursor`. `whole` is the text of a result that the turn has only the start of.
    pub(super) async fn add(&self, cursor: &Cursor, turn: &Turn, whole: Option<&str>) -> Result<()> {
        self.write(cursor, WRITE, Write::Turn { conversation: &self.conversation, task: Some(self.task), turn, whole })
            .await
    }

    pub(super) async fn set_compaction(&self, compaction: &Compaction, summary: Option<&Summary>) -> Result<()> {
        let cursor = self.scope.cursor.keyed("compaction", &(compaction, summary));
        self.write(&cursor, "compact history", Write::Compaction(&self.conversation, compaction, summary)).await
    }

    async fn write(&self, cursor: &Cursor, name: &str, write: Write<'_>) -> Result<()> {
        if cursor.is_dry_run() {
            return Ok(());
        }
        cursor.write(cursor.begin(StepKind::Store, name, &()), self.store(), write, |_| ()).await
    }

    /// It is no step of the journal, because a resumed task recalls its turns whatever their prompts were.
    pub(super) async fn earlier(&self) -> Result<Earlier> {
        persistently(|| read(self.store(), self.scope.agent(), &self.conversation, Some(self.task))).await
    }

    pub(super) async fn whole_result(&self, call: &str) -> Result<Option<String>> {
        persistently(|| self.store().whole_result(&self.conversation, call)).await
    }

    fn store(&self) -> &dyn Store {
        &*self.scope.services().store
    }
}

/// The turns of a conversation that its model still sees word for word.
pub(crate) async fn seen_turns(
    store: &dyn Store,
    agent: &AgentSpec,
    conversation: &ConversationId,
) -> Result<Vec<Turn>> {
    Ok(read(store, agent, conversation, None).await?.exchanges.into_iter().flat_map(Exchange::into_turns).collect())
}

async fn read(
    store: &dyn Store,
    agent: &AgentSpec,
    conversation: &ConversationId,
    task: Option<&str>,
) -> Result<Earlier> {
    let age = agent.history_timeout.and_then(|timeout| chrono::Duration::from_std(timeout).ok());
    let since = age.and_then(|age| Utc::now().checked_sub_signed(age));
    Ok(Earlier::new(store.history(conversation, since).await?, task, agent.history_window))
}

impl Earlier {
    /// The history without the turns of `task`, and within the operator's `window` of turns.
    pub(super) fn new(
        History { compaction, summary, turns }: History,
        task: Option<&str>,
        window: Option<usize>,
    ) -> Self {
        let (own, others): (Vec<_>, _) =
            turns.into_iter().partition(|turn| task.is_some() && turn.task.as_deref() == task);
        let mut exchanges = group(others, if summary.is_some() { &compaction.unfinished } else { &[] });
        for exchange in &mut exchanges {
            exchange.is_brief = exchange.number < compaction.detailed;
            exchange.is_refused = compaction.refused.contains(&exchange.number);
        }
        let room = keep_last(&mut exchanges, window.unwrap_or(usize::MAX));
        let summary = summary.filter(|summary| summary.turns <= room);
        Self { compaction, summary, exchanges, own: own.first().map(|turn| turn.number) }
    }
}

/// Each turn joins the message that its task answers. If that is forgotten, so is the turn, unless the task is
/// `unfinished` and has gone on since. A report, which has no task, joins the latest answer.
fn group(turns: Vec<StoredTurn>, unfinished: &[(String, i64)]) -> Vec<Exchange> {
    let (mut exchanges, mut by_task) = (Vec::<Exchange>::new(), HashMap::new());
    for StoredTurn { number, task, added, turn } in turns {
        let goes_on = |task: &String| {
            !by_task.contains_key(task) && unfinished.iter().any(|(own, last)| own == task && *last < number)
        };
        let message = match &turn {
            Turn::User(message) => Some(message.clone()),
            Turn::Assistant(_) if task.as_ref().is_some_and(goes_on) => Some(Content::text(GOES_ON)),
            _ => None,
        };
        if message.is_some() {
            by_task.extend(task.clone().map(|task| (task, exchanges.len())));
            exchanges.push(Exchange { number, added, message, ..Exchange::default() });
        }
        let place = match (&task, exchanges.last()) {
            (Some(task), _) => by_task.get(task).copied(),
            (None, Some(Exchange { task: Some(_), .. })) => {
                exchanges.iter().rposition(Exchange::is_answered).or(Some(exchanges.len() - 1))
            }
            (None, _) => exchanges.len().checked_sub(1),
        };
        let Some(exchange) = place.map(|place| &mut exchanges[place]) else { continue };
        exchange.task = task.map(|task| (task, number)).or(exchange.task.take());
        match turn {
            Turn::User(_) => {}
            Turn::Assistant(answer) => exchange.rounds.push(Round::new(answer)),
            Turn::Tool(response) => exchange.add_result(response),
        }
    }
    exchanges
}

/// Keeps the last exchanges that have at most this many turns, and gives how many more there is room for. One that
/// does not fit with its calls may fit without them.
fn keep_last(exchanges: &mut Vec<Exchange>, mut room: usize) -> usize {
    let mut is_brief = false;
    for place in (0..exchanges.len()).rev() {
        let exchange = &mut exchanges[place];
        is_brief |= exchange.turn_count() > room;
        exchange.is_brief |= is_brief;
        let Some(left) = room.checked_sub(exchange.turn_count()) else {
            exchanges.drain(..=place);
            return 0;
        };
        room = left;
    }
    room
}
