//! A caller's message with all that the model did about it, and the turns that stand for those in a prompt.

use chrono::{DateTime, Utc};
use sandgate_core::{Answer, Content, FailureKind, Outcome, ToolResponse, Turn, abridge};
use serde_json::Value;

use super::excerpts::{Excerpts, fair_share, tokens_of};

const NO_RESULT: &str = "the call was stopped or still waits, so it has no result; it may have taken effect";
const REFUSED: &str = "[This is left out, because your provider refuses it.]";

/// The key in an `extra` for what a provider wants back.
pub(super) const THOUGHTS: &str = "thoughts";

/// What is left of a long text in the arguments of a call whose result has left the prompt.
const OLD_ARGUMENT: usize = 200;

#[derive(Clone, Default)]
pub(super) struct Exchange {
    /// That of its first turn in the store.
    pub(super) number: i64,
    pub(super) added: DateTime<Utc>,
    /// Its task, and the number of that task's last turn.
    pub(super) task: Option<(String, i64)>,
    /// None in a guest's loop, which brings its own turns.
    pub(super) message: Option<Content>,
    pub(super) rounds: Vec<Round>,
    /// Whether only its message and its answer are shown.
    pub(super) is_brief: bool,
    /// Whether the provider refuses what came last in it.
    pub(super) is_refused: bool,
    /// How many of its first rounds are shown without their results.
    pub(super) cleared: usize,
}

/// One turn of the model, with the outcome of each of its calls that has one.
#[derive(Clone)]
pub(super) struct Round {
    pub(super) answer: Answer,
    pub(super) outcomes: Vec<Option<Outcome>>,
}

impl Round {
    pub(super) fn new(answer: Answer) -> Self {
        Self { outcomes: vec![None; answer.tool_requests.len()], answer }
    }

    /// Whether it is an answer to the caller, and no step on the way.
    fn is_final(&self) -> bool {
        self.answer.tool_requests.is_empty()
    }

    /// Each call's id, with its outcome if it has one.
    pub(super) fn results(&self) -> impl Iterator<Item = (&str, Option<&Outcome>)> {
        self.answer.tool_requests.iter().map(|request| &*request.id).zip(self.outcomes.iter().map(Option::as_ref))
    }

    /// Its turns, with results that have about `tokens` together.
    fn turns(&self, excerpts: &Excerpts<'_>, tokens: usize) -> impl Iterator<Item = Turn> {
        let each = fair_share(self.outcomes.iter().flatten().map(tokens_of).collect(), tokens);
        let result = move |(id, outcome): (&str, Option<&Outcome>)| {
            let missing = || Err(FailureKind::OutcomeUnknown.because(NO_RESULT));
            Turn::Tool(ToolResponse {
                id: id.into(),
                outcome: outcome.map_or_else(missing, |outcome| excerpts.result(id, outcome, each)),
            })
        };
        [Turn::Assistant(self.answer.clone())].into_iter().chain(self.results().map(result))
    }
}

impl Exchange {
    pub(super) fn add_result(&mut self, ToolResponse { id, outcome }: ToolResponse) {
        let calls =
            self.rounds.iter_mut().rev().flat_map(|round| round.answer.tool_requests.iter().zip(&mut round.outcomes));
        if let Some((_, slot)) = calls.into_iter().find(|(request, _)| request.id == id) {
            slot.get_or_insert(outcome);
        }
    }

    pub(super) fn is_answered(&self) -> bool {
        self.rounds.last().is_some_and(Round::is_final)
    }

    /// The id by which the model reads on in its message.
    pub(super) fn message_id(&self) -> String {
        format!("message-{}", self.number)
    }

    fn shown_rounds(&self) -> impl Iterator<Item = &Round> {
        self.rounds.iter().filter(|round| !self.is_brief || round.is_final())
    }

    pub(super) fn turn_count(&self) -> usize {
        1 + self.shown_rounds().map(|round| 1 + round.outcomes.len()).sum::<usize>()
    }

    /// Its turns as they were, less the calls of a brief one.
    pub(super) fn into_turns(self) -> Vec<Turn> {
        let mut turns = Vec::from_iter(self.message.clone().map(Turn::User));
        for round in self.shown_rounds() {
            turns.push(Turn::Assistant(round.answer.clone()));
            turns.extend(round.results().filter_map(|(id, outcome)| {
                Some(Turn::Tool(ToolResponse { id: id.into(), outcome: outcome?.clone() }))
            }));
        }
        turns
    }

    /// Its turns in a prompt while it is being answered. Every call has a result there, and no text is too large.
    pub(super) fn turns(&self, excerpts: &Excerpts<'_>) -> Vec<Turn> {
        let message = self.message.as_ref().map(|message| excerpts.message(&self.message_id(), message));
        let mut turns = Vec::from_iter(message.map(Turn::User));
        for (place, round) in self.shown_rounds().enumerate() {
            match place < self.cleared {
                true => turns.extend(round.turns(excerpts, 0).map(shortened)),
                false => turns.extend(round.turns(excerpts, excerpts.for_results())),
            }
        }
        turns
    }

    /// Its turns in the prompts of later messages. Some providers refuse a message that follows an unanswered one.
    pub(super) fn later_turns(&self, excerpts: &Excerpts<'_>) -> Vec<Turn> {
        let mut turns = self.turns(excerpts);
        if self.is_answered() {
            return turns;
        }
        if self.is_refused {
            for turn in turns.iter_mut().rev() {
                match turn {
                    Turn::Assistant(_) => break,
                    Turn::User(message) => *message = Content::text(REFUSED),
                    Turn::Tool(response) => response.outcome = Ok(Content::text(REFUSED)),
                }
            }
        }
        let calls: Vec<_> = self.calls().filter(|_| self.is_brief).collect();
        let after = if calls.is_empty() {
            String::new()
        } else {
            format!(", after calling {}", abridge(&calls.join(", "), 1000))
        };
        turns.push(Turn::Assistant(Answer::text(format!("[I was stopped before I could answer{after}.]"))));
        turns
    }

    /// The tool of each of its calls.
    pub(super) fn calls(&self) -> impl Iterator<Item = &str> {
        self.rounds.iter().flat_map(|round| &round.answer.tool_requests).map(|request| &*request.name)
    }
}

/// A turn without its reasoning, and with little of its text and its arguments.
fn shortened(mut turn: Turn) -> Turn {
    fn shorten(value: &mut Value) {
        match value {
            Value::String(text) if text.len() > OLD_ARGUMENT => *text = abridge(text, OLD_ARGUMENT),
            Value::Array(items) => items.iter_mut().for_each(shorten),
            Value::Object(fields) => fields.values_mut().for_each(shorten),
            _ => {}
        }
    }

    if let Turn::Assistant(answer) = &mut turn {
        answer.extra.shift_remove(THOUGHTS);
        answer.text = abridge(&answer.text, OLD_ARGUMENT);
        answer.tool_requests.iter_mut().for_each(|request| shorten(&mut request.arguments));
    }
    turn
}
