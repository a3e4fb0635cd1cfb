//! The calls in flight on one connection, and which of them a server's message is about.
//!
//! This sits between the transport and `rmcp`, which handles each message in a task of its own and so in no order.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient,
    model::{ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::Transport,
};
use sandgate_core::{Caller, Update, Watcher};
use sandgate_net::Redactor;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::listener::Notices;
use crate::content::take;

/// The key in a log message's parameters which says that a call's client has had it.
pub(crate) const RELAYED: &str = "sandgate.relayed";

/// A server's request, and where its answer goes.
pub(super) type Inquiry = (Value, oneshot::Sender<Result<Value, ErrorData>>);

/// A call, as it rides in its request's extensions.
#[derive(Clone)]
pub(super) struct Flight {
    pub(super) watcher: Arc<dyn Watcher>,
    /// None for an anonymous caller, who may be anyone.
    pub(super) owner: Option<String>,
    pub(super) wants_logs: bool,
    /// None for a call during which the server can make no requests.
    pub(super) inquiries: Option<mpsc::Sender<Inquiry>>,
}

impl Flight {
    pub(super) fn owner_of(caller: &Caller) -> Option<String> {
        (caller.name.is_some() || caller.on_loopback).then(|| caller.id().into())
    }
}

/// For how long a server is taken to go on with a call that was given up.
const AFTERMATH: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub(super) struct Flights {
    /// Each with its request's id and progress token, the oldest first.
    open: Arc<Mutex<Vec<(RequestId, Value, Flight)>>>,
    /// When each owner last gave a call up.
    abandoned: Arc<Mutex<HashMap<Option<String>, Instant>>>,
}

impl Flights {
    pub(super) fn any_open(&self) -> bool {
        !self.open.lock().is_empty()
    }

    pub(super) fn land(&self, id: &RequestId) {
        self.open.lock().retain(|(own, ..)| own != id);
    }

    pub(super) fn abandon(&self, id: &RequestId) {
        let Some(flight) = self.concerned(Some(id)) else { return };
        let mut abandoned = self.abandoned.lock();
        abandoned.retain(|_, at| at.elapsed() < AFTERMATH);
        abandoned.insert(flight.owner, Instant::now());
    }

    /// The call on whose stream a message came. Where the transport cannot tell, that is taken to be the latest call,
    /// but only while all are one caller's, those lately given up too.
    pub(super) fn concerned(&self, stream: Option<&RequestId>) -> Option<Flight> {
        let flights = self.open.lock();
        let (.., latest) = flights.last()?;
        if let Some(stream) = stream {
            return flights.iter().find(|(id, ..)| id == stream).map(|(.., flight)| flight.clone());
        }
        let is_one_callers = latest.owner.is_some() && flights.iter().all(|(.., flight)| flight.owner == latest.owner);
        let lingers =
            self.abandoned.lock().iter().any(|(owner, at)| *owner != latest.owner && at.elapsed() < AFTERMATH);
        ((flights.len() == 1 || is_one_callers) && !lingers).then(|| latest.clone())
    }
}

/// What a gateway's progress, or its task, says of a hold.
pub(super) fn hold_in(news: &Value) -> Update {
    if news["_meta"][crate::WAITING] == true { Update::Held } else { Update::Released }
}

/// A transport, listened in on.
pub(super) struct Tapped<T> {
    pub(super) transport: T,
    pub(super) tap: Tap,
}

/// Takes a server's notifications to whom they concern.
#[derive(Clone)]
pub(super) struct Tap {
    pub(super) flights: Flights,
    pub(super) notices: Notices,
    pub(super) redactor: Redactor,
}

impl Tap {
    /// `own` is the call on whose stream it came, where that is known.
    pub(super) fn hear(&self, mut notification: Value, own: Option<&Flight>) {
        let method = notification["method"].as_str().unwrap_or_default().to_owned();
        self.redactor.result(&mut notification);
        match method.trim_start_matches("notifications/") {
            "tools/list_changed" => self.notices.tools_changed(),
            "subscriptions/acknowledged" => return,
            "progress" => {
                let (params, flights) = (&notification["params"], self.flights.open.lock());
                let by_token = || flights.iter().find(|(_, token, _)| *token == params["progressToken"]);
                if let Some(flight) = own.or_else(|| by_token().map(|(.., flight)| flight)) {
                    let number = |key| params[key].as_f64();
                    let total = number("total").map(|total| format!(" of {total}")).unwrap_or_default();
                    let count = || format!("{}{total}", number("progress").unwrap_or_default());
                    let note = Some(params["message"].as_str().map_or_else(count, Into::into));
                    let hold = hold_in(params);
                    flight.watcher.update(Update::Relayed { notification, note });
                    return flight.watcher.update(hold);
                }
            }
            "message" => {
                self.redactor.json(&mut notification);
                let flight = own.cloned().or_else(|| self.flights.concerned(None));
                if let Some(flight) = flight.filter(|flight| flight.wants_logs) {
                    flight.watcher.update(Update::Relayed { notification: notification.clone(), note: None });
                    if let Value::Object(params) = &mut notification["params"] {
                        params.insert(RELAYED.into(), true.into());
                    }
                }
            }
            _ => {}
        }
        self.notices.notification(method, take(&mut notification, "params"));
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tapped<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(flight) = sent
                .request
                .extensions()
                .get::<Flight>()
                .filter(|flight| flight.inquiries.as_ref().is_some_and(|inbox| !inbox.is_closed()))
        {
            let token = json!(sent.request.get_meta().get_progress_token());
            self.tap.flights.open.lock().push((sent.id.clone(), token, flight.clone()));
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await?;
        match &message {
            JsonRpcMessage::Notification(said) => self.tap.hear(json!(said.notification), None),
            JsonRpcMessage::Response(response) => self.tap.flights.land(&response.id),
            _ => {}
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
