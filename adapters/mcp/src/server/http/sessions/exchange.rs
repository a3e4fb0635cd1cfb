//! One request in a session, with what is sent to its client while it runs.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use sandgate_core::Allowance;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{ids::Ids, outbox::Outbox};

/// A client's result, or the message of its error.
pub(crate) type Reply = Result<Value, String>;

/// The requests to one session's client that wait for its reply, by id.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<String, oneshot::Sender<Reply>>>);

impl Questions {
    pub(super) fn settle(&self, id: &str, reply: Reply) {
        if let Some(asker) = self.0.lock().remove(id) {
            drop(asker.send(reply));
        }
    }
}

pub(crate) struct Exchange {
    pub(super) outbox: Arc<Outbox>,
    pub(super) canceled: CancellationToken,
    /// It lives as long as the response to the request. The request goes on without, since its client may resume that.
    pub(super) connection: Weak<()>,
    pub(super) questions: Arc<Questions>,
    pub(super) ids: Arc<Ids>,
    pub(super) _allowance: Option<Allowance>,
}

impl Exchange {
    pub(crate) fn is_connected(&self) -> bool {
        self.connection.strong_count() > 0
    }

    pub(crate) fn notify(&self, notification: Value) {
        self.outbox.offer(framed(notification).to_string());
    }

    /// Makes a request of the client, which may reply at any replica.
    pub(crate) async fn ask(&self, request: &Value) -> Reply {
        let (id, (asker, replied)) = (self.ids.question(), oneshot::channel());
        {
            let mut open = self.questions.0.lock();
            open.retain(|_, asker| !asker.is_closed());
            open.insert(id.clone(), asker);
        }
        let mut message = framed(json!({"id": id, "method": request["method"]}));
        if let Some(params) = request.get("params") {
            message["params"] = params.clone();
        }
        self.outbox.push(message.to_string());
        let reply = self.canceled.run_until_cancelled(replied).await.and_then(Result::ok);
        reply.unwrap_or_else(|| Err("its request has ended".into()))
    }
}

pub(super) fn framed(mut message: Value) -> Value {
    message["jsonrpc"] = "2.0".into();
    message
}
