//! The LLM loop: a model turn, the tools that it asks for, and again until it answers.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use sandgate_core::{
    Answer, Content, Failure, FailureKind, Outcome, Part, Progress, Prompt, Result, StepKind, Tool, ToolCall,
    ToolRequest, ToolResponse, Turn, Update,
};
use serde_json::Value;

use super::{
    Opening, excerpts,
    exchange::Round,
    history::{Earlier, Keeper},
    offer::unused_name,
    search,
    turn::Asker,
    window::Window,
};
use crate::{
    catalog::CatalogTool,
    generation::no_such_tool,
    journal::{Cursor, Durability, Flow, all_ended, ended},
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
    pub(crate) keeper: Option<Keeper<'a>>,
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
        let GuestRun { model, prompt: Prompt { instructions, turns, options, .. }, access, tools, charge } = run;
        let model_loop = Loop { scope, model, access, tools: Offered::Only(tools), keeper: None, charge };
        Ok(Content::text(
            model_loop.run(Opening { instructions, options, given: turns, ..Opening::default() }).await?.text,
        ))
    }
}

impl Loop<'_> {
    /// Runs until the model answers in text.
    pub(crate) async fn run(&self, opening: Opening) -> Flow<Answer> {
        let Self { scope, model, .. } = *self;
        let items = self.items();
        let (search, reader) = (unused_name(search::NAME, &items), unused_name(excerpts::READER, &items));
        let earlier = match &self.keeper {
            Some(keeper) => keeper.earlier().await?,
            None => Earlier::default(),
        };
        // A resumed task may name a model that the config no longer has, and yet recall all of its turns.
        let budget = scope.generation().models.prompt_budget(model, &opening.options).unwrap_or(usize::from(u16::MAX));
        let mut window = Window::new(opening, earlier, model, budget, reader);

        for _ in 0..scope.agent().max_steps {
            (self.charge)(1)?;
            let answer = self.turn(&mut window, &search).await?;
            let is_last = answer.tool_requests.is_empty();
            if is_last && answer.text.trim().is_empty() {
                let kind = if answer.is_cut_off { FailureKind::OverLimit } else { FailureKind::Failed };
                return Err(self.unfinished(kind, "its answer was empty", &answer).into());
            }
            if !is_last {
                self.retract();
            }
            (self.charge)(answer.tool_requests.len())?;

            // The turn is stored before its calls are made, and each result as it comes, so a cancel loses neither.
            let steps: Vec<_> = answer.tool_requests.iter().map(|_| scope.step()).collect();
            if let Some(keeper) = &self.keeper {
                keeper.add(&scope.cursor.next(), &Turn::Assistant(answer.clone()), None).await?;
            }
            match answer.is_cut_off {
                _ if !is_last => {}
                false => return Ok(answer),
                true => {
                    let failure = self.unfinished(FailureKind::OverLimit, "its answer was cut off", &answer);
                    return Err(if scope.frame.streaming { failure } else { failure.with("text", answer.text) }.into());
                }
            }
            let calls = steps.into_iter().zip(&answer.tool_requests).enumerate();
            let calls = calls.map(|(place, (step, request))| self.serve(step, place, request, &window, &search));
            let outcomes = all_ended(join_all(calls).await)?.into_iter().map(Some).collect();
            window.add(Round { answer, outcomes });
        }
        let steps = scope.agent().max_steps;
        Err(FailureKind::OverLimit
            .because(format!("model {model}: it had no answer after {steps} turns (max_steps)"))
            .into())
    }

    fn unfinished(&self, kind: FailureKind, how: &str, answer: &Answer) -> Failure {
        let stop = answer.stop_reason().map(|reason| format!(" (it stopped for {reason:?})")).unwrap_or_default();
        let fix = if answer.is_cut_off { "; raise its provider's `max_tokens` or `context_length`" } else { "" };
        kind.because(format!("model {}: {how}{stop}{fix}", self.model))
    }

    async fn turn(&self, window: &mut Window, search: &str) -> Result<Answer> {
        let step = self.scope.step();
        let is_recalled = step.cursor.earlier().is_some_and(|earlier| earlier.outcome.is_some());
        if !is_recalled {
            self.scope.frame.watcher.update(Update::Progress(Progress::Thinking));
        }
        let answer = step.record_turn(self.model, Asker { model_loop: self, search }.ask(window)).await?;
        if is_recalled && answer.tool_requests.is_empty() {
            self.say(&answer.text);
        }
        Ok(answer)
    }

    pub(super) fn say(&self, text: &str) {
        if self.scope.frame.streaming {
            self.scope.frame.watcher.update(Update::Output(Part::Text(text.into())));
        }
    }

    /// Says that the text so far was not the answer.
    pub(super) fn retract(&self) {
        if self.scope.frame.streaming {
            self.scope.frame.watcher.update(Update::Retract);
        }
    }

    pub(super) fn items(&self) -> Vec<Arc<CatalogTool>> {
        match self.tools {
            Offered::Only(items) => items.into(),
            Offered::All | Offered::AllAnd(..) => self.access.list(self.scope.generation(), self.scope.caller()),
        }
    }

    /// Makes one of the calls that the model asks for, and tells the watcher of it once.
    async fn serve(
        &self,
        mut scope: Scope,
        place: usize,
        request: &ToolRequest,
        window: &Window,
        search: &str,
    ) -> Flow<Content> {
        let ToolRequest { id, name, arguments, .. } = request;
        scope.frame.questions = Questions::Return;
        let tell = |progress| scope.frame.watcher.update(Update::Progress(progress));
        if !scope.cursor.was_begun() {
            tell(Progress::ToolCall { id: id.clone(), tool: name.clone(), arguments: arguments.clone() });
        }
        let own_step = || scope.cursor.begin(StepKind::Call, name, arguments);
        // A call that is refused here has a step only for its timeline, so a dry run does without.
        let refuse = async |failure: Failure| {
            let step = own_step().filter(|_| !scope.cursor.is_dry_run());
            scope.cursor.record(step, Durability::Pure, async { Outcome::Err(failure) }).await
        };
        let outcome = match self.tools {
            _ if place >= MAX_PARALLEL_CALLS => {
                refuse(FailureKind::OverLimit.because(format!("one turn may call at most {MAX_PARALLEL_CALLS} tools")))
                    .await
            }
            _ if !arguments.is_object() => refuse(FailureKind::Invalid.because(CUT_OFF)).await,
            Offered::AllAnd(own, serve) if own.name == *name => serve(arguments),
            _ if name == search => {
                scope
                    .cursor
                    .record(own_step(), Durability::Pure, async { search::search(&self.items(), arguments) })
                    .await
            }
            _ if *name == window.reader => {
                scope.cursor.record(own_step(), Durability::Pure, self.read_on(window, arguments)).await
            }
            Offered::Only(items) if items.iter().all(|item| item.entry.tool.name != *name) => Err(no_such_tool(name)),
            _ => ended(pipeline::by_name(&scope, &self.access, ToolCall::new(name, arguments.clone())).await)?,
        };
        self.keep_result(&scope.cursor, id, &outcome).await;
        if scope.cursor.earlier().is_none_or(|earlier| earlier.outcome.is_none()) {
            let error = outcome.as_ref().err().map(ToString::to_string);
            tell(Progress::ToolResult { id: id.clone(), tool: name.clone(), error });
        }
        Ok(outcome?)
    }

    /// The call has been made, so the model gets its result even if the history cannot.
    async fn keep_result(&self, call: &Cursor, id: &str, outcome: &Outcome) {
        let Some(keeper) = &self.keeper else { return };
        let (outcome, whole) = excerpts::for_history(outcome);
        let turn = Turn::Tool(ToolResponse { id: id.into(), outcome });
        if let Err(failure) = keeper.add(&call.beside("result"), &turn, whole.as_deref()).await {
            tracing::warn!("a result is missing from its conversation's history: {failure}");
        }
    }

    async fn read_on(&self, window: &Window, arguments: &Value) -> Outcome {
        let id = excerpts::wanted(arguments)?;
        let text = match (window.text(id), &self.keeper) {
            (None, Some(keeper)) if window.has_call(id) => keeper.whole_result(id).await?,
            (text, _) => text,
        };
        let text = text.ok_or_else(|| FailureKind::NotFound.because("no text that is still kept has this id"))?;
        window.excerpts().page(id, &text, arguments)
    }
}
