//! The MCP client that waits for a call: progress goes to it as notifications, and questions as elicitation.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::{Peer, RoleServer, model::ProtocolVersion, service::RequestContext};
use sandgate_core::{Content, FailureKind, Outcome, Progress, Question, Unwatched, Update, Watcher};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};

/// An open request cannot wait as long as a task can.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub(super) struct Client {
    peer: Peer<RoleServer>,
    can_be_asked: bool,
    /// One task sends the notifications, so that they keep their order.
    progress: Mutex<Option<(mpsc::Sender<String>, JoinHandle<()>)>>,
}

impl Client {
    pub(super) fn new(context: &RequestContext<RoleServer>) -> Arc<Self> {
        let progress = context.meta.get_progress_token().map(|token| {
            let (peer, (notes, mut queue)) = (context.peer.clone(), mpsc::channel::<String>(256));
            let sending = async move {
                for count in 1.. {
                    let note = json!({"progressToken": token, "progress": count, "message": queue.recv().await?});
                    peer.notify_progress(serde_json::from_value(note).ok()?).await.ok()?;
                }
                Some(())
            };
            (notes, tokio::spawn(async move { sending.await.unwrap_or_default() }))
        });
        // The stateless revision has no requests from the server.
        let has_session =
            context.protocol_version().is_none_or(|version| version <= ProtocolVersion::LATEST_WITH_INITIALIZE);
        let can_be_asked =
            has_session && context.client_capabilities().is_some_and(|client| client.elicitation.is_some());
        Arc::new(Self { peer: context.peer.clone(), can_be_asked, progress: Mutex::new(progress) })
    }

    /// Lets the last notifications go out ahead of the result.
    pub(super) async fn flush(&self) {
        let sending = self.progress.lock().take().map(|(_, sending)| sending);
        if let Some(sending) = sending {
            drop(sending.await);
        }
    }

    pub(super) fn note(&self, text: String) {
        if let Some((notes, _)) = &*self.progress.lock() {
            // A client that does not keep up misses notes, and nothing else.
            drop(notes.try_send(text));
        }
    }
}

#[async_trait]
impl Watcher for Client {
    fn update(&self, update: Update) {
        match update {
            Update::Progress(Progress::Note { text }) => self.note(text),
            Update::Progress(Progress::ToolCall { tool, .. }) => self.note(format!("Calling {tool}")),
            _ => {}
        }
    }

    async fn ask(&self, question: Question) -> Outcome {
        // A form is a flat object, so any other answer is asked for as its one field.
        let field =
            |schema: &Value| json!({"type": "object", "properties": {"answer": schema}, "required": ["answer"]});
        let forms = question.schema.iter().flat_map(|schema| [(schema.clone(), false), (field(schema), true)]);
        let request = forms.chain([(field(&json!({"type": "string"})), true)]).find_map(|(form, wrapped)| {
            let params = serde_json::from_value(
                json!({"mode": "form", "message": question.content.to_text(), "requestedSchema": form}),
            )
            .ok()?;
            Some((rmcp::model::ElicitRequest::new(params).into(), wrapped))
        });
        let Some((request, wrapped)) = request.filter(|_| self.can_be_asked) else {
            return Unwatched.ask(question).await;
        };

        let wait = question.timeout.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
        let reply = tokio::time::timeout(wait, self.peer.send_request(request)).await;
        let reply =
            reply.map_err(|_| FailureKind::Timeout.because(format!("the question had no answer within {wait:?}")))?;
        let reply = json!(reply.map_err(|error| {
            FailureKind::Unavailable.because(format!("the client could not be asked: {error}"))
        })?);
        if reply["action"] != "accept" {
            return Err(FailureKind::Denied.because("the caller declined to answer"));
        }
        let answer = if wrapped { &reply["content"]["answer"] } else { &reply["content"] };
        Ok(answer.as_str().map_or_else(|| Content::data(answer.clone()), Content::text))
    }
}
