//! Reading a task's journal, and running its plugins over it again.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use sandgate_core::{Content, FailureKind, Result, Step, Task, TaskState, Update, Watcher, abridge};

use super::{Plan, Runner};
use crate::{
    TimelineEntry,
    journal::{self, Halt, Journal, ROOT, Stop},
    pipeline::RUN,
};

/// A replay that did just what the journal has.
pub struct Replayed {
    /// The journal's steps.
    pub steps: usize,
    /// The plugins that were run.
    pub plugins: Vec<String>,
    /// Whether the task had come to an end of its own.
    pub is_whole: bool,
}

impl Runner {
    pub(crate) async fn timeline(&self, task: &Task) -> Result<Vec<TimelineEntry>> {
        let id = &task.id;
        let run = self.known_feed(id).and_then(|feed| feed.run());
        let unsaved = run.and_then(|run| Some(run.journal.get()?.unsaved())).unwrap_or_default();
        let mut steps = self.store().steps(id).await?;
        steps.retain(|stored| unsaved.iter().all(|newer| newer.path != stored.path));
        Ok(journal::timeline(
            &task.status,
            steps.into_iter().chain(unsaved.iter().map(|step| Step::clone(step))).collect(),
        ))
    }

    /// Fails with the first difference. `build` stands in for the plugin that it names, or for the only one.
    pub(crate) async fn replay(&self, id: &str, build: Option<(Option<&str>, Arc<[u8]>)>) -> Result<Replayed> {
        let record = self.record(id).await?;
        let (plan, task, steps) = (Plan::read(&record.plan)?, record.task, self.store().steps(id).await?);
        let plugins: BTreeSet<_> =
            steps.iter().filter(|step| step.digest.is_some()).map(|step| step.name.clone()).collect();
        let plugins = Vec::from_iter(plugins);
        let mut replacements = std::collections::HashMap::new();
        if let Some((name, bytes)) = build {
            let name = match (name, plugins.as_slice()) {
                (Some(name), all) if all.iter().any(|plugin| plugin == name) => name,
                (None, [only]) => only,
                _ => {
                    let reason = format!("the task ran the plugins {plugins:?}; name one with --plugin NAME=FILE");
                    return Err(FailureKind::Invalid.because(reason));
                }
            };
            replacements.insert(name.to_owned(), self.services.generation().load_build(name, bytes).await?);
        }
        let (count, streamed) = (journal::timeline(&task.status, steps.clone()).len(), Arc::new(Streamed::default()));
        let journal = Arc::new(Journal::for_dry_run(steps, replacements));
        let outcome = tokio::select! {
            flow = plan.resume(&self.services, &task, journal.clone(), streamed.clone()) => Some(flow.map_err(Stop::without_task)),
            halt = journal.halted() => if let Halt::Failed(difference) = halt { return Err(difference) } else { None },
        };
        // What a skill streams is in no step.
        let is_a_skills = journal.recorded(&format!("{ROOT}/{RUN}")).is_some();
        match (&outcome, task.status.state) {
            (Some(Ok(rest)), TaskState::Completed) if is_a_skills => {
                let mut answer = std::mem::take(&mut *streamed.0.lock());
                answer.extend(rest.clone());
                let (before, now) = (task.answer.to_text(), answer.to_text());
                if before != now {
                    let (before, now) = (abridge(&before, 300), abridge(&now, 300));
                    let reason =
                        format!("the replay diverged at {ROOT}: the task answered {before:?}, and this run {now:?}");
                    return Err(FailureKind::Failed.because(reason));
                }
            }
            (Some(Err(failure)), TaskState::Completed) => {
                return Err(failure.clone().about("the task completed, and this run fails"));
            }
            _ => {}
        }
        Ok(Replayed { steps: count, plugins, is_whole: outcome.is_some() })
    }
}

#[derive(Default)]
struct Streamed(Mutex<Content>);

impl Watcher for Streamed {
    fn update(&self, update: Update) {
        if let Update::Output(part) = update {
            self.0.lock().append(part);
        }
    }
}
