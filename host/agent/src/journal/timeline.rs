//! A journal, as people read it.

use std::collections::HashMap;

use sandgate_core::{Answer, Content, Failure, Step, StepKind, Usage, abridge};
use serde::Serialize;

use super::ambient::{LogLine, Segment};

const MAX_OUTPUT: usize = 1000;

/// One step of a task, with short texts for what it took and gave.
#[derive(Serialize)]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<LogLine>,
}

/// The steps in the order that they began, each guest's with its log.
pub(crate) fn timeline(mut steps: Vec<Step>) -> Vec<Entry> {
    steps.retain(|step| step.kind != StepKind::Labels);
    steps.sort_by(|a, b| (a.started, &a.path).cmp(&(b.started, &b.path)));
    let mut logs = HashMap::<String, Vec<LogLine>>::new();
    for step in steps.extract_if(.., |step| matches!(step.kind, StepKind::Ambient | StepKind::Opaque)) {
        let guest = step.path.rsplit_once('/').map_or("", |(guest, _)| guest);
        let segment: Option<Segment> = step.recalled().and_then(Result::ok);
        logs.entry(guest.into()).or_default().extend(segment.into_iter().flat_map(|segment| segment.logs));
    }
    let entry = |step: Step| Entry {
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
