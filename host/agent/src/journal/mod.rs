//! A task's journal. To resume a task, its work is started again, and each step that has an outcome is given that.
//!
//! Steps are stored when something depends on them: before an effect, after one, and with each change of the task.
//! What is lost in a crash is therefore only what nobody outside has seen.

mod ambient;
mod cursor;
mod dry_run;
mod hash;
mod in_doubt;
mod labels;
mod record;
mod saving;
mod stalls;
mod stop;
#[cfg(test)]
mod tests;
mod timeline;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use sandgate_core::{Failure, FailureKind, LabelSet, Lease, Plugin, Result, Step, StepKind, Store, Usage};
use tokio::sync::SetOnce;

use self::stalls::Stalls;
pub use self::timeline::Entry as TimelineEntry;
pub(crate) use self::{
    ambient::Ambient,
    cursor::{Cursor, ROOT},
    hash::fingerprint,
    record::Durability,
    saving::persistently,
    stop::{Flow, Parked, Stop, all_ended, ended},
    timeline::timeline,
};

/// A journal stops at this size, and its task goes on without one.
const MAX_SIZE: usize = 64 << 20;

/// The last segment of the path of a [`StepKind::Opaque`].
const OPAQUE: &str = "/~opaque";

#[derive(Default)]
pub(crate) struct Journal {
    /// What earlier runs left.
    recorded: BTreeMap<String, Step>,
    /// Whether a question parks the call even while it is no task.
    defers: bool,
    /// For a run that may have no effect: the builds that stand in for plugins, by name.
    dry_run: Option<HashMap<String, Arc<dyn Plugin>>>,
    /// Where it is stored, from the moment that its call is a task.
    sink: OnceLock<(Arc<dyn Store>, Lease)>,
    /// The id of that task, if it is needed before.
    planned_id: OnceLock<String>,
    state: Mutex<State>,
    flushing: tokio::sync::Mutex<()>,
    stalls: Stalls,
    halt: SetOnce<Halt>,
    /// Another run goes on from it.
    handed_on: SetOnce<()>,
}

#[derive(Default)]
struct State {
    unsaved: HashMap<String, Arc<Step>>,
    /// The components that have run, and that the store may not have.
    builds: Vec<Arc<dyn Plugin>>,
    /// The recorded steps whose outcome this run has given to the step above.
    settled: HashSet<String>,
    /// The steps that cannot be resumed, and why.
    opaque: Vec<(String, &'static str)>,
    size: usize,
    usage: Usage,
    labels: LabelSet,
}

/// Why a run ends where it stands. No guest or model gets to handle this.
#[derive(Clone)]
pub(crate) enum Halt {
    /// The task is no longer this run's.
    Lost,
    Failed(Failure),
    /// A dry run has come to where the task stopped.
    Exhausted,
}

impl Journal {
    /// The journal of a call that is no task yet.
    pub(crate) fn plain(defers: bool) -> Self {
        Self { defers, ..Self::default() }
    }

    /// Fails if the task was interrupted in something that cannot be resumed.
    pub(crate) fn resuming(steps: Vec<Step>) -> Result<Self> {
        let journal = Self::of(steps);
        let is_open = |path: &str| !journal.above(path).any(|step| step.ended.is_some());
        match journal.recorded.values().find(|step| step.kind == StepKind::Opaque && is_open(&step.path)) {
            Some(step) => Err(FailureKind::OutcomeUnknown.because(format!(
                "the task was interrupted and cannot be resumed, because {} had {}; check what it did before you repeat it",
                journal.above(&step.path).next().map_or("it", |guest| &guest.name),
                step.name
            ))),
            None => Ok(journal),
        }
    }

    /// Says that the run's work is about to be dropped, but not given up.
    pub(crate) fn hand_on(&self) {
        self.handed_on.set(()).ok();
    }

    pub(crate) fn is_handed_on(&self) -> bool {
        self.handed_on.initialized()
    }

    fn of(steps: Vec<Step>) -> Self {
        let mut state = State::default();
        steps.iter().for_each(|step| state.count(step));
        let recorded = steps.into_iter().map(|step| (step.path.clone(), step)).collect();
        Self { recorded, state: Mutex::new(state), ..Self::default() }
    }

    pub(crate) fn attach(&self, store: Arc<dyn Store>, lease: Lease) {
        self.sink.get_or_init(|| (store, lease));
    }

    pub(crate) fn task_id(&self) -> Option<&str> {
        self.sink.get().map(|(_, lease)| lease.task.as_str())
    }

    /// The id of the task that its call is, or is about to become.
    pub(crate) fn eventual_task_id(&self) -> &str {
        self.task_id().unwrap_or_else(|| self.planned_id.get_or_init(sandgate_core::new_ordered_id))
    }

    /// Whether its caller is asked by way of a task.
    pub(crate) fn parks_questions(&self) -> bool {
        self.defers || self.sink.get().is_some()
    }

    pub(crate) fn is_resumed(&self) -> bool {
        !self.recorded.is_empty()
    }

    pub(crate) fn recorded(&self, path: &str) -> Option<&Step> {
        self.recorded.get(path)
    }

    /// The recorded steps whose paths start so.
    fn starting_with(&self, start: String) -> impl Iterator<Item = &Step> {
        self.recorded.range(start.clone()..).map(|(_, step)| step).take_while(move |step| step.path.starts_with(&start))
    }

    /// The recorded steps that a path is below, the nearest first.
    fn above<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Step> {
        path.rmatch_indices('/').filter_map(|(end, _)| self.recorded.get(&path[..end]))
    }

    /// The digest of the build of a plugin that the task began with.
    pub(crate) fn pinned(&self, plugin: &str) -> Option<&str> {
        self.recorded.values().filter(|step| step.name == plugin).find_map(|step| step.digest.as_deref())
    }

    /// How many turns and calls an earlier run made directly from the step at `path`.
    pub(crate) fn calls_from(&self, path: &str) -> usize {
        let is_direct = |step: &Step| self.above(&step.path).next().is_some_and(|above| above.path == path);
        let below = self.starting_with(format!("{path}/"));
        below.filter(|step| matches!(step.kind, StepKind::Call | StepKind::Model) && is_direct(step)).count()
    }

    /// The calls that earlier runs have made, in the order that they began.
    pub(crate) fn earlier_calls(&self) -> Vec<&Step> {
        let has_run = |call: &&Step| {
            let mut below = self.starting_with(format!("{}/", call.path));
            call.kind == StepKind::Call
                && below.any(|step| {
                    matches!(step.kind, StepKind::Upstream | StepKind::Skill)
                        && !step.path[call.path.len()..].contains('@')
                })
        };
        let mut calls: Vec<_> = self.recorded.values().filter(has_run).collect();
        calls.sort_by_key(|call| call.started);
        calls
    }

    /// How long this run has been held up by the store.
    pub(crate) fn stalled(&self) -> Duration {
        self.stalls.total()
    }

    pub(crate) fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    pub(crate) fn uses(&self, build: &Arc<dyn Plugin>) {
        let builds = &mut self.state.lock().builds;
        if builds.iter().all(|known| known.digest() != build.digest()) {
            builds.push(build.clone());
        }
    }

    fn put(&self, step: Step) {
        let mut state = self.state.lock();
        let was_full = state.size > MAX_SIZE;
        state.count(&step);
        if state.size <= MAX_SIZE {
            state.unsaved.insert(step.path.clone(), Arc::new(step));
        } else if !was_full {
            state.mark_opaque("", "filled its journal's 64 MiB");
        }
    }

    /// The guest at `path` is about to do what `by` says. That is stored first, so that it is never done twice.
    pub(crate) async fn leave(&self, path: &str, by: &'static str) {
        if self.dry_run.is_some() {
            let reason = format!("the plugin at {path} {by}, which a replay cannot do");
            match self.halt(Halt::Failed(FailureKind::Failed.because(reason))).await {}
        }
        if !self.is_opaque(path) {
            self.state.lock().mark_opaque(path, by);
        }
        self.flush_if(false).await;
    }

    fn is_opaque(&self, path: &str) -> bool {
        self.state.lock().opaque.iter().any(|(own, _)| own == path)
    }

    /// What keeps the step at `path` from being resumed, if anything does.
    pub(crate) fn obstacle(&self, path: &str) -> Option<&'static str> {
        self.state.lock().opaque.iter().find(|(above, _)| is_within(path, above)).map(|(_, by)| *by)
    }

    /// Waits to be dropped by whoever is in [`Journal::halted`].
    async fn halt(&self, halt: Halt) -> std::convert::Infallible {
        // The first reason stands.
        drop(self.halt.set(halt));
        std::future::pending().await
    }

    pub(crate) async fn halted(&self) -> Halt {
        self.halt.wait().await.clone()
    }
}

impl State {
    fn count(&mut self, step: &Step) {
        let outcome = step.outcome.iter().flatten().map(|value| value.get().len()).sum::<usize>();
        self.size = self.size.saturating_add(size_of::<Step>() + step.input.len() + outcome);
        self.usage += step.usage.unwrap_or_default();
    }

    fn mark_opaque(&mut self, path: &str, by: &'static str) {
        self.opaque.push((path.into(), by));
        let step = Step::begin(format!("{path}{OPAQUE}"), StepKind::Opaque, by);
        self.unsaved.insert(step.path.clone(), Arc::new(step));
    }
}

/// Whether `path` is `above`, or below it.
fn is_within(path: &str, above: &str) -> bool {
    path.strip_prefix(above).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
