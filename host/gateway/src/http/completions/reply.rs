//! A task, as a completion or as its chunks.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use sandgate_core::{Content, Event, FailureKind, Following, Part, Task, TaskState};
use sandgate_net::{HEARTBEAT, serve_events};
use serde_json::{Value, json};

use super::{Refusal, transcript::Transcript};

pub(super) struct Reply {
    following: Following,
    transcript: Transcript,
    /// What has been streamed.
    said: String,
}

impl Reply {
    pub(super) fn new(following: Following, transcript: Transcript) -> Self {
        Self { following, transcript, said: String::new() }
    }

    pub(super) async fn whole(mut self) -> Response {
        while self.more_text().await.is_some() {}
        let task = &self.following.task;
        self.said = if task.status.state == TaskState::Completed { task.answer.to_text() } else { String::new() };
        match self.conclude().await {
            Ok(_) => {
                let message = json!({"role": "assistant", "content": self.said, "refusal": null});
                let choice = json!({"index": 0, "message": message, "finish_reason": "stop", "logprobs": null});
                let mut completion = self.envelope("chat.completion", json!([choice]));
                completion["usage"] = usage(&self.following.task);
                Json(completion).into_response()
            }
            // The official clients would send it again, and repeat what the task did before it failed.
            Err(refusal) if self.following.task.status.state.is_terminal() => {
                ([("x-should-retry", "false")], refusal).into_response()
            }
            Err(refusal) => refusal.into_response(),
        }
    }

    /// A task that fails before it says anything, and soon, still gets its status code.
    pub(super) async fn streamed(mut self, with_usage: bool) -> Response {
        self.said = text_of(&self.following.task.answer);
        if self.said.is_empty()
            && tokio::time::timeout(HEARTBEAT, self.more_text()).await == Ok(None)
            && self.has_failed()
        {
            return self.whole().await;
        }
        let first = self.chunk(json!({"role": "assistant", "content": self.said}), None);
        let rest = stream::unfold(Some(self), move |reply| async move {
            let mut reply = reply?;
            if let Some(text) = reply.more_text().await {
                return Some((vec![reply.chunk(json!({ "content": text }), None)], Some(reply)));
            }
            Some((reply.last_chunks(with_usage).await, None))
        });
        let chunks =
            stream::iter([first]).chain(rest.flat_map(stream::iter)).map(|chunk| sandgate_net::Event::json(&chunk));
        serve_events(chunks.chain(stream::iter([sandgate_net::Event::new(String::from("[DONE]"))])))
    }

    /// None once the task is at rest. A chunk cannot be taken back, so an answer that starts anew follows the old one.
    async fn more_text(&mut self) -> Option<String> {
        while !self.following.task.is_at_rest() {
            if let Event::Output { chunk, append, .. } = self.following.next().await? {
                return Some(self.say(&text_of(&chunk), !append));
            }
        }
        None
    }

    fn say(&mut self, text: &str, is_new_paragraph: bool) -> String {
        let text = if is_new_paragraph && !self.said.is_empty() { format!("\n\n{text}") } else { text.into() };
        self.said += &text;
        text
    }

    fn has_failed(&self) -> bool {
        let state = self.following.task.status.state;
        state.is_terminal() && state != TaskState::Completed
    }

    /// What is left to say of a task that is at rest.
    async fn conclude(&mut self) -> Result<String, Refusal> {
        let task = self.following.task.clone();
        let again = "Then have this answer generated again, or ask how it went.";
        let rest = match (task.status.state, task.control.hold(), task.control.consent()) {
            (_, Some(hold), _) => {
                format!(
                    "The call to {} waits for approval, as task {}. Wait for an approver. {again}",
                    hold.call.tool, task.id
                )
            }
            (_, _, Some(consent)) => format!("{}\n\nThe call waits as task {}. {again}", consent.advice, task.id),
            (TaskState::InputRequired, ..) => {
                task.status.message.as_ref().map(|asked| asked.content.to_text()).unwrap_or_default()
            }
            (TaskState::Completed, ..) => String::new(),
            _ if self.has_failed() => {
                self.transcript.delivered(&task, None).await;
                return Err(task.status.failure().into());
            }
            _ => {
                return Err(FailureKind::Unavailable.because("the gateway is stopping; send the request again").into());
            }
        };
        let rest = self.say(&rest, !rest.is_empty());
        if !task.control.waits_elsewhere() {
            self.transcript.delivered(&task, Some(&self.said)).await;
        }
        Ok(rest)
    }

    async fn last_chunks(&mut self, with_usage: bool) -> Vec<Value> {
        let rest = match self.conclude().await {
            Ok(rest) => (!rest.is_empty()).then(|| self.chunk(json!({ "content": rest }), None)),
            Err(refusal) => return vec![refusal.json()],
        };
        let mut counts = self.envelope("chat.completion.chunk", json!([]));
        counts["usage"] = usage(&self.following.task);
        rest.into_iter().chain([self.chunk(json!({}), Some("stop"))]).chain(with_usage.then_some(counts)).collect()
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        self.envelope("chat.completion.chunk", json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]))
    }

    fn envelope(&self, object: &str, choices: Value) -> Value {
        let Task { id, created, agent, .. } = &self.following.task;
        json!({"id": format!("chatcmpl-{id}"), "object": object, "created": created.timestamp(), "model": agent, "choices": choices})
    }
}

/// Text goes on where the last ended. Any other part has a line of its own.
fn text_of(content: &Content) -> String {
    let text = |part: &Part| part.as_text().map_or_else(|| format!("\n{}\n", part.to_text()), Into::into);
    content.parts.iter().map(text).collect()
}

fn usage(task: &Task) -> Value {
    let usage = task.control.usage;
    json!({
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input.saturating_add(usage.output),
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    })
}
