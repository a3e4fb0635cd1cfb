//! One request, and what the server asks while it runs.

use futures::{StreamExt, stream::FuturesUnordered};
use rmcp::{
    ErrorData,
    model::{CallToolRequest, ClientRequest, GetExtensions, MetaObject, RequestId, RequestMetaObject, ServerResult},
    service::PeerRequestOptions,
};
use sandgate_core::{FailureKind, Object, Result, decode};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Connection;
use crate::{
    client::{
        flights::{Flight, Inquiry},
        input::Asker,
    },
    content,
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
        // Servers refuse a null where a parameter may only be left out.
        if let Value::Object(params) = &mut params {
            params.retain(|_, value| !value.is_null());
        }
        let is_first_page = params["cursor"].is_null();
        let mut result = if let (Some(direct), Some(asker), "tools/call") = (&self.direct, asker, method)
            && let Some(name) = direct.name_in(&params)
        {
            let flight = asker.flight();
            direct.call((name, params, meta), &flight, &self.tap).await.map_err(|failure| self.heed(failure))?
        } else {
            match Box::pin(self.by_service(method, params, meta, asker)).await {
                Ok(result) => result,
                Err(failure) => return Err(Box::pin(self.with_session_checked(failure)).await),
            }
        };
        *self.silent_since.lock() = None;
        // A task's result is one level down.
        match result["isError"] == true || result["result"]["isError"] == true || result["error"].is_object() {
            true => self.tap.redactor.json(&mut result),
            false => self.tap.redactor.result(&mut result),
        }
        if !self.tap.redactor.is_empty() {
            content::rewrite_blobs(&mut result, &|bytes| self.tap.redactor.file(bytes));
        }
        if let (Some(direct), "tools/list") = (&self.direct, method) {
            direct.learn(&result, is_first_page);
        }
        Ok(result)
    }

    pub(super) async fn by_service(
        &self,
        method: &str,
        params: Value,
        meta: Object,
        asker: Option<&Asker<'_>>,
    ) -> Result<Value> {
        let invalid = |error| FailureKind::Invalid.because(format!("that is no valid {method} request: {error}"));
        let (mut request, (inquiries, mut inbox)) =
            (typed(method, params).map_err(invalid)?, mpsc::channel(MAX_INQUIRIES));
        asker.map(|asker| request.extensions_mut().insert(Flight { inquiries: Some(inquiries), ..asker.flight() }));
        let mut options = PeerRequestOptions::no_options();
        options.meta = Some(RequestMetaObject(MetaObject(meta)));
        let handle = match self.peer.send_cancellable_request(request, options).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.heed(self.failure(error).await)),
        };
        let mut pending = Pending { connection: self, id: handle.id.clone(), is_answered: false };
        let (mut response, mut answering, mut asked) =
            (std::pin::pin!(handle.await_response()), FuturesUnordered::new(), 0);
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                Some(answered) = answering.next() => answered?,
                Some(mut inquiry) = inbox.recv() => {
                    self.tap.redactor.result(&mut inquiry.0);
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
        drop(pending);
        match response {
            Ok(ServerResult::CustomResult(result)) => Ok(result.0),
            Ok(result) => Ok(json!(result)),
            Err(error) => Err(self.heed(self.failure(error).await)),
        }
    }
}

impl Asker<'_> {
    fn flight(&self) -> Flight {
        Flight {
            watcher: self.with.watcher.clone(),
            owner: Flight::owner_of(self.with.caller),
            wants_logs: self.client.is_some_and(|client| !client.stateless || client.log_level.as_ref().is_some()),
            inquiries: None,
        }
    }
}

/// `rmcp` reads a request by trying each kind in turn, so the commonest is named outright.
fn typed(method: &str, params: Value) -> serde_json::Result<ClientRequest> {
    if method == "tools/call" {
        return decode(&params).map(|params| CallToolRequest::new(params).into());
    }
    decode(&Value::from_iter([("method", method.into()), ("params", params)]))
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
            self.connection.tap.flights.abandon(&self.id);
        }
        self.connection.tap.flights.land(&self.id);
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
