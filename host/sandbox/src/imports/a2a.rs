use sandgate_core::{A2aRequest, HostReply, Outgoing, Request, Result};

use super::Served;
use crate::{
    bindings::{a2a, types},
    convert::Lift,
    guest::Guest,
};

impl a2a::Host for Guest {
    async fn card(&mut self, upstream: String) -> Served<String> {
        serve!(self, Ok(Request::A2a { upstream, request: A2aRequest::Card }), HostReply::Json(card) => card.to_string())
    }

    async fn send(&mut self, upstream: String, message: a2a::Message) -> Served<types::Reply> {
        self.ask_agent(upstream, sending(message, true)).await
    }

    async fn start(&mut self, upstream: String, message: a2a::Message) -> Served<types::Reply> {
        self.ask_agent(upstream, sending(message, false)).await
    }

    async fn get_task(&mut self, upstream: String, id: String) -> Served<types::Reply> {
        self.ask_agent(upstream, Ok(A2aRequest::GetTask { id })).await
    }

    async fn cancel_task(&mut self, upstream: String, id: String) -> Served<types::Reply> {
        self.ask_agent(upstream, Ok(A2aRequest::CancelTask { id })).await
    }
}

impl Guest {
    async fn ask_agent(&mut self, upstream: String, request: Result<A2aRequest>) -> Served<types::Reply> {
        serve!(self, request.map(|request| Request::A2a { upstream, request }), HostReply::Agent(reply) => reply.into())
    }
}

fn sending(a2a::Message { content, task_id, context_id, .. }: a2a::Message, wait: bool) -> Result<A2aRequest> {
    Ok(A2aRequest::Send(Outgoing { task_id, context_id, wait, ..Outgoing::new(content.lift()?) }))
}
