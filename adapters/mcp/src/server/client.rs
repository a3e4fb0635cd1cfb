//! The MCP client that waits for a call: progress and logs go to it as notifications, and questions as requests.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleServer,
    model::{ClientCapabilities, CustomRequest, ProtocolVersion, RequestMetaObject, ServerRequest, TASKS_EXTENSION_ID},
    service::RequestContext,
};
use sandgate_core::{
    Asked, CallingClient, Cause, Content, FailureKind, Object, Outcome, Progress, Question, Result, Update, Watcher,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::http::Exchange;
use crate::forms::Inquiry;

/// An open request cannot wait as long as a task can.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A client that falls further behind misses notifications, and nothing else.
const MAX_UNSENT: usize = 1024;

const LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// The way to a client for what comes before a result.
enum Channel {
    /// It gets nothing but the result.
    None,
    /// Through `rmcp`'s service, with the queue of notifications while the request runs.
    Service(Peer<RoleServer>, Mutex<Option<mpsc::Sender<Value>>>),
    /// In a session over Streamable HTTP.
    Exchange(Arc<Exchange>),
}

pub(super) struct Client {
    channel: Channel,
    /// The request is over, for whatever reason.
    pub(super) canceled: CancellationToken,
    /// The client has said that it no longer wants the work done.
    pub(super) withdrawn: CancellationToken,
    /// The request's own `_meta`.
    pub(super) meta: Option<Object>,
    pub(super) version: Option<ProtocolVersion>,
    /// Whether it says that it is a Sandgate.
    pub(super) is_gateway: bool,
    capabilities: Value,
    log_level: Option<Value>,
    progress_token: Option<Value>,
    /// The last progress that was sent. It must rise.
    progress: Mutex<Option<f64>>,
}

impl Client {
    /// `log_level` is the one that the session has set.
    pub(super) fn new(context: &RequestContext<RoleServer>, log_level: Option<Value>) -> Arc<Self> {
        let channel = match context.extensions.get::<Arc<Exchange>>() {
            Some(exchange) => Channel::Exchange(exchange.clone()),
            None => Channel::Service(context.peer.clone(), Mutex::default()),
        };
        let client = Self::of(context.meta.clone(), context.protocol_version(), context.client_capabilities());
        let log_level = client.log_level.or(log_level);
        Arc::new(Self {
            channel,
            canceled: context.ct.clone(),
            is_gateway: context.client_info().is_some_and(|client| client.name == crate::NAME),
            log_level,
            ..client
        })
    }

    /// The client of a stateless request, if that has all that it must and asks for no notifications.
    pub(super) fn without_stream(meta: RequestMetaObject, version: ProtocolVersion) -> Option<Self> {
        let (version, capabilities) =
            (meta.protocol_version().filter(|own| *own == version)?, meta.client_capabilities()?);
        Some(Self::of(meta, Some(version), Some(capabilities)))
            .filter(|client| client.progress_token.is_none() && client.log_level.is_none())
    }

    fn of(meta: RequestMetaObject, version: Option<ProtocolVersion>, capabilities: Option<ClientCapabilities>) -> Self {
        let (log_level, mut meta) = (meta.log_level().map(|level| json!(level)), meta.0.0);
        let is_gateway =
            meta.get("io.modelcontextprotocol/clientInfo").is_some_and(|client| client["name"] == crate::NAME);
        let progress_token = meta.shift_remove("progressToken");
        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
        Self {
            channel: Channel::None,
            canceled: CancellationToken::new(),
            withdrawn: CancellationToken::new(),
            meta: Some(meta).filter(|meta| !meta.is_empty()),
            version,
            is_gateway,
            capabilities: json!(capabilities),
            log_level,
            progress_token,
            progress: Mutex::default(),
        }
    }

    /// Does the work, and sends its notifications in order and ahead of its result. They reach the request's own
    /// stream only from the request's own task.
    pub(super) async fn attend<T>(&self, work: impl Future<Output = T>) -> T {
        let Channel::Service(peer, unsent) = &self.channel else { return work.await };
        let (sender, mut queue) = mpsc::channel(MAX_UNSENT);
        *unsent.lock() = Some(sender);
        let working = async {
            let done = work.await;
            *unsent.lock() = None;
            done
        };
        let sending = async {
            while let Some(notification) = queue.recv().await {
                peer.send_notification(sandgate_core::decode(&notification).ok()?).await.ok()?;
            }
            Some(())
        };
        tokio::join!(working, sending).0
    }

    /// The stateless revision has no requests from the server.
    pub(super) fn is_stateless(&self) -> bool {
        self.version.as_ref().is_some_and(|version| *version > ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    pub(super) fn is_connected(&self) -> bool {
        if let Channel::Exchange(exchange) = &self.channel {
            exchange.is_connected()
        } else {
            !self.canceled.is_cancelled()
        }
    }

    /// Whether it is another gateway, which waits for as long as a hold lasts.
    pub(super) fn is_patient(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta.contains_key(crate::WAITING))
    }

    pub(super) fn opens_urls(&self) -> bool {
        self.capabilities["elicitation"]["url"].is_object()
    }

    /// One that names no mode has forms.
    pub(super) fn fills_forms(&self) -> bool {
        let modes = &self.capabilities["elicitation"];
        modes.is_object() && (modes["form"].is_object() || !self.opens_urls())
    }

    pub(super) fn takes_tasks(&self) -> bool {
        self.capabilities["extensions"][TASKS_EXTENSION_ID].is_object()
    }

    /// Whether it can be asked, but only by a result.
    pub(super) fn defers(&self) -> bool {
        self.is_stateless()
            && ["elicitation", "sampling", "roots"].iter().any(|name| self.capabilities[name].is_object())
    }

    pub(super) fn can_answer(&self, inquiry: &Inquiry) -> bool {
        inquiry.capabilities().all(|name| self.capabilities[name].is_object())
    }

    /// What the client's side needs to know, to let an MCP upstream speak to it.
    pub(super) fn description(&self, responses: Option<Object>, state: Option<String>) -> CallingClient {
        let (capabilities, log_level) = (self.capabilities.clone(), self.log_level.clone());
        CallingClient { capabilities, stateless: self.is_stateless(), log_level, responses, state }
    }

    /// Another gateway stops its clock until the next note.
    pub(super) fn note_hold(&self, text: String) {
        self.report(json!({"message": text, "_meta": {crate::WAITING: true}}));
    }

    pub(super) fn note(&self, text: String) {
        self.report(json!({ "message": text }));
    }

    /// An upstream's numbers are kept, unless they would not rise.
    fn report(&self, mut params: Value) {
        let Some(token) = &self.progress_token else { return };
        let mut last = self.progress.lock();
        if params["progress"].as_f64() <= *last {
            let meta = params.get_mut("_meta").map(Value::take);
            params = json!({"progress": last.unwrap_or_default() + 1.0, "message": params["message"]});
            meta.into_iter().for_each(|meta| params["_meta"] = meta);
        }
        (*last, params["progressToken"]) = (params["progress"].as_f64(), token.clone());
        self.notify(json!({"method": "notifications/progress", "params": params}));
    }

    fn notify(&self, notification: Value) {
        match &self.channel {
            Channel::None => {}
            Channel::Service(_, unsent) => drop(unsent.lock().as_ref().map(|unsent| unsent.try_send(notification))),
            Channel::Exchange(exchange) => exchange.notify(notification),
        }
    }

    async fn ask(&self, request: &Value) -> Result<Value> {
        let response = match &self.channel {
            Channel::None => return Err(FailureKind::Unavailable.because("the client has no session")),
            Channel::Service(peer, _) => {
                let request =
                    CustomRequest::new(request["method"].as_str().unwrap_or_default(), request.get("params").cloned());
                let response = peer.send_request(ServerRequest::CustomRequest(request)).await;
                response.map(|response| json!(response)).map_err(|error| error.to_string())
            }
            Channel::Exchange(exchange) => exchange.ask(request).await,
        };
        response.map_err(|reason| FailureKind::Unavailable.because(format!("the client could not be asked: {reason}")))
    }

    /// The answer of a client that has a session.
    pub(super) async fn inquire(&self, inquiry: &Inquiry, timeout: Option<Duration>) -> Outcome {
        let responses = self.responses_to(inquiry, timeout).await?;
        inquiry.answer(&responses).ok_or_else(|| FailureKind::Invalid.because("the client's answer is not valid MCP"))
    }

    /// Sends the requests to such a client.
    pub(super) async fn responses_to(&self, inquiry: &Inquiry, timeout: Option<Duration>) -> Result<Object> {
        let asking = async {
            let mut responses = Object::new();
            for (name, request) in &inquiry.requests {
                responses.insert(name.clone(), self.ask(request).await?);
            }
            Ok(responses)
        };
        let wait = timeout.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
        let late = |_| FailureKind::Timeout.because(format!("the question had no answer within {wait:?}"));
        tokio::time::timeout(wait, asking).await.map_err(late)?
    }
}

/// Whether a log message is as grave as the level that was set.
pub(super) fn is_logged(params: &Value, least: Option<&Value>) -> bool {
    let rank = |level: &Value| LEVELS.iter().position(|name| level == name);
    rank(&params["level"]) >= least.and_then(rank)
}

#[async_trait]
impl Watcher for Client {
    fn update(&self, update: Update) {
        match update {
            Update::Progress(Progress::Note { text }) => self.note(text),
            Update::Progress(Progress::ToolCall { tool, .. }) => self.note(format!("Calling {tool}")),
            Update::Relayed { mut notification, note: Some(_) } => self.report(notification["params"].take()),
            Update::Relayed { notification, .. } if is_logged(&notification["params"], self.log_level.as_ref()) => {
                self.notify(notification)
            }
            _ => {}
        }
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        let Asked::Question(question) = &asked else { return Err(asked.unanswerable()) };
        let relayed = question.relayed.as_ref();
        if let Some(round) = relayed.and_then(|relayed| relayed.round.clone())
            && self.is_stateless()
        {
            return Err(FailureKind::InputRequired.because(question.content.to_text()).caused_by(Cause::Round(round)));
        }
        let requests = relayed.map(|relayed| &relayed.requests);
        let inquiry = Inquiry::of(&question.content, question.schema.as_ref(), requests, "answer");
        if self.is_stateless() || !self.can_answer(&inquiry) {
            return Err(asked.unanswerable());
        }
        let is_refusal = |answer: &Content| answer.metadata.contains_key(Question::DECLINE);
        let answer = Some(self.inquire(&inquiry, question.timeout).await?).filter(|answer| !is_refusal(answer));
        answer.ok_or_else(|| FailureKind::Denied.because("the caller declined to answer"))
    }
}
