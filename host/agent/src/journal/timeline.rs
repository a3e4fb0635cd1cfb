//! A journal, as people read it.

use std::collections::{HashMap, HashSet};

use sandgate_core::{Answer, Content, Effect, Failure, FailureKind, Status, Step, StepKind, TaskState, Usage, abridge};
use serde::Serialize;

use super::{
    ambient::{LogLine, Segment},
    in_doubt::is_effect,
};

const MAX_OUTPUT: usize = 1000;

/// One step of a task, with short texts for what it took and gave.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    path: String,
    kind: StepKind,
    name: String,
    started: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    input: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_have_taken_effect: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<LogLine>,
}

/// The steps of a task with this status, in the order that they began, each guest's with its log.
pub(crate) fn timeline(status: &Status, mut steps: Vec<Step>) -> Vec<Entry> {
    steps.retain(|step| step.kind != StepKind::Labels);
    steps.sort_by(|a, b| (a.started, &a.path).cmp(&(b.started, &b.path)));
    let mut logs = HashMap::<String, Vec<LogLine>>::new();
    for step in steps.extract_if(.., |step| matches!(step.kind, StepKind::Ambient | StepKind::Opaque)) {
        let guest = step.path.rsplit_once('/').map_or("", |(guest, _)| guest);
        let segment: Option<Segment> = step.recalled().and_then(Result::ok);
        logs.entry(guest.into()).or_default().extend(segment.into_iter().flat_map(|segment| segment.logs));
    }
    steps.extend(loops_failure(status, &steps));
    let ended: HashSet<_> = steps.iter().filter(|step| step.ended.is_some()).map(|step| step.path.clone()).collect();
    let was_cut_off = |step: &Step| match &step.outcome {
        None => {
            status.state.is_terminal() || step.path.match_indices('/').any(|(end, _)| ended.contains(&step.path[..end]))
        }
        Some(outcome) => outcome
            .as_ref()
            .is_err_and(|failure| failure.kind != FailureKind::Failed && failure.effect() == Effect::Perhaps),
    };
    let entry = |step: Step| Entry {
        may_have_taken_effect: is_effect(&step) && !step.only_reads && was_cut_off(&step),
        output: abridge(&output(&step).unwrap_or_default(), MAX_OUTPUT),
        error: step.outcome.and_then(Result::err).map(|failure| failure.kind.because(failure)),
        logs: logs.remove(&step.path).unwrap_or_default(),
        path: step.path,
        kind: step.kind,
        name: step.name,
        started: step.started,
        ended: step.ended,
        input: step.input,
        usage: step.usage,
    };
    steps.into_iter().map(entry).collect()
}

/// A last step for a task that the LLM loop itself has failed, as at `max_steps`. None of its stored steps says so.
fn loops_failure(status: &Status, steps: &[Step]) -> Option<Step> {
    let failure = (status.state == TaskState::Failed).then(|| status.failure())?;
    let is_its_cause = |step: &Step| matches!(&step.outcome, Some(Err(own)) if failure.message.ends_with(&own.message));
    let turn = steps.iter().rfind(|step| step.kind == StepKind::Model).filter(|_| !steps.iter().any(is_its_cause))?;
    let at = status.at.timestamp_micros();
    Some(Step {
        started: at,
        ended: Some(at),
        outcome: Some(Err(failure)),
        ..Step::begin("/end", turn.kind, &turn.name)
    })
}

fn output(step: &Step) -> Option<String> {
    let json = step.outcome.as_ref()?.as_ref().ok()?.get();
    let said = |answer: Answer| {
        answer.tool_requests.iter().fold(answer.text, |text, request| format!("{text} → {}", request.name))
    };
    match step.kind {
        StepKind::Store => None,
        StepKind::Model => serde_json::from_str(json).ok().map(said),
        _ => Some(serde_json::from_str::<Content>(json).map_or_else(|_| json.into(), |content| content.to_text())),
    }
}
