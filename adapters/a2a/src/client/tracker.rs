//! What an agent has said of one task so far.

use std::sync::Arc;

use sandgate_core::{AgentReply, Content, FailureKind, Progress, Result, TaskState, Update, Watcher};
use serde::Deserialize;
use serde_json::Value;

use super::{artifacts::Artifacts, endpoint::empty};
use crate::{
    quirks,
    wire::read::{self, Shape},
};

pub(super) struct Tracker {
    watcher: Arc<dyn Watcher>,
    pub(super) task_id: Option<String>,
    pub(super) context_id: Option<String>,
    state: Option<TaskState>,
    /// Whether the state came as news. The Task that opens a stream may still show the question that we just answered.
    announced: bool,
    /// The status's message, or the bare message.
    said: Content,
    last_note: String,
    artifacts: Artifacts,
    /// Whether the task holds a call for an approver.
    is_held: bool,
    /// Whether that counts as rest.
    pub(super) rests_when_held: bool,
}

impl Tracker {
    pub(super) fn new(watcher: Arc<dyn Watcher>) -> Self {
        Self {
            artifacts: Artifacts::new(watcher.clone()),
            watcher,
            task_id: None,
            context_id: None,
            state: None,
            announced: false,
            said: Content::default(),
            last_note: String::new(),
            is_held: false,
            rests_when_held: false,
        }
    }

    pub(super) fn has_state(&self) -> bool {
        self.state.is_some()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.state.is_some_and(TaskState::is_at_rest) || (self.is_held && self.rests_when_held)
    }

    /// Whether a stream has nothing more to bring.
    pub(super) fn is_settled(&self) -> bool {
        self.is_at_rest() && (self.announced || self.is_held || self.state.is_some_and(TaskState::is_terminal))
    }

    pub(super) fn read(&mut self, result: &Value) -> Result<()> {
        let malformed = |reason: &dyn std::fmt::Display| {
            FailureKind::Failed.because(format!("the agent's reply is not valid A2A: {reason}"))
        };
        let (shape, body) = read::shape(result).ok_or_else(|| malformed(&"it is no task, message or update"))?;
        let own_id = (shape != Shape::Message).then(|| read::text(&body["id"])).flatten();
        self.task_id = read::text(&body["taskId"]).or(own_id).map(Into::into).or(self.task_id.take());
        self.context_id = read::text(&body["contextId"])
            .or(read::text(&body["sessionId"]))
            .map(Into::into)
            .or(self.context_id.take());
        self.announced = matches!(shape, Shape::Status | Shape::Message);
        if shape == Shape::Artifact && self.state.is_some_and(TaskState::is_interrupted) {
            // More of the answer shows that the question in the opening Task is past.
            self.state = Some(TaskState::Working);
        }
        let read = match shape {
            Shape::Message => {
                read::content(body).map(|content| (self.state, self.said) = (Some(TaskState::Completed), content))
            }
            Shape::Status => self.read_status(body),
            Shape::Artifact => self.artifacts.read_chunk(body),
            Shape::Task => self.read_task(body),
        };
        read.map_err(|failure| if failure.kind == FailureKind::Invalid { malformed(&failure) } else { failure })
    }

    fn read_status(&mut self, body: &Value) -> Result<()> {
        let status = &body["status"];
        // Where a reply has no status at all, it is the answer.
        let unstated = if status.is_null() { TaskState::Completed } else { TaskState::Working };
        self.state = Some(read::state(&status["state"]).or(read::state(status)).unwrap_or(unstated));
        self.said = read::content(status.get("message").or(body.get("message")).unwrap_or(&Value::Null))?;
        self.is_held = false;
        if self.is_at_rest() {
            self.watcher.update(Update::Released);
            return Ok(());
        }
        let waiting = body["metadata"]["waiting"]["tool"].as_str().zip(self.task_id.as_ref());
        self.is_held = waiting.is_some();
        self.watcher.update(if self.is_held { Update::Held } else { Update::Released });
        let note = waiting.map_or_else(
            || quirks::progress_text(&self.said),
            |(tool, id)| format!("{tool} waits for an approver, as task {id}."),
        );
        if let Ok(step) = Progress::deserialize(&body["metadata"]["progress"]) {
            self.watcher.update(Update::Progress(step));
        } else if !note.is_empty() && note != self.last_note {
            self.last_note.clone_from(&note);
            self.watcher.update(Update::Progress(Progress::Note { text: note }));
        }
        Ok(())
    }

    fn read_task(&mut self, task: &Value) -> Result<()> {
        self.read_status(task)?;
        if let Some(listed) = task["artifacts"].as_array().filter(|listed| !listed.is_empty()) {
            self.artifacts.replace(listed)?;
        }
        // Some agents leave their answer only in the history.
        let last = task["history"].as_array().and_then(|history| history.last());
        let is_silent = self.said.is_blank() && self.artifacts.is_blank();
        let from_agent = last.filter(|message| matches!(message["role"].as_str(), Some("agent" | "ROLE_AGENT")));
        if let Some(message) = from_agent.filter(|_| is_silent && self.state == Some(TaskState::Completed)) {
            self.said = read::content(message)?;
        }
        Ok(())
    }

    /// The stream has ended with no final state, and there is no task to ask about.
    pub(super) fn end_unannounced(&mut self) -> Result<()> {
        self.state = Some(TaskState::Completed);
        if self.artifacts.is_empty() { Err(empty()) } else { Ok(()) }
    }

    pub(super) fn into_reply(mut self) -> AgentReply {
        let state = self.state.unwrap_or(TaskState::Working);
        if state == TaskState::Completed {
            self.artifacts.conclude_with(self.said.clone());
        }
        let answer = self.artifacts.finish();
        let is_answer = if state == TaskState::Completed {
            !answer.is_blank()
        } else {
            self.said.is_blank() && !state.is_terminal()
        };
        AgentReply {
            state,
            content: if is_answer { answer } else { self.said },
            task_id: self.task_id,
            context_id: self.context_id,
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use serde_json::json;

    use super::*;

    #[derive(Default)]
    struct Heard(Mutex<Vec<String>>);

    impl Watcher for Heard {
        fn update(&self, update: Update) {
            if update == Update::Released {
                return;
            }
            self.0.lock().push(if let Update::Output(part) = update {
                part.to_text().into()
            } else {
                format!("{update:?}")
            });
        }
    }

    fn hear(results: &[Value]) -> (Vec<String>, String) {
        let heard = Arc::new(Heard::default());
        let mut tracker = Tracker::new(heard.clone());
        results.iter().for_each(|result| tracker.read(result).unwrap());
        let answer = tracker.into_reply().content.to_text();
        (heard.0.lock().clone(), answer)
    }

    fn chunk(id: &str, text: &str, append: bool) -> Value {
        json!({"artifactUpdate": {"artifact": {"artifactId": id, "parts": [{"text": text}]}, "append": append}})
    }

    #[test]
    fn chunks_that_a_closing_artifact_and_a_snapshot_repeat_are_heard_once() {
        let parts = json!([{"text": "a"}, {"text": "b"}, {"text": "c"}]);
        let snapshot =
            json!({"id": "t", "status": {"state": "completed"}, "artifacts": [{"artifactId": "x", "parts": parts}]});
        let (heard, answer) = hear(&[chunk("x", "a", false), chunk("x", "b", true), chunk("x", "ab", false), snapshot]);
        assert_eq!((heard, answer.as_str()), (vec!["a".into(), "b".into(), "c".into()], "abc"));
    }

    #[test]
    fn two_artifacts_that_grow_in_turn_are_not_sent_again_for_each_chunk() {
        let text = "0123456789".repeat(10);
        let chunks: Vec<_> = (0..4000).map(|number| chunk(["x", "y"][number % 2], &text, number > 1)).collect();
        let (heard, answer) = hear(&chunks);
        assert_eq!(answer, [text.repeat(2000), text.repeat(2000)].join("\n"));
        assert_eq!(heard.rsplit(|update| update == "Retract").next().unwrap().concat(), answer);
        assert!(heard.concat().len() < 10 * answer.len());
    }

    #[test]
    fn a_replaced_artifact_is_retracted_and_a_second_one_starts_a_line() {
        let (heard, answer) =
            hear(&[chunk("x", "Let me see", false), chunk("x", "42", false), chunk("y", "Bye", false)]);
        assert_eq!(heard, ["Let me see", "Retract", "42", "\nBye"]);
        assert_eq!(answer, "42\nBye");
    }
}
