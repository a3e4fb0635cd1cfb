//! A2A 0.3, whose JSON-RPC forms 0.2 shares.

use sandgate_core::{Content, Message, Object, Outgoing, Role, Status, Task, TaskState, object};
use serde_json::{Value, json};

use super::{Dialect, Method, Plain, hook::Config, sparse, with};

pub(super) struct V03;

impl Dialect for V03 {
    fn method(&self, method: Method) -> &'static str {
        match method {
            Method::Send => "message/send",
            Method::Stream => "message/stream",
            Method::Get => "tasks/get",
            Method::List => "tasks/list",
            Method::Cancel => "tasks/cancel",
            Method::Subscribe => "tasks/resubscribe",
            Method::SetHook => "tasks/pushNotificationConfig/set",
            Method::GetHook => "tasks/pushNotificationConfig/get",
            Method::ListHooks => "tasks/pushNotificationConfig/list",
            Method::DeleteHook => "tasks/pushNotificationConfig/delete",
            Method::Card => "agent/getAuthenticatedExtendedCard",
        }
    }

    fn state(&self, state: TaskState) -> Value {
        state.as_str().into()
    }

    fn role(&self, role: Role) -> &'static str {
        match role {
            Role::User => "user",
            Role::Agent => "agent",
        }
    }

    fn part(&self, part: Plain<'_>) -> Value {
        part.tagged("kind")
    }

    fn message(&self, message: &Message, task_id: Option<&str>, context_id: Option<&str>) -> Value {
        let (id, role) = (&message.id, self.role(message.role));
        let head =
            json!({"kind": "message", "messageId": id, "role": role, "taskId": task_id, "contextId": context_id});
        with(head, self.content(&message.content))
    }

    fn task(&self, task: &Task) -> Value {
        let mut fields = self.task_fields(task);
        fields["kind"] = "task".into();
        fields
    }

    fn hook(&self, task_id: &str, hook: &Config) -> Value {
        json!({"taskId": task_id, "pushNotificationConfig": hook.before_v1()})
    }

    fn status_update(&self, task: &Task, status: &Status, metadata: &Object, last: bool) -> Value {
        sparse(json!({
            "kind": "status-update",
            "taskId": task.id,
            "contextId": task.context_id,
            "status": self.status(task, status),
            "final": last,
            "metadata": metadata,
        }))
    }

    fn artifact_update(&self, task: &Task, chunk: &Content, append: bool, last: bool) -> Value {
        object! {
            "kind": "artifact-update",
            "taskId": task.id.as_str(),
            "contextId": task.context_id.as_str(),
            "artifact": self.artifact(chunk),
            "append": append,
            "lastChunk": last,
        }
    }

    fn send_params(&self, outgoing: &Outgoing, id: &str, blocking: bool) -> Value {
        let message = self.outgoing(outgoing, id);
        // 0.2 requires the list of modes, and an empty one accepts any.
        json!({"message": message, "configuration": {"blocking": blocking, "acceptedOutputModes": []}})
    }
}
