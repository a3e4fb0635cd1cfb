//! The context window: what one message's prompts hold, within the model's budget of tokens.
//!
//! A prompt only grows at its end, so that the provider's cache holds, until it is full. Then a large block leaves at
//! once: first the oldest tool calls, and then the oldest messages and answers, for which a summary stands in.

use sandgate_core::{
    Cause, Compaction, Content, Failure, LearnedBudget, ModelOptions, Prompt, Reading, Summary, Tool, Turn,
    estimate_tokens, within_tokens,
};

use super::{
    excerpts::{self, Excerpts, fair_share},
    exchange::{Exchange, Round},
    history::Earlier,
    offer, search, summary,
};

/// Beside its tokens, a prompt is full at this many turns, or this many bytes of images and documents.
const MAX_TURNS: usize = 2000;
const MAX_MEDIA: usize = 12 << 20;

/// No refusal makes a budget smaller.
const LEAST_BUDGET: usize = 500;

/// How many of the tools in what has left the prompt are remembered.
const REMEMBERED_TOOLS: usize = 200;

/// What a loop starts with.
#[derive(Default)]
pub(crate) struct Opening {
    pub(crate) instructions: Option<String>,
    pub(crate) options: ModelOptions,
    /// A guest's own turns, which are sent as they are.
    pub(crate) given: Vec<Turn>,
    /// Memory and knowledge. They serve this message alone, so they come just before it and are not stored.
    pub(crate) background: Vec<String>,
    pub(crate) message: Option<Content>,
}

pub(super) struct Window {
    opening: Opening,
    earlier: Earlier,
    /// The message that is being answered.
    own: Exchange,
    /// The budget by the config, with the one that holds.
    budget: LearnedBudget,
    /// The name of the tool that reads on in a text.
    pub(super) reader: String,
    /// What the store has of `earlier`.
    stored: (Compaction, Option<Summary>),
}

impl Window {
    pub(super) fn new(mut opening: Opening, earlier: Earlier, model: &str, configured: usize, reader: String) -> Self {
        let learned =
            earlier.compaction.budget.clone().filter(|budget| budget.model == model && budget.configured == configured);
        let budget = learned.unwrap_or(LearnedBudget { model: model.into(), configured, tokens: configured });
        let own = Exchange {
            number: earlier.own.unwrap_or_default(),
            message: opening.message.take(),
            ..Exchange::default()
        };
        let stored = (earlier.compaction.clone(), earlier.summary.clone());
        Self { opening, earlier, own, budget, reader, stored }
    }

    pub(super) fn budget(&self) -> usize {
        self.budget.tokens
    }

    pub(super) fn excerpts(&self) -> Excerpts<'_> {
        Excerpts::new(self.budget(), &self.reader)
    }

    pub(super) fn add(&mut self, round: Round) {
        self.own.rounds.push(round);
    }

    fn exchanges(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.earlier.exchanges.iter().chain([&self.own])
    }

    /// The tools that the conversation has found or called, the latest first.
    pub(super) fn mentioned(&self) -> Vec<String> {
        search::mentioned(self.exchanges(), &self.earlier.compaction.tools)
    }

    /// The text of a message or a result, if all of it is at hand.
    pub(super) fn text(&self, id: &str) -> Option<String> {
        if let Some(exchange) = self.exchanges().find(|exchange| exchange.message_id() == id) {
            return exchange.message.as_ref().map(|message| Reading::of(message).text);
        }
        let (_, outcome) = self
            .exchanges()
            .flat_map(|exchange| &exchange.rounds)
            .rev()
            .flat_map(Round::results)
            .find(|(own, _)| *own == id)?;
        outcome
            .filter(|outcome| excerpts::whole_length(outcome).is_none())
            .map(|outcome| Reading::of_outcome(outcome).text)
    }

    /// The prompt as it stands. The tool that reads on is added to `tools` if there is a use for it.
    pub(super) fn prompt(&self, tools: &mut Vec<Tool>) -> Prompt {
        let excerpts = self.excerpts();
        let mut turns: Vec<_> =
            self.earlier.summary.iter().flat_map(|summary| summary::turns(summary, self.budget())).collect();
        turns.extend(self.earlier.exchanges.iter().flat_map(|exchange| exchange.later_turns(&excerpts)));
        let lasting_turns = (!self.opening.background.is_empty()).then_some(turns.len());
        turns.extend(self.opening_turns().into_iter().chain(self.own.turns(&excerpts)));
        // Tools come first in a prompt, so in a long conversation this one stays, and does not come and go.
        if excerpts.has_cut() || self.earlier.compaction.detailed > 0 {
            tools.push(excerpts::reader(&self.reader));
        }
        let Opening { instructions, options, .. } = &self.opening;
        Prompt {
            instructions: instructions.clone().filter(|text| !text.is_empty()),
            turns,
            options: options.clone(),
            lasting_turns,
        }
    }

    fn opening_turns(&self) -> Vec<Turn> {
        let Opening { given, background, .. } = &self.opening;
        let share = fair_share(background.iter().map(|text| estimate_tokens(text)).collect(), self.budget() / 6);
        let background = background.iter().map(|text| within_tokens(text, share)).filter(|text| !text.is_empty());
        given.iter().cloned().chain(background.map(|text| Turn::User(Content::text(text)))).collect()
    }

    /// How much of the budget these turns use.
    fn load(&self, turns: &[Turn]) -> usize {
        const FRAMING: usize = 12;
        let budget = self.budget();
        let of_reading = |Reading { text, media, unread }: Reading<'_>| {
            let files = media.iter().map(|file| file.tokens().max(file.bytes.len().saturating_mul(budget) / MAX_MEDIA));
            // The guess at a file is rough, and whether it fits is for the provider to say.
            estimate_tokens(&text) + estimate_tokens(&unread.concat()) + files.sum::<usize>().min(budget / 2)
        };
        let tokens = |turn: &Turn| match turn {
            Turn::User(content) => of_reading(Reading::of(content)),
            Turn::Tool(response) => FRAMING + of_reading(Reading::of_outcome(&response.outcome)),
            Turn::Assistant(answer) => {
                let calls = answer
                    .tool_requests
                    .iter()
                    .map(|request| format!("{} {} {}", request.id, request.name, request.arguments));
                let kept = [&answer.extra].into_iter().chain(answer.tool_requests.iter().map(|request| &request.extra));
                let thoughts: usize =
                    kept.filter_map(|extra| extra.get("thoughts")).map(|kept| kept.to_string().len() / 4).sum();
                estimate_tokens(&answer.text)
                    + calls.map(|call| FRAMING + estimate_tokens(&call)).sum::<usize>()
                    + thoughts
            }
        };
        turns.iter().map(|turn| (FRAMING + tokens(turn)).max(budget / MAX_TURNS)).sum()
    }

    fn fixed_load(&self, tools: &[Tool]) -> usize {
        estimate_tokens(self.opening.instructions.as_deref().unwrap_or_default())
            + tools.iter().map(offer::tokens).sum::<usize>()
    }

    pub(super) fn load_of(&self, prompt: &Prompt, tools: &[Tool]) -> usize {
        self.fixed_load(tools) + self.load(&prompt.turns)
    }

    /// Makes room in a prompt that is over the budget. Gives how many of the oldest exchanges must be summarised.
    pub(super) fn make_room(&mut self, tools: &[Tool]) -> usize {
        let room = self.budget().saturating_sub(self.fixed_load(tools) + self.load(&self.opening_turns()));
        let own = |window: &Self| window.load(&window.own.turns(&window.excerpts()));
        while own(self) > room / 2 && self.own.cleared + 1 < self.own.rounds.len() {
            self.own.cleared += 1;
        }
        let left = room.saturating_sub(own(self));
        let load =
            |window: &Self, place: usize| window.load(&window.earlier.exchanges[place].later_turns(&window.excerpts()));
        let mut loads: Vec<_> = (0..self.earlier.exchanges.len()).map(|place| load(self, place)).collect();
        let mut total: usize = loads.iter().sum();
        let left = left.saturating_sub(if self.earlier.summary.is_some() { summary::room(self.budget()) } else { 0 });
        if total <= left / 2 {
            return 0;
        }

        self.earlier.compaction.tools = self.mentioned().into_iter().take(REMEMBERED_TOOLS).collect();
        for (place, own_load) in loads.iter_mut().enumerate() {
            if total <= left / 3 {
                break;
            }
            self.earlier.exchanges[place].is_brief = true;
            let brief = load(self, place);
            total = total - std::mem::replace(own_load, brief) + brief;
            self.earlier.compaction.detailed =
                self.earlier.compaction.detailed.max(self.earlier.exchanges[place].number + 1);
        }
        if total <= left * 2 / 3 {
            return 0;
        }
        let mut kept = 0;
        loads.len()
            - loads
                .iter()
                .rev()
                .take_while(|load| {
                    kept += **load;
                    kept <= left / 5
                })
                .count()
    }

    /// The summary so far, and the oldest exchanges.
    pub(super) fn oldest(&self, count: usize) -> (Option<&Summary>, &[Exchange]) {
        (self.earlier.summary.as_ref(), &self.earlier.exchanges[..count])
    }

    /// Puts a summary in the place of those.
    pub(super) fn replace_oldest(&mut self, count: usize, summary: Summary) {
        let Earlier { compaction, exchanges, own, .. } = &mut self.earlier;
        let after = exchanges.drain(..count).next_back().map_or(compaction.start, |last| last.number + 1);
        compaction.start = after.min(own.unwrap_or(after));
        compaction.refused.retain(|number| *number >= after);
        self.earlier.summary = Some(summary);
    }

    /// Changes the prompt that met this failure, if that could help. `load` is what that prompt had.
    pub(super) fn yield_to(&mut self, failure: &Failure, load: usize) -> bool {
        match failure.cause() {
            Some(Cause::PromptTooLong) if self.budget() > LEAST_BUDGET => {
                self.budget.tokens = (load.min(self.budget()) * 2 / 3).max(LEAST_BUDGET);
                self.earlier.compaction.budget = Some(self.budget.clone());
                true
            }
            Some(Cause::PromptRefused) if self.own.rounds.is_empty() => self.leave_out_unanswered(),
            _ => false,
        }
    }

    /// A provider has taken all that it has answered, so the fault is in the messages since, if not in this one. If
    /// leaving those out does not help, it no longer takes the history, and the conversation starts afresh.
    fn leave_out_unanswered(&mut self) -> bool {
        let Earlier { compaction, exchanges, summary, .. } = &mut self.earlier;
        let count = exchanges.len();
        let unanswered: Vec<_> = exchanges.iter_mut().rev().take_while(|exchange| !exchange.is_answered()).collect();
        if unanswered.iter().any(|exchange| !exchange.is_refused) {
            for exchange in unanswered.into_iter().filter(|exchange| !exchange.is_refused) {
                exchange.is_refused = true;
                compaction.refused.push(exchange.number);
            }
            return true;
        }
        if unanswered.is_empty() || (unanswered.len() == count && summary.is_none()) {
            return false;
        }
        let text = "[I cannot recall it, because my provider refuses to read it.]".into();
        self.replace_oldest(count, Summary { text, since: chrono::Utc::now(), turns: 0 });
        true
    }

    /// What has left the prompt, if the store does not have it yet. It is asked once the provider has taken the prompt.
    pub(super) fn take_changes(&mut self) -> Option<(Compaction, Option<Summary>)> {
        let now = (self.earlier.compaction.clone(), self.earlier.summary.clone());
        (std::mem::replace(&mut self.stored, now.clone()) != now).then_some(now)
    }
}
