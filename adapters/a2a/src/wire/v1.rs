//! A2A 1.0: the JSON form of its protobuf messages.

use sandgate_core::{Content, Message, Object, Outgoing, Role, Status, Task, TaskState, object};
use serde_json::{Value, json};

use super::{Dialect, Method, Plain, hook::Config, sparse, with};

pub(super) struct V1;

impl Dialect for V1 {
    fn method(&self, method: Method) -> &'static str {
        match method {
            Method::Send => "SendMessage",
            Method::Stream => "SendStreamingMessage",
            Method::Get => "GetTask",
            Method::List => "ListTasks",
            Method::Cancel => "CancelTask",
            Method::Subscribe => "SubscribeToTask",
            Method::SetHook => "CreateTaskPushNotificationConfig",
            Method::GetHook => "GetTaskPushNotificationConfig",
            Method::ListHooks => "ListTaskPushNotificationConfigs",
            Method::DeleteHook => "DeleteTaskPushNotificationConfig",
            Method::Card => "GetExtendedAgentCard",
        }
    }

    fn state(&self, state: TaskState) -> Value {
        format!("TASK_STATE_{}", state.as_str().to_uppercase().replace('-', "_")).into()
    }

    fn role(&self, role: Role) -> &'static str {
        match role {
            Role::User => "ROLE_USER",
            Role::Agent => "ROLE_AGENT",
        }
    }

    fn part(&self, part: Plain<'_>) -> Value {
        match part {
            Plain::Text(text) => object! {"text": text},
            Plain::Data(data) => object! {"data": data.clone()},
            Plain::File { name, media_type, base64, url } => {
                sparse(json!({"raw": base64, "url": url, "filename": name, "mediaType": media_type}))
            }
        }
    }

    fn message(&self, message: &Message, task_id: Option<&str>, context_id: Option<&str>) -> Value {
        let role = self.role(message.role);
        let head = json!({"messageId": message.id, "role": role, "taskId": task_id, "contextId": context_id});
        with(head, self.content(&message.content))
    }

    fn task(&self, task: &Task) -> Value {
        self.task_fields(task)
    }

    fn hook(&self, task_id: &str, Config { id, url, token, scheme, credentials, .. }: &Config) -> Value {
        let authentication = sparse(json!({"scheme": scheme, "credentials": credentials}));
        sparse(json!({"id": id, "taskId": task_id, "url": url, "token": token, "authentication": authentication}))
    }

    fn replied(&self, message: &Message, context_id: &str) -> Value {
        object! {"message": self.message(message, None, Some(context_id))}
    }

    fn sent(&self, task: &Task) -> Value {
        object! {"task": self.task(task)}
    }

    fn status_update(&self, task: &Task, status: &Status, metadata: &Object, _: bool) -> Value {
        let status = self.status(task, status);
        let update = json!({"taskId": task.id, "contextId": task.context_id, "status": status, "metadata": metadata});
        object! {"statusUpdate": sparse(update)}
    }

    fn artifact_update(&self, task: &Task, chunk: &Content, append: bool, last: bool) -> Value {
        let update = object! {
            "taskId": task.id.as_str(),
            "contextId": task.context_id.as_str(),
            "artifact": self.artifact(chunk),
            "append": append,
            "lastChunk": last,
        };
        object! {"artifactUpdate": update}
    }

    fn send_params(&self, outgoing: &Outgoing, id: &str, blocking: bool) -> Value {
        let message = self.outgoing(outgoing, id);
        sparse(json!({"message": message, "configuration": (!blocking).then(|| json!({"returnImmediately": true}))}))
    }
}
