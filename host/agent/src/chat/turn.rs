//! Getting one turn from the model: its prompt is made to fit, and is changed for as long as that could help.

use sandgate_core::{Answer, Cause, Prompt, Result, Tool};

use super::{Loop, Offered, near_misses, offer::Choice, summary, window::Window};

/// How many prompts one turn may try, and how often it asks again for an answer that came out broken.
const MAX_TRIES: usize = 12;
const RETRIES: usize = 2;

pub(super) struct Asker<'a> {
    pub(super) model_loop: &'a Loop<'a>,
    /// The name of the tool that searches.
    pub(super) search: &'a str,
}

impl Asker<'_> {
    pub(super) async fn ask(self, window: &mut Window) -> Result<Answer> {
        let Loop { scope, model, keeper, .. } = self.model_loop;
        let choice = Choice { items: self.model_loop.items(), most: scope.agent().max_tools, search: self.search };
        let (mut tries, mut retries) = (1..MAX_TRIES, 0..RETRIES);
        let mut refused = None;
        let (mut answer, tools) = loop {
            let (prompt, tools) = self.fit(window, &choice).await?;
            let mut failure = match refused.take() {
                Some((same, failure)) if same == (prompt.clone(), tools.clone()) => failure,
                _ => match scope.ask_with_fallback(model, &prompt, &tools, &|text| self.model_loop.say(text)).await {
                    Ok(answer) => break (answer, tools),
                    Err(failure) => failure,
                },
            };
            if failure.cause() == Some(&Cause::BrokenTurn) && retries.next().is_some() {
                tracing::warn!("{failure}; it is asked again");
            } else if tries.next().is_some() && window.yield_to(&failure, window.load_of(&prompt, &tools)) {
                tracing::warn!("{failure}; it is asked again, with less in the prompt");
                refused = Some(((prompt, tools), failure));
            } else {
                if failure.cause() == Some(&Cause::PromptTooLong) {
                    failure.message +=
                        "; nothing more can be left out, so shorten the instructions or raise `context_length`";
                }
                return Err(failure);
            }
            self.model_loop.retract();
        };
        if let Some((keeper, (compaction, summary))) = keeper.as_ref().zip(window.take_changes()) {
            keeper.set_compaction(&compaction, summary.as_ref()).await?;
        }
        // This is part of the turn, so a resumed task makes the same calls whatever the schemas have become.
        for request in &mut answer.tool_requests {
            let mut known = choice.items.iter().map(|item| &item.entry.tool).chain(&tools);
            if let Some(tool) = known.find(|tool| tool.name == request.name) {
                near_misses::mend(&mut request.arguments, &tool.input_schema);
            }
        }
        Ok(answer)
    }

    async fn fit(&self, window: &mut Window, choice: &Choice<'_>) -> Result<(Prompt, Vec<Tool>)> {
        let Loop { scope, model, tools: offered, .. } = self.model_loop;
        let mut chosen = choice.offer(window.budget(), &window.mentioned());
        if let Offered::AllAnd(own, _) = offered {
            chosen.push((*own).clone());
        }
        let mut tools = chosen.clone();
        let prompt = window.prompt(&mut tools);
        if window.load_of(&prompt, &tools) <= window.budget() {
            return Ok((prompt, tools));
        }
        let count = window.make_room(&tools);
        if count > 0 {
            let (earlier, exchanges) = window.oldest(count);
            let summary = summary::make(scope, model, window.budget(), earlier, exchanges).await?;
            window.replace_oldest(count, summary);
        }
        Ok((window.prompt(&mut chosen), chosen))
    }
}
