//! Getting one turn from the model: its prompt is made to fit, and is changed for as long as that could help.

use std::sync::atomic::{AtomicBool, Ordering};

use sandgate_core::{Answer, Cause, FailureKind, Prompt, Result, Tool};

use super::{
    Loop, Offered, near_misses,
    offer::Choice,
    summary,
    window::{ESTIMATE, Window},
};
use crate::pipeline::both_failed;

/// How many prompts one turn may try, and how often it asks again for an answer that came out broken.
const MAX_TRIES: usize = 12;
const RETRIES: usize = 2;

const NO_MORE_ROOM: &str = "nothing more can be left out, so shorten the instructions or raise `context_length`";

pub(super) struct Asker<'a> {
    pub(super) model_loop: &'a Loop<'a>,
    /// The name of the tool that searches.
    pub(super) search: &'a str,
}

impl Asker<'_> {
    pub(super) async fn ask(self, window: &mut Window) -> Result<Answer> {
        let Loop { scope, model, ref keeper, .. } = *self.model_loop;
        let spoke = AtomicBool::new(false);
        let failure = match self.ask_of(model, window, &spoke).await {
            Ok(answer) => {
                if let Some((keeper, (compaction, summary))) = keeper.as_ref().zip(window.take_changes()) {
                    keeper.set_compaction(&compaction, summary.as_ref()).await?;
                }
                return Ok(answer);
            }
            Err(failure) => failure,
        };
        let second_try = async |fallback: &str| {
            let budget = scope.generation().models.prompt_budget(fallback, window.options())?;
            self.ask_of(fallback, &mut window.for_model(fallback, budget), &spoke).await
        };
        match scope.fallback_for(model, &failure, spoke.load(Ordering::Relaxed)) {
            Some(fallback) => second_try(fallback).await.map_err(|second| both_failed(&failure, second)),
            None => Err(failure),
        }
    }

    async fn ask_of(&self, model: &str, window: &mut Window, spoke: &AtomicBool) -> Result<Answer> {
        let scope = self.model_loop.scope;
        let choice = Choice { items: self.model_loop.items(), most: scope.agent().max_tools, search: self.search };
        let say = |text: &str| {
            spoke.store(true, Ordering::Relaxed);
            self.model_loop.say(text);
        };
        let (mut tries, mut retries) = (1..MAX_TRIES, 0..RETRIES);
        let mut refused = None;
        let (mut answer, tools) = loop {
            let (prompt, tools) = self.fit(model, window, &choice).await?;
            let mut failure = match refused.take() {
                Some((same, failure)) if same == (prompt.clone(), tools.clone()) => failure,
                _ => match scope.ask_alone(model, &prompt, &tools, &say).await {
                    Ok(mut answer) => {
                        answer.extra.insert(ESTIMATE.into(), window.load_of(&prompt, &tools).into());
                        break (answer, tools);
                    }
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
                    failure.message += &format!("; {NO_MORE_ROOM}");
                }
                return Err(failure);
            }
            self.model_loop.retract();
        };
        answer.unread.extend(window.unread.iter().cloned());
        // This is part of the turn, so a resumed task makes the same calls whatever the schemas have become.
        for request in &mut answer.tool_requests {
            let mut known = choice.items.iter().map(|item| &item.entry.tool).chain(&tools);
            if let Some(tool) = known.find(|tool| tool.name == request.name) {
                near_misses::mend(&mut request.arguments, &tool.input_schema);
            }
        }
        Ok(answer)
    }

    async fn fit(&self, model: &str, window: &mut Window, choice: &Choice<'_>) -> Result<(Prompt, Vec<Tool>)> {
        let as_it_stands = |window: &Window| {
            let mut tools = choice.offer(window.shared(), &window.mentioned());
            if let Offered::AllAnd(own, _) = self.model_loop.tools {
                tools.push(own.clone());
            }
            let prompt = window.prompt(&mut tools);
            (window.load_of(&prompt, &tools), prompt, tools)
        };
        let (load, prompt, tools) = as_it_stands(window);
        if load <= window.capacity() {
            return Ok((prompt, tools));
        }
        let count = window.make_room(&tools);
        if count > 0 {
            let (earlier, exchanges) = window.oldest(count);
            let summary = summary::make(self.model_loop.scope, model, window.budget(), earlier, exchanges).await?;
            window.replace_oldest(count, summary);
        }
        loop {
            let (load, prompt, tools) = as_it_stands(window);
            if load <= window.capacity() || window.is_given() {
                return Ok((prompt, tools));
            }
            if window.squeeze() {
                continue;
            }
            // Estimates err high, and the budget leaves room for the answer. Beyond that, some servers cut silently.
            if load <= window.capacity() * 3 / 2 {
                return Ok((prompt, tools));
            }
            return Err(
                FailureKind::OverLimit.because(format!("model {model}: the prompt is too long; {NO_MORE_ROOM}"))
            );
        }
    }
}
