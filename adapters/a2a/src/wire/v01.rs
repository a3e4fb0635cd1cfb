//! A2A 0.1. The client makes the task's id, and the context is `sessionId`.

use sandgate_core::{Content, Message, Object, Outgoing, Role, Status, Task, TaskState};
use serde_json::{Value, json};

use super::{Dialect, Method, Plain, artifacts, hook::Config, sparse, v03::V03, with};

pub(super) struct V01;

impl Dialect for V01 {
    fn method(&self, method: Method) -> &'static str {
        match method {
            Method::Send => "tasks/send",
            Method::Stream => "tasks/sendSubscribe",
            Method::SetHook => "tasks/pushNotification/set",
            Method::GetHook => "tasks/pushNotification/get",
            shared => V03.method(shared),
        }
    }

    fn state(&self, state: TaskState) -> Value {
        V03.state(match state {
            TaskState::AuthRequired => TaskState::InputRequired,
            TaskState::Rejected => TaskState::Failed,
            known => known,
        })
    }

    fn role(&self, role: Role) -> &'static str {
        V03.role(role)
    }

    fn part(&self, part: Plain<'_>) -> Value {
        part.tagged("type")
    }

    fn message(&self, message: &Message, _: Option<&str>, _: Option<&str>) -> Value {
        with(json!({"role": self.role(message.role)}), self.content(&message.content))
    }

    fn task(&self, task: &Task) -> Value {
        sparse(json!({
            "id": task.id,
            "sessionId": task.context_id,
            "status": self.status(task, &task.status),
            "artifacts": artifacts(task, |answer| with(json!({"index": 0}), self.content(answer))),
            "history": self.history(task),
            "metadata": super::metadata::of_task(&task.control),
        }))
    }

    fn hook(&self, task_id: &str, hook: &Config) -> Value {
        json!({"id": task_id, "pushNotificationConfig": hook.before_v1()})
    }

    /// A stream of this version has no Task.
    fn opening(&self, task: &Task) -> Value {
        self.status_update(
            task,
            &task.status,
            &super::metadata::of_task(&task.control),
            task.status.state.is_terminal(),
        )
    }

    fn status_update(&self, task: &Task, status: &Status, metadata: &Object, last: bool) -> Value {
        sparse(json!({"id": task.id, "status": self.status(task, status), "final": last, "metadata": metadata}))
    }

    fn artifact_update(&self, task: &Task, chunk: &Content, append: bool, last: bool) -> Value {
        let artifact = with(json!({"index": 0, "append": append, "lastChunk": last}), self.content(chunk));
        json!({"id": task.id, "artifact": artifact})
    }

    fn send_params(&self, outgoing: &Outgoing, id: &str, _: bool) -> Value {
        let message = self.outgoing(outgoing, id);
        sparse(json!({"id": outgoing.task_id, "sessionId": outgoing.context_id, "message": message}))
    }
}
