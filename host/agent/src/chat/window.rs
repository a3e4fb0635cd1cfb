//! The context window: what one message's prompts hold, within the model's budget of tokens.
//!
//! A prompt only grows at its end, so that the provider's cache holds, until it is full. Then a large block leaves at
//! once: first the oldest tool calls, and then the oldest messages and answers, for which a summary stands in.

use sandgate_core::{
    Cause, Compaction, Content, Failure, FailureKind, LearnedBudget, ModelOptions, Prompt, Reading, Summary, Tool,
    Turn, estimate_tokens, within_tokens,
};
use serde_json::Value;

use super::{
    excerpts::{self, Excerpts, fair_share},
    exchange::{Exchange, Round, THOUGHTS},
    history::Earlier,
    offer, search, summary,
};

/// Beside its tokens, a prompt is full at this many turns, or this many bytes of images and documents.
const MAX_TURNS: usize = 2000;
const MAX_MEDIA: usize = 12 << 20;

/// The key in an answer's `extra` for our estimate of its prompt.
pub(super) const ESTIMATE: &str = "estimate";

/// No refusal makes a budget smaller.
const LEAST_BUDGET: usize = 500;

/// How many of the tools in what has left the prompt are remembered.
const REMEMBERED_TOOLS: usize = 200;

/// And how many of its tasks that may yet go on.
const REMEMBERED_TASKS: usize = 50;

/// What a loop starts with.
#[derive(Clone, Default)]
pub(crate) struct Opening {
    pub(crate) instructions: Option<String>,
    pub(crate) options: ModelOptions,
    /// A guest's own turns, which are sent as they are.
    pub(crate) given: Vec<Turn>,
    /// Memory and knowledge. They serve this message alone, so they come just before it and are not stored.
    pub(crate) background: Vec<String>,
    pub(crate) message: Option<Content>,
}

#[derive(Clone)]
pub(super) struct Window {
    opening: Opening,
    earlier: Earlier,
    /// The message that is being answered.
    own: Exchange,
    /// The budget by the config, with the one that holds.
    budget: LearnedBudget,
    /// What texts and tools have their shares of, if that is less than the budget.
    squeezed: usize,
    /// What the model does not get, and the caller should know of.
    pub(super) unread: Vec<String>,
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
        Self { opening, earlier, own, budget, squeezed: usize::MAX, unread: Vec::new(), reader, stored }
    }

    /// A copy for one turn of another model. Nothing that leaves it is stored.
    pub(super) fn for_model(&self, model: &str, configured: usize) -> Self {
        Self { budget: LearnedBudget { model: model.into(), configured, tokens: configured }, ..self.clone() }
    }

    pub(super) fn options(&self) -> &ModelOptions {
        &self.opening.options
    }

    /// Whether it has a guest's own turns, which only the provider may find too long.
    pub(super) fn is_given(&self) -> bool {
        !self.opening.given.is_empty()
    }

    /// What texts and tools have their shares of.
    pub(super) fn shared(&self) -> usize {
        self.budget().min(self.squeezed)
    }

    pub(super) fn budget(&self) -> usize {
        self.budget.tokens
    }

    /// The budget in our own estimates, which the provider's count of the last prompt shows to be high or low.
    pub(super) fn capacity(&self) -> usize {
        let counted = |round: &Round| {
            let (estimate, count) = (round.answer.extra.get(ESTIMATE)?.as_u64()?, round.answer.usage().input);
            // A count that is far off is not of the whole prompt.
            Some(estimate as f64 / count as f64).filter(|ratio| (0.25..3.0).contains(ratio))
        };
        let ratio = self.exchanges().flat_map(|exchange| &exchange.rounds).next_back().and_then(counted);
        (self.budget() as f64 * ratio.unwrap_or(1.0).clamp(0.5, 2.0)) as usize
    }

    pub(super) fn excerpts(&self) -> Excerpts<'_> {
        Excerpts::new(self.shared(), &self.reader)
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

    /// Whether the model can still see a call.
    pub(super) fn has_call(&self, id: &str) -> bool {
        self.exchanges().flat_map(|exchange| &exchange.rounds).flat_map(Round::results).any(|(own, _)| own == id)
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
        let share = fair_share(background.iter().map(|text| estimate_tokens(text)).collect(), self.shared() / 6);
        let background = background.iter().map(|text| within_tokens(text, share)).filter(|text| !text.is_empty());
        given.iter().cloned().chain(background.map(|text| Turn::User(Content::text(text)))).collect()
    }

    /// How much of the budget these turns use.
    fn load(&self, turns: &[Turn]) -> usize {
        const FRAMING: usize = 12;
        let budget = self.budget();
        let of_bytes = |bytes: usize| bytes.saturating_mul(budget) / MAX_MEDIA;
        let of_reading = |Reading { text, media, unread }: Reading<'_>| {
            let files = media.iter().map(|file| file.tokens().max(of_bytes(file.bytes.len())));
            // The guess at a file is rough, and whether it fits is for the provider to say.
            estimate_tokens(&text) + estimate_tokens(&unread.concat()) + files.sum::<usize>().min(budget / 2)
        };
        let tokens = |turn: &Turn| match turn {
            // A file that no model reads is still read from the store, until it leaves.
            Turn::User(content) => of_reading(Reading::of(content)).max(of_bytes(content.size()).min(budget / 2)),
            Turn::Tool(response) => FRAMING + of_reading(Reading::of_outcome(&response.outcome)),
            Turn::Assistant(answer) => {
                let calls = answer
                    .tool_requests
                    .iter()
                    .map(|request| format!("{} {} {}", request.id, request.name, request.arguments));
                let kept = [&answer.extra].into_iter().chain(answer.tool_requests.iter().map(|request| &request.extra));
                let by_api =
                    kept.filter_map(|extra| extra.get(THOUGHTS)?.as_object()).flat_map(|by_api| by_api.values());
                // Some formats keep the text there too, for its place among the reasoning.
                let is_reasoning = |thought: &&Value| !matches!(thought["type"].as_str(), Some("text" | "message"));
                let thoughts = by_api.filter_map(Value::as_array).flatten().filter(is_reasoning);
                let thoughts: usize = thoughts.map(|thought| thought.to_string().len() / 4).sum();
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
        let room = self.capacity().saturating_sub(self.fixed_load(tools) + self.load(&self.opening_turns()));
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
        // Each measure frees more than it must, so that many prompts can follow before the next.
        let (is_fine, after_briefs, needs_summary, after_summary) = (left / 2, left / 3, left * 2 / 3, left / 5);
        if total <= is_fine {
            return 0;
        }

        self.earlier.compaction.tools = self.mentioned().into_iter().take(REMEMBERED_TOOLS).collect();
        for (place, own_load) in loads.iter_mut().enumerate() {
            if total <= after_briefs {
                break;
            }
            self.earlier.exchanges[place].is_brief = true;
            let brief = load(self, place);
            total = total - std::mem::replace(own_load, brief) + brief;
            self.earlier.compaction.detailed =
                self.earlier.compaction.detailed.max(self.earlier.exchanges[place].number + 1);
        }
        if total <= needs_summary {
            return 0;
        }
        let newest = loads.iter().rev().scan(0, |kept, load| {
            *kept += load;
            Some(*kept)
        });
        loads.len() - newest.take_while(|kept| *kept <= after_summary).count()
    }

    /// Gives texts and tools less, in a prompt that is still too large. False if they have the least.
    pub(super) fn squeeze(&mut self) -> bool {
        self.squeezed = (self.shared() * 3 / 4).max(LEAST_BUDGET).min(self.shared());
        self.squeezed > LEAST_BUDGET
    }

    /// The summary so far, and the oldest exchanges.
    pub(super) fn oldest(&self, count: usize) -> (Option<&Summary>, &[Exchange]) {
        (self.earlier.summary.as_ref(), &self.earlier.exchanges[..count])
    }

    /// Puts a summary in the place of those.
    pub(super) fn replace_oldest(&mut self, count: usize, summary: Summary) {
        let Earlier { compaction, exchanges, own, .. } = &mut self.earlier;
        for exchange in &exchanges[..count] {
            let Some((task, last)) = &exchange.task else { continue };
            compaction.unfinished.retain(|(own, _)| own != task);
            compaction.unfinished.extend((!exchange.is_answered()).then(|| (task.clone(), *last)));
        }
        compaction.unfinished.drain(..compaction.unfinished.len().saturating_sub(REMEMBERED_TASKS));
        let after = exchanges.drain(..count).next_back().map_or(compaction.start, |last| last.number + 1);
        compaction.start = after.min(own.unwrap_or(after));
        compaction.refused.retain(|number| *number >= after);
        self.earlier.summary = Some(summary);
    }

    /// Changes the prompt that met this failure, if that could help. `load` is what that prompt had.
    pub(super) fn yield_to(&mut self, failure: &Failure, load: usize) -> bool {
        match failure.cause() {
            Some(Cause::PromptTooLong) if self.budget() > LEAST_BUDGET => {
                let refused = load.saturating_mul(self.budget()) / self.capacity().max(1);
                self.budget.tokens = (refused.min(self.budget()) * 2 / 3).max(LEAST_BUDGET);
                self.earlier.compaction.budget = Some(self.budget.clone());
                true
            }
            Some(Cause::PromptRefused) if self.own.rounds.is_empty() => {
                // A model that declines a question has read the history, which therefore stays.
                let is_declined = failure.kind == FailureKind::Denied;
                (!is_declined && !std::mem::take(&mut self.opening.background).is_empty())
                    || self.leave_out_unanswered(is_declined)
            }
            _ => false,
        }
    }

    /// A provider has taken all that it has answered, so the fault is in the messages since, if not in this one. If
    /// leaving those out does not help, it no longer takes the history, and the conversation starts afresh.
    fn leave_out_unanswered(&mut self, keeps_history: bool) -> bool {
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
        if keeps_history || unanswered.is_empty() || (unanswered.len() == count && summary.is_none()) {
            return false;
        }
        let text = "[I cannot recall it, because my provider refuses to read it.]".into();
        self.replace_oldest(count, Summary { text, since: chrono::Utc::now(), turns: 0 });
        self.unread.push("the earlier conversation, which its provider refuses".into());
        true
    }

    /// What has left the prompt, if the store does not have it yet. It is asked once the provider has taken the prompt.
    pub(super) fn take_changes(&mut self) -> Option<(Compaction, Option<Summary>)> {
        let now = (self.earlier.compaction.clone(), self.earlier.summary.clone());
        (std::mem::replace(&mut self.stored, now.clone()) != now).then_some(now)
    }
}
