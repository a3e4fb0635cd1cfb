use std::time::Duration;

use sandgate_core::{Content, HostReply, Origin, Question, Request, Result};

use super::Served;
use crate::{
    bindings::{task, types},
    convert::{Lift, json, weight},
    guest::Guest,
};

impl task::Host for Guest {
    async fn current_caller(&mut self) -> wasmtime::Result<task::Caller> {
        serve_or_trap!(self, Request::Caller, HostReply::Caller { id, scope, roles, agent_id } => {
            task::Caller { id, scope, roles, agent_id, extra: None }
        })
    }

    async fn current_origin(&mut self) -> wasmtime::Result<Option<task::Origin>> {
        serve_or_trap!(self, Request::Origin, HostReply::Origin(origin) => origin.map(Into::into))
    }

    async fn progress(&mut self, text: String) -> wasmtime::Result<()> {
        // An update takes far more on the wire than its text.
        self.count_output(text.len() + 256)?;
        serve_or_trap!(self, Request::Progress(text), HostReply::Done => ())
    }

    async fn emit(&mut self, part: types::Part) -> Served<()> {
        let part = self.count_output(weight(std::slice::from_ref(&part))).and_then(|()| part.lift());
        serve!(self, part.map(Request::Emit), HostReply::Done => ())
    }

    async fn ask(&mut self, question: task::Question) -> Served<types::Content> {
        let bytes = weight(&question.parts) + question.schema.as_ref().map_or(0, String::len);
        let question = self.count_output(bytes).and_then(|()| question.lift());
        serve!(self, question.map(Request::Ask), HostReply::Content(answer) => answer.into())
    }

    async fn sleep(&mut self, millis: u64) -> Served<()> {
        serve!(self, Ok(Request::Sleep { millis }), HostReply::Done => ())
    }
}

impl Lift for task::Question {
    type Core = Question;

    fn lift(self) -> Result<Question> {
        Ok(Question {
            from: String::new(),
            content: self.parts.lift()?.into(),
            schema: self.schema.map(|schema| json("`schema`", &schema)).transpose()?,
            timeout: self.timeout_millis.map(Duration::from_millis),
            relayed: None,
        })
    }
}

impl From<Origin> for task::Origin {
    fn from(Origin { task_id, context_id, message_id, content }: Origin) -> Self {
        Self { task_id, context_id, message_id, content: Content::clone(&content).into(), extra: None }
    }
}
