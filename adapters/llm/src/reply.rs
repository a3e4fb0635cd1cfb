//! A model's turn, as its stream is read.

use std::collections::HashSet;

use sandgate_core::{Answer, Cause, Failure, FailureKind, Object, Result, ToolRequest, Turn, Usage, abridge, new_id};
use sandgate_net::MAX_REPLY;
use serde_json::{Value, json};

use crate::{tools, turn::ModelTurn};

/// The keys in an answer's or a call's `extra` for what its provider gets back. They are stored.
pub(crate) const THOUGHTS: &str = "thoughts";
pub(crate) const BINDING: &str = "binding";
pub(crate) const MODEL: &str = "model";
pub(crate) const OWN_ID: &str = "id";

pub(crate) struct Reply<'a> {
    turn: &'a ModelTurn<'a>,
    text: String,
    bytes: usize,
    pub(crate) calls: Vec<Requested>,
    /// What the provider wants back of the model's reasoning.
    pub(crate) thoughts: Vec<Value>,
    /// A digest of the prompt, for a provider that takes them back only after the same one.
    pub(crate) binding: Option<String>,
    pub(crate) usage: Option<Usage>,
    /// How it ended, with the provider's word for that.
    pub(crate) end: Option<(End, String)>,
}

/// A call that the model asks for.
#[derive(Default)]
pub(crate) struct Requested {
    pub(crate) id: String,
    pub(crate) name: String,
    /// They may not be JSON.
    pub(crate) arguments: String,
    pub(crate) thoughts: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Whole,
    /// A limit stopped the model.
    Limit,
    /// The model or a filter would not answer.
    Refused,
    /// Something went wrong in the model, and its calls must not be run.
    Broken,
}

impl<'a> Reply<'a> {
    pub(crate) fn new(turn: &'a ModelTurn<'a>) -> Self {
        let (calls, thoughts) = Default::default();
        Self { turn, text: String::new(), bytes: 0, calls, thoughts, binding: None, usage: None, end: None }
    }

    /// Adds a piece of the answer, and passes it on.
    pub(crate) fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.count(text);
            self.text.push_str(text);
            (self.turn.on_text)(text);
        }
    }

    /// Notes a piece of anything else that the model has written.
    pub(crate) fn count(&mut self, text: &str) {
        self.bytes += text.len();
        self.turn.meter.add_bytes(text.len());
    }

    pub(crate) fn has_spoken(&self) -> bool {
        !self.text.is_empty()
    }

    pub(crate) fn require_within_limit(&self) -> Result<()> {
        if self.bytes > MAX_REPLY {
            return Err(FailureKind::OverLimit.because("its answer is over the limit of 32 MiB"));
        }
        Ok(())
    }

    pub(crate) fn ends(&mut self, end: End, reason: &str) {
        self.end = Some((end, reason.into()));
    }

    pub(crate) fn into_answer(mut self) -> Result<Answer> {
        let (end, reason) = self.end.take().ok_or_else(cut_off)?;
        let reason = abridge(&reason, 400);
        match end {
            End::Whole | End::Limit => {}
            End::Refused => {
                return Err(FailureKind::Denied
                    .because(format!("it refused to answer ({reason})"))
                    .caused_by(Cause::PromptRefused));
            }
            End::Broken => {
                return Err(FailureKind::Failed
                    .because(format!("its answer ended in an error ({reason})"))
                    .caused_by(Cause::BrokenTurn));
            }
        }
        let mut tool_requests = self.tool_requests();
        // With the limit reached, even no arguments at all may be arguments that were cut off.
        if let Some(last) = tool_requests.last_mut().filter(|last| end == End::Limit && !last.arguments.is_string()) {
            last.arguments = last.arguments.to_string().into();
        }
        let mut extra = self.kept(&self.thoughts);
        extra.extend(
            self.binding.take().filter(|_| !self.thoughts.is_empty()).map(|digest| (BINDING.into(), digest.into())),
        );
        extra.extend(self.usage.map(|usage| ("usage".into(), json!(usage))));
        extra.extend([("stopReason".into(), reason.into()), (MODEL.into(), self.turn.model.into())]);
        Ok(Answer { text: self.text, tool_requests, extra, is_cut_off: end == End::Limit, ..Answer::default() })
    }

    /// Each call has its arguments, the tool's own names, and an id that is new to the prompt and that all providers take.
    fn tool_requests(&self) -> Vec<ToolRequest> {
        let earlier = self.turn.prompt.turns.iter().flat_map(|turn| match turn {
            Turn::Assistant(answer) => &answer.tool_requests[..],
            _ => &[],
        });
        let own_id =
            |request: &'a ToolRequest| request.extra.get(OWN_ID).and_then(Value::as_str).unwrap_or(&request.id);
        let mut ids: HashSet<&str> = earlier.map(own_id).collect();
        let mut requests = Vec::new();
        for Requested { id, name, arguments, thoughts } in &self.calls {
            let arguments = match arguments.trim() {
                "" | "null" => json!({}),
                text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            };
            let mut request = ToolRequest { id: id.clone(), name: name.clone(), arguments, extra: self.kept(thoughts) };
            let is_new = !id.is_empty() && ids.insert(id);
            if !is_new || !tools::is_portable_id(id) {
                request.id = format!("call_{}", &new_id().replace('-', "")[..24]);
                // Its reasoning may name the call by the provider's id.
                request.extra.extend(is_new.then(|| (OWN_ID.into(), id.as_str().into())));
            }
            tools::restore(&mut request, self.turn.tools);
            requests.push(request);
        }
        requests
    }

    fn kept(&self, thoughts: &[Value]) -> Object {
        let api = self.turn.provider.api.stored_name();
        (!thoughts.is_empty()).then(|| (THOUGHTS.into(), json!({ api: thoughts }))).into_iter().collect()
    }
}

fn cut_off() -> Failure {
    FailureKind::Unavailable.because("its stream ended before the answer did").caused_by(Cause::CutOff)
}
