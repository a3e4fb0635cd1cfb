//! One request, and what the server asks while it runs.

use futures::{StreamExt, stream::FuturesUnordered};
use rmcp::{
    ErrorData,
    model::{CallToolRequest, ClientRequest, GetExtensions, RequestId},
    service::PeerRequestOptions,
};
use sandgate_core::{FailureKind, Object, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Connection;
use crate::client::{
    flights::{Flight, Inquiry},
    input::Asker,
};

/// How many requests a server may make during one call.
const MAX_INQUIRIES: usize = 32;

impl Connection {
    /// A request that belongs to no call.
    pub(crate) async fn plain_request(&self, method: &str, params: Value) -> Result<Value> {
        self.request(method, params, Object::new(), None).await
    }

    /// With an asker, the request is a call: it hears of progress, and the server may ask things of it.
    pub(crate) async fn request(
        &self,
        method: &str,
        mut params: Value,
        meta: Object,
        asker: Option<&Asker<'_>>,
    ) -> Result<Value> {
        let invalid = |error| FailureKind::Invalid.because(format!("that is no valid {method} request: {error}"));
        // Servers refuse a null where a parameter may only be left out.
        params.as_object_mut().into_iter().for_each(|params| params.retain(|_, value| !value.is_null()));
        let mut request = typed(method, params).map_err(invalid)?;
        let (inquiries, mut inbox) = mpsc::channel(MAX_INQUIRIES);
        if let Some(Asker { with, client, .. }) = asker {
            let wants_logs =
                client.is_some_and(|client| client["stateless"] != true || client.get("logLevel").is_some());
            request.extensions_mut().insert(Flight {
                watcher: with.watcher.clone(),
                owner: Flight::owner_of(with.caller),
                wants_logs,
                inquiries,
            });
        }
        let mut options = PeerRequestOptions::no_options();
        options.meta = Some(serde_json::from_value(meta.into()).map_err(invalid)?);
        let handle = match self.peer.send_cancellable_request(request, options).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.failure(error).await),
        };
        let mut pending = Pending { connection: self, id: handle.id.clone(), is_answered: false };
        let (mut response, mut answering, mut asked) =
            (std::pin::pin!(handle.await_response()), FuturesUnordered::new(), 0);
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                Some(answered) = answering.next() => answered?,
                Some(inquiry) = inbox.recv() => {
                    asked += 1;
                    if asked > MAX_INQUIRIES {
                        let reason = format!("it made over {MAX_INQUIRIES} requests during one call");
                        return Err(FailureKind::OverLimit.because(reason));
                    }
                    answering.extend(asker.map(|asker| answer(asker, inquiry)));
                }
            }
        };
        pending.is_answered = true;
        match response {
            Ok(result) => {
                let mut result = crate::content::exactly(&result);
                if result["isError"] == true {
                    self.redactor.json(&mut result);
                }
                Ok(result)
            }
            Err(error) => Err(self.failure(error).await),
        }
    }
}

/// `rmcp` reads a request by trying each kind in turn, so the commonest is named outright.
fn typed(method: &str, params: Value) -> serde_json::Result<ClientRequest> {
    if method == "tools/call" {
        return serde_json::from_value(params).map(|params| CallToolRequest::new(params).into());
    }
    serde_json::from_value(Value::from_iter([("method", method.into()), ("params", params)]))
}

/// Answers a server's request, unless it takes that back. The call fails if it needs a person whom nobody can ask.
async fn answer(asker: &Asker<'_>, (request, mut reply): Inquiry) -> Result<()> {
    let responses = tokio::select! {
        responses = asker.gather(Object::from_iter([("request".into(), request)]), None) => responses,
        () = reply.closed() => return Ok(()),
    };
    let response = match responses {
        Ok(responses) => Ok(responses.into_values().next().unwrap_or_default()),
        Err(failure) if failure.kind == FailureKind::InputRequired => return Err(failure),
        Err(failure) => Err(ErrorData::invalid_request(failure.message, None)),
    };
    drop(reply.send(response));
    Ok(())
}

/// A request in flight. If it is dropped unanswered, the server is told to stop.
struct Pending<'a> {
    connection: &'a Connection,
    id: RequestId,
    is_answered: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            self.connection.flights.abandon(&self.id);
        }
        self.connection.flights.land(&self.id);
        let (false, Ok(runtime)) = (self.is_answered, tokio::runtime::Handle::try_current()) else { return };
        let Ok(cancellation) =
            serde_json::from_value(json!({"requestId": self.id, "reason": "the caller stopped waiting"}))
        else {
            return;
        };
        let peer = self.connection.peer.clone();
        // It fails only on a closed connection, where nothing is left to cancel.
        runtime.spawn(async move { peer.notify_cancelled(cancellation).await.ok() });
    }
}
