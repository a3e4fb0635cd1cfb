//! The LLM loop: a model turn, the tools that it asks for, and again until it answers.

use std::sync::Arc;

use futures::future::join_all;
use sandgate_core::{
    Content, ContextKey, FailureKind, Outcome, Part, Progress, Prompt, Result, Tool, ToolCall, ToolRequest,
    ToolResponse, Turn, Update,
};
use serde_json::Value;

use crate::{
    call::{self, Questions, Reach, Scope},
    catalog::Item,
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
        let on_text = |text: &str| {
            if scope.streaming {
                scope.watcher.update(Update::Output(Part::Text(text.into())));
            }
        };
        for _ in 0..scope.agent.max_steps {
            (self.charge)(1)?;
            scope.watcher.update(Update::Progress(Progress::Thinking));
            let answer = scope.toolbox.models.complete(model, &prompt, &self.offered(), &on_text).await?;
            let last_words = answer.tool_requests.is_empty().then(|| answer.text.clone());
            if last_words.as_ref().is_some_and(|text| text.trim().is_empty()) {
                return Err(FailureKind::Failed.because(format!("model {model}: its answer was empty")));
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

            // A step is kept whole or not at all, so a cancel leaves no call without its result.
            unsaved += 1 + responses.len();
            prompt.turns.push(Turn::Assistant(answer));
            prompt.turns.extend(responses.into_iter().map(Turn::Tool));
            if let Some(context) = self.keep {
                scope.store.append_turns(context, &prompt.turns[prompt.turns.len() - unsaved..]).await?;
            }
            unsaved = 0;
            if let Some(text) = last_words {
                return Ok(Content::text(text));
            }
        }
        let steps = scope.agent.max_steps;
        Err(FailureKind::OverLimit.because(format!("model {model}: it had no answer after {steps} turns (max_steps)")))
    }

    fn offered(&self) -> Vec<Tool> {
        let shown = |items: &[Arc<Item>]| items.iter().map(|item| item.entry.tool.clone()).collect::<Vec<_>>();
        let all = || shown(&self.reach.list(&self.scope.toolbox, &self.scope.caller));
        match self.tools {
            Offered::All => all(),
            Offered::Only(items) => shown(items),
            Offered::AllAnd(tool, _) => [all(), vec![tool.clone()]].concat(),
        }
    }

    async fn serve(&self, scope: Scope, place: usize, request: &ToolRequest) -> ToolResponse {
        let (id, tool) = (request.id.clone(), request.name.clone());
        let arguments = request.arguments.clone();
        let started = Progress::ToolCall { id: id.clone(), tool: tool.clone(), arguments: arguments.clone() };
        scope.watcher.update(Update::Progress(started));
        let scope = Scope { questions: Questions::Return, ..scope };
        let outcome = match self.tools {
            _ if place >= MAX_PARALLEL_CALLS => {
                Err(FailureKind::OverLimit.because(format!("one turn may call at most {MAX_PARALLEL_CALLS} tools")))
            }
            _ if !arguments.is_object() => Err(FailureKind::Invalid.because(
                "the call was not run, because its arguments were cut off or are no JSON object; send them again, shorter",
            )),
            Offered::AllAnd(own, serve) if own.name == tool => serve(&arguments),
            Offered::Only(items) if items.iter().all(|item| item.entry.tool.name != tool) => Err(no_such_tool(&tool)),
            _ => call::by_name(&scope, &self.reach, ToolCall::new(&tool, arguments)).await,
        };
        let error = outcome.as_ref().err().map(ToString::to_string);
        scope.watcher.update(Update::Progress(Progress::ToolResult { id: id.clone(), tool, error }));
        ToolResponse { id, outcome }
    }
}
