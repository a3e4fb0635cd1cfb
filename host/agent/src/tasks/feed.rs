//! One task, as this process's followers see it.

use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use sandgate_core::{Content, Event, Following, Saved, Task, TaskRecord};

use super::{
    event_log::EventLog,
    run::{Interrupt, RunHandle},
};

/// It lasts as long as the task runs here or is followed.
pub(super) struct Feed {
    pub(super) id: String,
    /// Held around each write and read of the stored task, so that followers see its changes in the store's order.
    pub(super) changing: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    task: Task,
    version: i64,
    events: EventLog,
    run: Option<Arc<RunHandle>>,
}

impl Feed {
    pub(super) fn new(task: Task, version: i64) -> Self {
        let (id, state) = (task.id.clone(), State { task, version, events: EventLog::default(), run: None });
        Self { id, changing: Default::default(), state: Mutex::new(state) }
    }

    pub(super) fn follow(self: &Arc<Self>) -> Following {
        let (state, feed) = (self.state.lock(), self.clone());
        if state.task.status.state.is_terminal() {
            state.events.end();
        }
        let events = state.events.follow().inspect(move |_| {
            let _kept_current_while_it_is_followed = &feed;
        });
        Following { task: state.task.clone(), events: events.fuse().boxed() }
    }

    pub(super) fn with_task<T>(&self, look: impl FnOnce(&Task) -> T) -> T {
        look(&self.state.lock().task)
    }

    /// The task, unless the feed is behind this version.
    pub(super) fn task_since(&self, version: i64) -> Option<Task> {
        let state = self.state.lock();
        (state.version >= version).then(|| state.task.clone())
    }

    pub(super) fn version(&self) -> i64 {
        self.state.lock().version
    }

    pub(super) fn run(&self) -> Option<Arc<RunHandle>> {
        self.state.lock().run.clone()
    }

    pub(super) fn set_run(&self, run: Arc<RunHandle>) {
        if let Some(earlier) = self.state.lock().run.replace(run) {
            earlier.stop(Interrupt::Lost);
        }
    }

    pub(super) fn end_run(&self, run: &Arc<RunHandle>) {
        self.state.lock().run.take_if(|own| Arc::ptr_eq(own, run));
    }

    /// Passes on what a run has streamed, if the task is still its own.
    pub(super) fn publish_for(&self, run: &Arc<RunHandle>, event: Event) {
        let mut state = self.state.lock();
        if state.run.as_ref().is_some_and(|own| Arc::ptr_eq(own, run)) {
            state.publish(event);
        }
    }

    pub(super) fn publish(&self, event: Event) {
        self.state.lock().publish(event);
    }

    /// Takes in what this process's run has stored.
    pub(super) fn stored(&self, task: &Task, saved: Saved) {
        let mut state = self.state.lock();
        if saved.epoch.is_none() {
            state.run = None;
        }
        state.take_status(task, saved.version);
    }

    /// Takes in the stored task, whoever has changed it. Returns whether another process runs it.
    pub(super) fn adopt(&self, record: &TaskRecord) -> bool {
        let mut state = self.state.lock();
        if record.version > state.version {
            if let Some(run) = state.run.take_if(|run| Some(run.epoch) != record.epoch) {
                run.stop(Interrupt::Lost);
            }
            match &state.run {
                Some(run) => run.amended.notify_one(),
                None => state.take_answer(&record.task),
            }
            state.take_status(&record.task, record.version);
        }
        record.epoch.is_some() && state.run.is_none()
    }

    /// Ends every stream, since this process will tell them no more.
    pub(super) fn close(&self) {
        self.state.lock().events.end();
    }
}

impl State {
    fn publish(&mut self, event: Event) {
        // A step of a parallel call would tell followers that a waiting task is working.
        let misleads = matches!(event, Event::Progress(_)) && self.task.is_at_rest();
        if !misleads && self.task.apply(&event) {
            self.events.add(event);
        }
    }

    fn take_answer(&mut self, task: &Task) {
        let (answer, last) = (&task.answer, task.status.state == sandgate_core::TaskState::Completed);
        let more = answer.since(&self.task.answer).filter(|_| !self.task.answer.parts.is_empty());
        match more {
            _ if answer.parts.is_empty() => {}
            Some(parts) if parts.is_empty() => {}
            Some(parts) => {
                self.publish(Event::Output { chunk: Content::new(parts, answer.metadata.clone()), append: true, last });
            }
            None => self.publish(Event::Output { chunk: answer.clone(), append: false, last }),
        }
        if last {
            self.task.answer = answer.clone();
        }
    }

    fn take_status(&mut self, task: &Task, version: i64) {
        let (status, control) = (task.status.clone(), task.control.clone());
        // A history only grows.
        self.task.history.extend(task.history.iter().skip(self.task.history.len()).cloned());
        self.version = version;
        if status == self.task.status {
            self.task.control = control;
        } else {
            self.publish(Event::Status { status, control: control.into() });
        }
        if self.task.status.state.is_terminal() {
            self.events.end();
        }
    }
}
