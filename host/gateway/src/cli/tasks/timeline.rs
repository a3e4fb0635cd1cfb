//! A task's steps, as a tree.

use std::collections::HashMap;

use sandgate_core::{Failure, abridge};
use serde::Deserialize;

use crate::cli::terminal::put_line;

/// One of `/api/v1/tasks/ID/steps`. Its times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Step {
    path: String,
    kind: String,
    name: String,
    started: i64,
    ended: Option<i64>,
    input: String,
    output: Option<String>,
    error: Option<Failure>,
    may_have_taken_effect: bool,
    logs: Vec<LogLine>,
}

#[derive(Deserialize)]
struct LogLine {
    level: String,
    text: String,
}

/// A line for each step, below the one that took it: when it began, how long it took, and what came of it.
pub(super) fn put_timeline(steps: &[Step]) {
    let first = steps.first().map_or(0, |step| step.started);
    let begun: HashMap<_, _> = steps.iter().map(|step| (step.path.as_str(), step.started)).collect();
    let mut steps: Vec<_> = steps.iter().map(|step| (step.lineage(&begun), step)).collect();
    steps.sort_by(|a, b| a.0.cmp(&b.0));
    for (lineage, step) in steps {
        let (seconds, indent) = ((step.started - first) as f64 / 1e6, "  ".repeat(lineage.len()));
        let took = step.ended.map_or("open".into(), |ended| format!("{} ms", (ended - step.started) / 1000));
        put_line(&format!("{seconds:>9.3} s {took:>9}{indent}{}", step.about()));
        for LogLine { level, text } in &step.logs {
            put_line(&format!("{:21}{indent}  {level}: {}", "", abridge(text, 200)));
        }
    }
}

impl Step {
    /// When each step above it began, and then itself.
    fn lineage(&self, begun: &HashMap<&str, i64>) -> Vec<(i64, &str)> {
        let above = self.path.match_indices('/').map(|(end, _)| &self.path[..end]);
        above.chain([self.path.as_str()]).filter_map(|path| Some((*begun.get(path)?, path))).collect()
    }

    fn about(&self) -> String {
        let came = match (&self.error, &self.output) {
            (Some(error), _) => format!("✗ {error}"),
            // A turn in which a model only calls tools starts with an arrow of its own.
            (None, Some(output)) => format!("→ {}", output.strip_prefix("→ ").unwrap_or(output)),
            (None, None) if self.may_have_taken_effect => "✗ cut off; it may have taken effect".into(),
            (None, None) => String::new(),
        };
        let (input, came) = (abridge(&self.input, 60), abridge(&came, 100));
        abridge(&format!("{} {} {input} {came}", self.kind, self.name), usize::MAX)
    }
}
