//! The LLM loop: a model turn, the tools that it asks for, and again until it answers.

use std::sync::Arc;

use futures::future::join_all;
use sandgate_core::{
    Answer, Content, ContextKey, FailureKind, Outcome, Part, Progress, Prompt, Result, StepKind, Tool, ToolCall,
    ToolRequest, ToolResponse, Turn, Update, Write,
};
use serde_json::Value;

use super::search;
use crate::{
    call::{self, Questions, Reach, Scope},
    catalog::Item,
    journal::Nature,
    toolbox::no_such_tool,
};

/// How many tools one turn may call. They all run at once.
const MAX_PARALLEL_CALLS: usize = 64;

pub(crate) struct Loop<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) model: &'a str,
    pub(crate) reach: Reach<'a>,
    pub(crate) tools: Offered<'a>,
    /// The conversation that gets the new turns.
    pub(crate) keep: Option<&'a ContextKey>,
    /// Takes the number of calls about to be made, and fails if they are too many.
    pub(crate) charge: &'a (dyn Fn(usize) -> Result<()> + Sync),
}

/// The tools that the model is offered.
pub(crate) enum Offered<'a> {
    /// All within its reach.
    All,
    /// Just these.
    Only(&'a [Arc<Item>]),
    /// All within its reach, and one that only speaks to the host.
    AllAnd(&'a Tool, &'a (dyn Fn(&Value) -> Outcome + Sync)),
}

impl Loop<'_> {
    /// Runs until the model answers in text. The last `unsaved` turns of the prompt are new to the conversation.
    pub(crate) async fn run(&self, mut prompt: Prompt, mut unsaved: usize) -> Outcome {
        let Self { scope, model, .. } = *self;
        for _ in 0..scope.agent.max_steps {
            (self.charge)(1)?;
            let answer = self.turn(&prompt).await?;
            let last_words = answer.tool_requests.is_empty().then(|| answer.text.clone());
            if last_words.as_ref().is_some_and(|text| text.trim().is_empty()) {
                let stop = answer
                    .extra
                    .get("stopReason")
                    .and_then(Value::as_str)
                    .map(|reason| format!(" (it stopped for {reason:?})"));
                return Err(FailureKind::Failed
                    .because(format!("model {model}: its answer was empty{}", stop.unwrap_or_default())));
            }
            if scope.streaming && last_words.is_none() {
                scope.watcher.update(Update::Retract);
            }
            (self.charge)(answer.tool_requests.len())?;
            let calls = answer
                .tool_requests
                .iter()
                .enumerate()
                .map(|(place, request)| self.serve(scope.step(), place, request));
            let responses = join_all(calls).await;
            scope.unless_parked()?;

            // A step is kept whole or not at all, so a cancel leaves no call without its result.
            unsaved += 1 + responses.len();
            prompt.turns.push(Turn::Assistant(answer));
            prompt.turns.extend(responses.into_iter().map(Turn::Tool));
            if let Some(context) = self.keep {
                let (scope, new) = (scope.step(), &prompt.turns[prompt.turns.len() - unsaved..]);
                scope
                    .write(scope.begin(StepKind::Store, "write history", &()), Write::Turns(context, new), |_| ())
                    .await?;
            }
            unsaved = 0;
            if let Some(text) = last_words {
                return Ok(Content::text(text));
            }
        }
        let steps = scope.agent.max_steps;
        Err(FailureKind::OverLimit.because(format!("model {model}: it had no answer after {steps} turns (max_steps)")))
    }

    async fn turn(&self, prompt: &Prompt) -> Result<Answer> {
        let (scope, step) = (self.scope, self.scope.step());
        let say = |text: &str| {
            if scope.streaming {
                scope.watcher.update(Update::Output(Part::Text(text.into())));
            }
        };
        let is_recalled = step.earlier().is_some_and(|earlier| earlier.outcome.is_some());
        if !is_recalled {
            scope.watcher.update(Update::Progress(Progress::Thinking));
        }
        let tools = if is_recalled { Vec::new() } else { self.offered(prompt) };
        let answer = step.model_turn(self.model, prompt, &tools, &say).await?;
        if is_recalled && answer.tool_requests.is_empty() {
            say(&answer.text);
        }
        Ok(answer)
    }

    fn items(&self) -> Vec<Arc<Item>> {
        match self.tools {
            Offered::Only(items) => items.into(),
            Offered::All | Offered::AllAnd(..) => self.reach.list(&self.scope.toolbox, &self.scope.caller),
        }
    }

    fn offered(&self, prompt: &Prompt) -> Vec<Tool> {
        let (items, most) = (self.items(), self.scope.agent.max_tools);
        let mut tools = match items.len() > most {
            true => search::offered(&items, &prompt.turns, most),
            false => items.iter().map(|item| item.entry.tool.clone()).collect(),
        };
        if let Offered::AllAnd(own, _) = self.tools {
            tools.push(own.clone());
        }
        tools
    }

    fn is_search(&self, tool: &str) -> bool {
        tool == search::NAME && self.items().len() > self.scope.agent.max_tools
    }

    async fn serve(&self, scope: Scope, place: usize, request: &ToolRequest) -> ToolResponse {
        let (id, tool) = (request.id.clone(), request.name.clone());
        let arguments = request.arguments.clone();
        let started = Progress::ToolCall { id: id.clone(), tool: tool.clone(), arguments: arguments.clone() };
        if !scope.was_begun() {
            scope.watcher.update(Update::Progress(started));
        }
        let scope = Scope { questions: Questions::Return, ..scope };
        let outcome = match self.tools {
            _ if place >= MAX_PARALLEL_CALLS => {
                Err(FailureKind::OverLimit.because(format!("one turn may call at most {MAX_PARALLEL_CALLS} tools")))
            }
            _ if !arguments.is_object() => Err(FailureKind::Invalid.because(
                "the call was not run, because its arguments were cut off or are no JSON object; send them again, shorter",
            )),
            Offered::AllAnd(own, serve) if own.name == tool => serve(&arguments),
            _ if self.is_search(&tool) => {
let searching = async { search::search(&self.items(), &arguments) };
scope.record(scope.begin(StepKind::Call, &tool, &arguments), Nature::Pure, searching).await }
Offered::Only(items) if items.iter().all(|item| item.entry.tool.name != tool) => Err(no_such_tool(&tool)),
            _ => call::by_name(&scope, &self.reach, ToolCall::new(&tool, arguments)).await,
        };
        let error = outcome.as_ref().err().map(ToString::to_string);
        if !scope.is_parked() && scope.earlier().is_none_or(|earlier| earlier.outcome.is_none()) {
            scope.watcher.update(Update::Progress(Progress::ToolResult { id: id.clone(), tool, error }));
        }
        ToolResponse { id, outcome }
    }
}
