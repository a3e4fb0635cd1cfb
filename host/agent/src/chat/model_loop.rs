//! The LLM loop: a model turn, the tools that it asks for, and again until it answers.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use sandgate_core::{
    Answer, Content, ConversationId, FailureKind, Outcome, Part, Progress, Prompt, Result, StepKind, Tool, ToolCall,
    ToolRequest, ToolResponse, Turn, Update, Write,
};
use serde_json::Value;

use super::search;
use crate::{
    catalog::CatalogTool,
    generation::no_such_tool,
    journal::{Durability, Flow, all_ended, ended},
    pipeline::{self, Access, GuestRun, ModelLoop, Questions, Scope},
};

/// How many tools one turn may call. They all run at once.
const MAX_PARALLEL_CALLS: usize = 64;

const CUT_OFF: &str =
    "the call was not run, because its arguments were cut off or are no JSON object; send them again, shorter";

pub(crate) struct Loop<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) model: &'a str,
    pub(crate) access: Access<'a>,
    pub(crate) tools: Offered<'a>,
    /// The conversation that gets the new turns.
    pub(crate) keep: Option<&'a ConversationId>,
    /// Takes the number of calls about to be made, and fails if they are too many.
    pub(crate) charge: &'a (dyn Fn(usize) -> Result<()> + Sync),
}

/// The tools that the model is offered.
pub(crate) enum Offered<'a> {
    /// All that it has access to.
    All,
    /// Just these.
    Only(&'a [Arc<CatalogTool>]),
    /// The same, and one that only speaks to the host.
    AllAnd(&'a Tool, &'a (dyn Fn(&Value) -> Outcome + Sync)),
}

/// The loop as guests have it.
pub(crate) struct GuestLoop;

#[async_trait]
impl ModelLoop for GuestLoop {
    async fn run(&self, scope: &Scope, run: GuestRun<'_>) -> Flow<Content> {
        let GuestRun { model, prompt, access, tools, charge } = run;
        Loop { scope, model, access, tools: Offered::Only(tools), keep: None, charge }.run(prompt, 0).await
    }
}

impl Loop<'_> {
    /// Runs until the model answers in text. The last `unsaved` turns of the prompt are new to the conversation.
    pub(crate) async fn run(&self, mut prompt: Prompt, mut unsaved: usize) -> Flow<Content> {
        let Self { scope, model, .. } = *self;
        for _ in 0..scope.agent().max_steps {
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
                    .because(format!("model {model}: its answer was empty{}", stop.unwrap_or_default()))
                    .into());
            }
            if scope.frame.streaming && last_words.is_none() {
                scope.frame.watcher.update(Update::Retract);
            }
            (self.charge)(answer.tool_requests.len())?;
            let calls = answer
                .tool_requests
                .iter()
                .enumerate()
                .map(|(place, request)| self.serve(scope.step(), place, request));
            let outcomes = all_ended(join_all(calls).await)?;
            let ids = answer.tool_requests.iter().map(|request| request.id.clone());
            let responses: Vec<_> = ids.zip(outcomes).map(|(id, outcome)| ToolResponse { id, outcome }).collect();

            // A step is kept whole or not at all, so a cancel leaves no call without its result.
            unsaved += 1 + responses.len();
            prompt.turns.push(Turn::Assistant(answer));
            prompt.turns.extend(responses.into_iter().map(Turn::Tool));
            if let Some(conversation) = self.keep {
                let (cursor, new) = (scope.cursor.next(), &prompt.turns[prompt.turns.len() - unsaved..]);
                let step = cursor.begin(StepKind::Store, "write history", &());
                cursor.write(step, &*scope.services().store, Write::Turns(conversation, new), |_| ()).await?;
            }
            unsaved = 0;
            if let Some(text) = last_words {
                return Ok(Content::text(text));
            }
        }
        let steps = scope.agent().max_steps;
        Err(FailureKind::OverLimit
            .because(format!("model {model}: it had no answer after {steps} turns (max_steps)"))
            .into())
    }

    async fn turn(&self, prompt: &Prompt) -> Result<Answer> {
        let (scope, step) = (self.scope, self.scope.step());
        let say = |text: &str| {
            if scope.frame.streaming {
                scope.frame.watcher.update(Update::Output(Part::Text(text.into())));
            }
        };
        let is_recalled = step.cursor.earlier().is_some_and(|earlier| earlier.outcome.is_some());
        if !is_recalled {
            scope.frame.watcher.update(Update::Progress(Progress::Thinking));
        }
        let tools = if is_recalled { Vec::new() } else { self.offered(prompt) };
        let answer = step.model_turn(self.model, prompt, &tools, &say).await?;
        if is_recalled && answer.tool_requests.is_empty() {
            say(&answer.text);
        }
        Ok(answer)
    }

    fn items(&self) -> Vec<Arc<CatalogTool>> {
        match self.tools {
            Offered::Only(items) => items.into(),
            Offered::All | Offered::AllAnd(..) => self.access.list(self.scope.generation(), self.scope.caller()),
        }
    }

    fn offered(&self, prompt: &Prompt) -> Vec<Tool> {
        let (items, most) = (self.items(), self.scope.agent().max_tools);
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
        tool == search::NAME && self.items().len() > self.scope.agent().max_tools
    }

    /// Makes one of the calls that the model asks for, and tells the watcher of it once.
    async fn serve(&self, mut scope: Scope, place: usize, request: &ToolRequest) -> Flow<Content> {
        let ToolRequest { id, name, arguments, .. } = request;
        scope.frame.questions = Questions::Return;
        let tell = |progress| scope.frame.watcher.update(Update::Progress(progress));
        if !scope.cursor.was_begun() {
            tell(Progress::ToolCall { id: id.clone(), tool: name.clone(), arguments: arguments.clone() });
        }
        let outcome = match self.tools {
            _ if place >= MAX_PARALLEL_CALLS => {
                Err(FailureKind::OverLimit.because(format!("one turn may call at most {MAX_PARALLEL_CALLS} tools")))
            }
            _ if !arguments.is_object() => Err(FailureKind::Invalid.because(CUT_OFF)),
            Offered::AllAnd(own, serve) if own.name == *name => serve(arguments),
            _ if self.is_search(name) => {
                let searching = async { search::search(&self.items(), arguments) };
                let step = scope.cursor.begin(StepKind::Call, name, arguments);
                scope.cursor.record(step, Durability::Pure, searching).await
            }
            Offered::Only(items) if items.iter().all(|item| item.entry.tool.name != *name) => Err(no_such_tool(name)),
            _ => ended(pipeline::by_name(&scope, &self.access, ToolCall::new(name, arguments.clone())).await)?,
        };
        if scope.cursor.earlier().is_none_or(|earlier| earlier.outcome.is_none()) {
            let error = outcome.as_ref().err().map(ToString::to_string);
            tell(Progress::ToolResult { id: id.clone(), tool: name.clone(), error });
        }
        Ok(outcome?)
    }
}
