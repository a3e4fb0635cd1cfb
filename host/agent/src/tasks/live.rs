//! An unfinished task: its state, its followers, and what it waits for.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::{StreamExt, channel::mpsc};
use parking_lot::Mutex;
use sandgate_core::{
    Caller, Content, ContextKey, Event, FailureKind, Following, Held, Message, Object, Outcome, Question, Result,
    Status, Store, Task, TaskState, ToolId, Update, Watcher, new_id,
};
use serde_json::{Value, json};
use tokio::sync::{SetOnce, oneshot};

use super::turns::{Place, Turn};
use crate::Approvals;

/// How long a question waits, unless the asker says.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// What an approver says of a held call.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Whether the call may go ahead.
    pub approved: bool,
    /// Why.
    pub reason: Option<String>,
    /// The `id` of the held call that was looked at. If the task now holds another, the decision is refused.
    pub call: Option<String>,
}

pub(crate) struct Live {
    store: Arc<dyn Store>,
    approvals: Approvals,
    state: Mutex<State>,
    /// Keeps the store's order of changes the same as the followers'.
    changing: tokio::sync::Mutex<()>,
    /// A task waits for one person at a time.
    parking: tokio::sync::Mutex<()>,
    stopped: SetOnce<Status>,
}

struct State {
    task: Task,
    followers: Vec<mpsc::UnboundedSender<Event>>,
    /// Whether the next chunk continues the answer.
    appending: bool,
    turn: Option<Turn>,
    awaited: Option<Awaited>,
}

enum Awaited {
    Answer(oneshot::Sender<Content>),
    Decision(ToolId, oneshot::Sender<Result<()>>),
}

impl Live {
    pub(super) fn new(task: Task, store: Arc<dyn Store>, approvals: Approvals) -> Self {
        let state = State { task, followers: Vec::new(), appending: false, turn: None, awaited: None };
        Self {
            store,
            approvals,
            state: Mutex::new(state),
            changing: Default::default(),
            parking: Default::default(),
            stopped: SetOnce::new(),
        }
    }

    pub(crate) fn follow(&self) -> Following {
        let (follower, events) = mpsc::unbounded();
        let mut state = self.state.lock();
        state.followers.retain(|follower| !follower.is_closed());
        if !state.task.status.state.is_terminal() {
            state.followers.push(follower);
        }
        Following { task: state.task.clone(), events: events.boxed() }
    }

    pub(super) async fn begin(&self, place: Place) -> Result<()> {
        let turn = place.reached().await;
        self.state.lock().turn = turn;
        if self.state.lock().task.status.state == TaskState::Submitted {
            self.change(Status::now(TaskState::Working, None), |_| ()).await?;
        }
        Ok(())
    }

    /// Runs the work to its end, or drops it when the task is stopped, and records how the task ended.
    pub(super) async fn run(&self, work: impl Future<Output = Outcome>) {
        let outcome = tokio::select! {
            biased;
            status = self.stopped.wait() => Err(status.clone()),
            outcome = work => outcome.map_err(|failure| Status::failed(&failure)),
        };
        let status = outcome.map_or_else(|status| status, |rest| self.complete_answer(rest));
        let ending = |task: &mut Task| drop(task.metadata.shift_remove(Task::WAITING));
        if let Err(failure) = self.change(status, ending).await {
            tracing::error!("a task's end could not be stored: {failure}");
            // The answer itself may be what the store refuses.
            let status = Status::failed(&failure);
            if self.change(status.clone(), |task| task.answer = Content::default()).await.is_err() {
                self.state.lock().publish(Event::Status { status, metadata: Object::new() });
            }
        }
        let mut state = self.state.lock();
        tracing::info!(
            task = state.task.id,
            caller = state.task.owner,
            state = state.task.status.state.as_str(),
            "task ended"
        );
        state.followers.clear();
        state.turn = None;
    }

    fn complete_answer(&self, rest: Content) -> Status {
        let mut state = self.state.lock();
        if !rest.parts.is_empty() {
            let append = state.appending;
            state.publish(Event::Output { chunk: rest, append, last: true });
        } else {
            state.task.answer.metadata.extend(rest.metadata);
        }
        Status::now(TaskState::Completed, None)
    }

    pub(super) fn stop(&self, status: Status) {
        // The first reason to stop stands.
        drop(self.stopped.set(status));
    }

    pub(super) fn is_parked(&self) -> bool {
        self.state.lock().awaited.is_some()
    }

    pub(super) fn asking_since(&self, context: &ContextKey) -> Option<DateTime<Utc>> {
        let State { task, awaited, .. } = &*self.state.lock();
        let here = task.context_id == context.id && task.owner == context.owner && task.agent == context.agent;
        (here && matches!(awaited, Some(Awaited::Answer(_)))).then_some(task.status.at)
    }

    /// Stores a change, and only then lets anyone see it.
    async fn change(&self, status: Status, edit: impl FnOnce(&mut Task)) -> Result<()> {
        let _changing = self.changing.lock().await;
        let mut task = self.state.lock().task.clone();
        if task.status.state.is_terminal() {
            return Ok(());
        }
        edit(&mut task);
        task.status = status;
        self.store.update_task(&task).await?;
        let mut state = self.state.lock();
        state.task.history = task.history;
        state.publish(Event::Status { status: task.status, metadata: task.metadata });
        Ok(())
    }

    /// Gives the task its caller's answer.
    pub(crate) async fn answer(self: Arc<Self>, message: Message) -> Result<Following> {
        let awaited = self.state.lock().awaited.take_if(|awaited| matches!(awaited, Awaited::Answer(_)));
        let Some(Awaited::Answer(asker)) = awaited else {
            return Err(
                FailureKind::Invalid.because("that task is not waiting for input; send the message with no task id")
            );
        };
        let content = message.content.clone();
        self.resume(move |task| task.history.push(message), move || drop(asker.send(content))).await
    }

    /// Decides the call that the task holds.
    pub(crate) async fn decide(self: Arc<Self>, approver: &Caller, decision: Decision) -> Result<Following> {
        let (tool, holder) = self.take_held_call(approver, decision.call.as_deref())?;
        let by = approver.id();
        let record =
            json!({"tool": tool, "approved": decision.approved, "by": by, "reason": decision.reason, "at": Utc::now()});
        let reason = decision.reason.as_deref().unwrap_or("no reason was given");
        let verdict = match decision.approved {
            true => Ok(()),
            false => Err(FailureKind::Denied.because(format!("an approver rejected {tool}: {reason}"))),
        };
        let edit = move |task: &mut Task| {
            task.metadata.shift_remove(Task::WAITING);
            if let Value::Array(decisions) = task.metadata.entry("decisions").or_insert(json!([])) {
                decisions.push(record);
            }
        };
        self.resume(edit, move || drop(holder.send(verdict))).await
    }

    fn take_held_call(&self, approver: &Caller, call: Option<&str>) -> Result<(ToolId, oneshot::Sender<Result<()>>)> {
        let State { task, awaited, .. } = &mut *self.state.lock();
        if let Some(Awaited::Decision(tool, _)) = awaited {
            if !approver.admin && !approver.approve.contains(tool) {
                let reason =
                    format!("caller {} may not decide calls to {tool}; that takes `approve` or `admin`", approver.id());
                return Err(FailureKind::Denied.because(reason));
            }
            if call.is_some_and(|call| task.metadata.get(Task::WAITING).is_none_or(|waiting| waiting["id"] != call)) {
                return Err(FailureKind::Invalid.because("that task now holds another call; look at it again"));
            }
            if approver.name.as_ref() == Some(&task.owner) && !self.approvals.allow_self {
                return Err(FailureKind::Denied.because("a caller may not decide its own call (approvals.allow_self)"));
            }
        }
        match awaited.take_if(|awaited| matches!(awaited, Awaited::Decision(..))) {
            Some(Awaited::Decision(tool, holder)) => Ok((tool, holder)),
            _ => Err(FailureKind::Invalid.because("that task holds no call")),
        }
    }

    /// Sets the task working, then wakes it. This is spawned, so that a client that drops cannot leave it half done.
    async fn resume(
        self: Arc<Self>,
        edit: impl FnOnce(&mut Task) + Send + 'static,
        wake: impl FnOnce() + Send + 'static,
    ) -> Result<Following> {
        let resuming = tokio::spawn(async move {
            self.change(Status::now(TaskState::Working, None), edit).await?;
            let following = self.follow();
            wake();
            Ok(following)
        });
        resuming.await.map_err(|error| FailureKind::Failed.because(error))?
    }

    /// Tells followers what the task waits for, frees its context, and waits. Gives none when the time is up.
    async fn park<T>(
        &self,
        (status, edit): (Status, impl FnOnce(&mut Task)),
        awaited: impl FnOnce(oneshot::Sender<T>) -> Awaited,
        timeout: Duration,
    ) -> Result<Option<T>> {
        let (sender, mut receiver) = oneshot::channel();
        self.state.lock().awaited = Some(awaited(sender));
        self.change(status, edit).await?;
        self.state.lock().turn = None;
        let reply = match tokio::time::timeout(timeout, &mut receiver).await {
            Ok(reply) => reply,
            // The reply came in the same moment, and is being stored.
            Err(_) if self.state.lock().awaited.take().is_none() => receiver.await,
            Err(_) => {
                let expire = |task: &mut Task| drop(task.metadata.shift_remove(Task::WAITING));
                return self.change(Status::now(TaskState::Working, None), expire).await.map(|()| None);
            }
        };
        reply.map(Some).map_err(|_| FailureKind::Unavailable.because("the reply could not be stored"))
    }
}

impl State {
    fn publish(&mut self, event: Event) {
        if self.task.apply(&event) {
            self.followers.retain(|follower| follower.unbounded_send(event.clone()).is_ok());
        }
    }
}

#[async_trait]
impl Watcher for Live {
    fn update(&self, update: Update) {
        let mut state = self.state.lock();
        match update {
            // A step of a parallel call would tell followers that a parked task is working.
            Update::Progress(_) if state.awaited.is_some() => {}
            Update::Progress(progress) => state.publish(Event::Progress(progress)),
            Update::Retract => state.appending = false,
            Update::Output(part) => {
                let append = std::mem::replace(&mut state.appending, true);
                state.publish(Event::Output { chunk: part.into(), append, last: false });
            }
        }
    }

    async fn ask(&self, mut question: Question) -> Outcome {
        let _parking = self.parking.lock().await;
        question.content.metadata.insert("from".into(), question.from.into());
        question.content.metadata.extend(question.schema.map(|schema| ("schema".to_owned(), schema)));
        let status = Status::now(TaskState::InputRequired, Some(question.content));
        let asked = status.message.clone();
        let timeout = question.timeout.unwrap_or(QUESTION_TIMEOUT);
        match self.park((status, |task: &mut Task| task.history.extend(asked)), Awaited::Answer, timeout).await? {
            Some(answer) if answer.metadata.get("decline") == Some(&true.into()) => {
                Err(FailureKind::Denied.because("the caller declined to answer"))
            }
            Some(answer) => Ok(answer),
            None => Err(FailureKind::Timeout.because(format!("the question had no answer within {timeout:?}"))),
        }
    }

    async fn approve(&self, call: Held) -> Result<()> {
        let _parking = self.parking.lock().await;
        let timeout = self.approvals.timeout;
        let mut waiting = json!(call);
        waiting["kind"] = "approval".into();
        waiting["id"] = new_id().into();
        let expires =
            chrono::Duration::from_std(timeout).ok().and_then(|timeout| Utc::now().checked_add_signed(timeout));
        waiting["expires"] = json!(expires);
        let id = self.state.lock().task.id.clone();
        tracing::info!(tool = call.tool.as_str(), "a call is held; decide it with `sandgate tasks approve {id}`");
        let hold = (Status::now(TaskState::Working, None), |task: &mut Task| {
            drop(task.metadata.insert(Task::WAITING.into(), waiting))
        });
        let verdict = self.park(hold, |holder| Awaited::Decision(call.tool.clone(), holder), timeout).await?;
        verdict.unwrap_or_else(|| {
            Err(FailureKind::Denied
                .because(format!("nobody approved {} within {timeout:?} (approvals.timeout)", call.tool)))
        })
    }
}
