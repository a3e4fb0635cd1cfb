//! Running a task's plugins again over its journal, with nothing outside, to see whether they do the same.

use std::{collections::HashMap, sync::Arc};

use sandgate_core::{Plugin, Step, StepKind, abridge};

use super::{
    Cursor, Halt, Journal,
    record::{Entered, describe, diverged},
};

impl Journal {
    pub(crate) fn for_dry_run(steps: Vec<Step>, builds: HashMap<String, Arc<dyn Plugin>>) -> Self {
        Self { dry_run: Some(builds), ..Self::of(steps) }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.dry_run.is_some()
    }

    /// The build that is on trial in place of this plugin.
    pub(crate) fn replacement(&self, plugin: &str) -> Option<Arc<dyn Plugin>> {
        self.dry_run.as_ref()?.get(plugin).cloned()
    }

    /// Only skills and policies are run, and the steps that lead to a skill. All else must come from the journal.
    pub(super) async fn enter_dry<'a>(&'a self, step: Step, earlier: Option<&'a Step>) -> Entered<'a> {
        let leads_to_skill = self.starting_with(format!("{}/", step.path)).any(|step| step.digest.is_some());
        let halt = match earlier {
            Some(earlier) if earlier.digest.is_some() || leads_to_skill => return Entered::Run(step),
            Some(earlier) if earlier.outcome.is_some() => return Entered::Recalled(earlier),
            None if matches!(step.kind, StepKind::Policy | StepKind::Review) => return Entered::Run(step),
            None if self.above(&step.path).next().is_some_and(|above| above.ended.is_some()) => {
                Halt::Failed(diverged(&step.path, "nothing", &describe(&step)))
            }
            _ => Halt::Exhausted,
        };
        match self.halt(halt).await {}
    }

    /// In a dry run, a step that was run again must have done all that it did, and end as it did.
    pub(super) async fn compare(&self, step: &Step) {
        let Some(earlier) = self.recorded(&step.path).filter(|_| self.is_dry_run()) else { return };
        let said = |step: &Step| {
            let outcome = step.outcome.as_ref()?.as_ref();
            Some(outcome.map_or_else(|failure| format!("the failure {failure}"), |value| format!("the result {value}")))
        };
        if let Some((before, now)) = said(earlier).zip(said(step)).filter(|(before, now)| before != now) {
            match self.halt(Halt::Failed(diverged(&step.path, &abridge(&before, 300), &abridge(&now, 300)))).await {}
        }
    }
}

impl Cursor {
    /// In a dry run, a guest that has ended here must have made every request that the journal has.
    pub(crate) async fn require_no_more(&self) {
        let Some(journal) = self.journal.as_ref().filter(|journal| journal.is_dry_run()) else { return };
        let (guest, made) = (self.path(), self.children());
        let number = |step: &Step| step.path[guest.len() + 1..].parse::<u32>().ok();
        let later = journal.starting_with(format!("{guest}/")).filter_map(|step| Some((number(step)?, step)));
        if let Some((_, step)) = later.filter(|(number, _)| *number >= made).min_by_key(|(number, _)| *number) {
            match journal.halt(Halt::Failed(diverged(&step.path, &describe(step), "nothing"))).await {}
        }
    }
}
