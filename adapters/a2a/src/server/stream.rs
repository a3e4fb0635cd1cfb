//! A task's events, as the results of a stream.

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sandgate_core::{Content, Event, Following, Object, Progress, Status, TaskState};
use serde_json::{Value, json};

use crate::wire::{Version, metadata};

/// The task, then each event, until the task ends or asks its caller something.
pub(super) fn results(version: Version, Following { mut task, events }: Following) -> BoxStream<'static, Value> {
    let dialect = version.dialect();
    let mut opening = vec![dialect.opening(&task)];
    if version == Version::V01 && !task.answer.parts.is_empty() {
        opening.push(dialect.artifact_update(&task, &task.answer, false, false));
    }
    // Later events need only its ids.
    (task.answer, task.history) = Default::default();
    let rest = stream::unfold(Some((task, events)), move |open| async move {
        let (task, mut events) = open?;
        let event = events.next().await?;
        let last = matches!(&event, Event::Status { status, .. } if status.state.is_at_rest());
        let result = match event {
            Event::Status { status, control } => {
                dialect.status_update(&task, &status, &metadata::of_task(&control), last)
            }
            Event::Output { chunk, append, last } => dialect.artifact_update(&task, &chunk, append, last),
            Event::Progress(Progress::Note { text }) => dialect.status_update(
                &task,
                &Status::now(TaskState::Working, Some(Content::text(text))),
                &Object::new(),
                false,
            ),
            // Many clients show or speak any text in a status, so the loop's steps travel as metadata.
            Event::Progress(step) => {
                let metadata = Object::from_iter([("progress".to_owned(), json!(step))]);
                dialect.status_update(&task, &Status::now(TaskState::Working, None), &metadata, false)
            }
        };
        Some((result, (!last).then_some((task, events))))
    });
    stream::iter(opening).chain(rest).boxed()
}
