//! A session's POSTs and GETs.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{FutureExt, Stream, StreamExt, future::BoxFuture, stream};
use rmcp::{
    ErrorData, Service,
    model::{
        ClientJsonRpcMessage, ClientNotification, ClientRequest, GetMeta, JsonRpcMessage, JsonRpcRequest, RequestId,
        ServerJsonRpcMessage,
    },
    service::RequestContext,
};
use sandgate_core::{Allowance, Caller, Result};
use sandgate_net::{Event, serve_events};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tracing::{Instrument, Span};

use super::{
    Exchange, HttpSession, Sessions,
    exchange::{Reply, framed},
    ids::EventId,
    outbox::Messages,
};
use crate::server::http::{direct::bug, headers::JSON};

/// A reply that comes so soon, with nothing before it, is plain JSON. Any other comes on a stream that can be resumed.
const QUICK: Duration = Duration::from_millis(50);

/// How long a client should wait before it resumes one.
const RETRY: Duration = Duration::from_secs(3);

impl Sessions {
    /// Answers a POST.
    pub(crate) async fn receive(
        self: &Arc<Self>,
        session: Arc<HttpSession>,
        caller: Caller,
        message: ClientJsonRpcMessage,
        allowance: Option<Allowance>,
    ) -> Result<Response> {
        let (id, reply): (_, Reply) = match message {
            JsonRpcMessage::Request(sent) => return Ok(self.serve(session, caller, sent, allowance).await),
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(notice) = sent.notification
                    && !session.cancel(&notice.params)
                {
                    Box::pin(self.cancel_elsewhere(&session, notice.params)).await?;
                }
                return Ok(StatusCode::ACCEPTED.into_response());
            }
            JsonRpcMessage::Response(sent) => (Some(sent.id), Ok(json!(sent.result))),
            JsonRpcMessage::Error(sent) => (sent.id, Err(sent.error.message.into())),
        };
        if let Some(RequestId::String(id)) = id {
            Box::pin(self.deliver(&session, &id, reply)).await?;
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }

    async fn serve(
        self: &Arc<Self>,
        session: Arc<HttpSession>,
        caller: Caller,
        JsonRpcRequest { id, request, .. }: JsonRpcRequest<ClientRequest>,
        allowance: Option<Allowance>,
    ) -> Response {
        let connection = Arc::new(());
        let exchange = Arc::new(Exchange {
            outbox: Arc::default(),
            canceled: session.ended.child_token(),
            connection: Arc::downgrade(&connection),
            questions: session.questions.clone(),
            ids: self.ids.clone(),
            _allowance: allowance,
        });
        session.begin(id.clone(), &exchange);
        let outbox = exchange.outbox.clone();
        let mut work = GoesOn(Some(self.clone().reply(session.clone(), exchange, caller, id.clone(), request).boxed()));
        tokio::select! {
            biased;
            () = work.finish() => if let Some(reply) = outbox.take_only() {
                return ([(header::CONTENT_TYPE, JSON)], reply).into_response();
            },
            () = outbox.stirred() => {}
            () = tokio::time::sleep(QUICK) => {}
        }
        let start = EventId { stream: self.ids.request_stream(&id), number: 0 };
        session.keep_stream(start.stream.clone(), outbox.clone());
        let stream = start.stream.clone();
        let end = async move {
            let _lives_as_long_as_the_stream = connection;
            session.stream_sent(stream);
            stream::empty()
        };
        let messages = outbox.read(0).chain(end.flatten_stream());
        self.events(start, messages)
    }

    /// Has `rmcp` take the request to its handler, and puts the reply in the exchange's outbox.
    async fn reply(
        self: Arc<Self>,
        session: Arc<HttpSession>,
        exchange: Arc<Exchange>,
        caller: Caller,
        id: RequestId,
        mut request: ClientRequest,
    ) {
        let mut context = RequestContext::new(id.clone(), session.peer.clone());
        (context.ct, context.meta) = (exchange.canceled.clone(), std::mem::take(request.get_meta_mut()));
        let owner = caller.id().to_owned();
        context.extensions.insert(caller);
        context.extensions.insert(exchange.clone());
        let shows_interest = matches!(
            request,
            ClientRequest::SubscribeRequest(_)
                | ClientRequest::UnsubscribeRequest(_)
                | ClientRequest::SetLevelRequest(_)
                | ClientRequest::ListPromptsRequest(_)
                | ClientRequest::ListResourcesRequest(_)
                | ClientRequest::ListResourceTemplatesRequest(_)
        );
        let handling = AssertUnwindSafe(session.handler.handle_request(request, context)).catch_unwind();
        let reply = match handling.await.unwrap_or_else(bug) {
            Ok(result) => ServerJsonRpcMessage::response(result, id.clone()),
            Err(error) => ServerJsonRpcMessage::error(error, Some(id.clone())),
        };
        if shows_interest {
            Box::pin(self.share(&session)).await;
        }
        let reply = serde_json::to_string(&reply).unwrap_or_else(|_| lost(&id));
        match self.kept.try_take(&owner, reply.len()) {
            Ok(room) => exchange.outbox.close_with(reply, Some(room)),
            Err(_) if exchange.is_connected() || exchange.outbox.is_read() => exchange.outbox.close_with(reply, None),
            Err(_) => exchange.outbox.close(),
        }
    }

    /// Answers a GET, which resumes a stream or else listens for news.
    pub(crate) fn listen(
        self: &Arc<Self>,
        session: Arc<HttpSession>,
        caller: Caller,
        last_event: Option<&str>,
    ) -> Response {
        let (stream, news) = session.news.clone();
        let number = match last_event.and_then(EventId::parse) {
            Some(last) if last.stream == stream => last.number.min(news.position()),
            Some(last) if last.is_of_news() => {
                // What another replica would have told it is not known here.
                let own = session.clone();
                tokio::spawn(async move {
                    for change in own.handler.interests.all_changed().await {
                        own.news.1.offer_news(framed(change).to_string());
                    }
                });
                news.position()
            }
            Some(last) => {
                let messages = match session.stream(&last.stream) {
                    Some(outbox) => outbox.read(last.number).boxed(),
                    None => self.relay(&session, &last),
                };
                let messages = with_reply(messages, &last);
                return serve_events(self.numbered(last, messages));
            }
            None => news.position(),
        };
        let messages = news.read(number);
        tokio::spawn(async move { session.handler.subscribe_to_all(Some(caller)).await });
        self.events(EventId { stream, number }, messages)
    }

    /// A stream whose first event has only an id, so that it can be resumed before it has had a message.
    fn events(&self, start: EventId, messages: impl Stream<Item = (u64, String)> + Send + 'static) -> Response {
        let priming = Event::new(String::new()).with("retry", RETRY.as_millis()).with("id", start.at(start.number));
        serve_events(stream::iter([priming]).chain(self.numbered(start, messages)))
    }

    fn numbered<S: Stream<Item = (u64, String)>>(
        &self,
        start: EventId,
        messages: S,
    ) -> impl Stream<Item = Event> + use<S> {
        let events = messages.map(move |(number, message)| Event::new(message).with("id", start.at(number)));
        events.take_until(self.shutdown.clone().cancelled_owned())
    }
}

/// A resumed stream that ends with a reply in any case. Without one, the official clients would resume it for ever.
fn with_reply(messages: Messages, start: &EventId) -> Messages {
    #[derive(Deserialize)]
    struct Head {
        method: Option<IgnoredAny>,
    }
    let next = async |state: Option<(Messages, Option<RequestId>, u64)>| {
        let (mut messages, request, last) = state?;
        let Some((number, message)) = messages.next().await else { return Some(((last, lost(&request?)), None)) };
        let is_reply = serde_json::from_str(&message).is_ok_and(|Head { method }| method.is_none());
        Some(((number, message), (!is_reply).then_some((messages, request, number))))
    };
    stream::unfold(Some((messages, start.request(), start.number)), next).boxed()
}

fn lost(request: &RequestId) -> String {
    let reason = "the request has no reply: it was canceled, its replica has stopped, or its reply is no longer kept; \
        it may have taken effect";
    json!(ServerJsonRpcMessage::error(ErrorData::internal_error(reason, None), Some(request.clone()))).to_string()
}

/// Work that gets a task of its own if it is dropped unfinished. In a session, to disconnect is not to cancel.
struct GoesOn(Option<BoxFuture<'static, ()>>);

impl GoesOn {
    async fn finish(&mut self) {
        if let Some(work) = &mut self.0 {
            work.await;
        }
        self.0 = None;
    }
}

impl Drop for GoesOn {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(work.instrument(Span::current()));
        }
    }
}
