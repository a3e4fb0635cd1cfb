use sandgate_core::{ConversationRequest, EarlierCall, HostReply, LabelSource, Reach, Request};

use super::Served;
use crate::{bindings::conversation, guest::Guest};

impl conversation::Host for Guest {
    async fn current(&mut self) -> Served<conversation::State> {
        serve!(self, Ok(Request::Conversation(ConversationRequest::Current)), HostReply::Conversation { id, labels } => {
            let (untrusted, private) = (labels.untrusted.map(Into::into), labels.private.map(Into::into));
            conversation::State { id, untrusted, private, extra: None }
        })
    }

    async fn words(&mut self) -> Served<Vec<String>> {
        serve!(self, Ok(Request::Conversation(ConversationRequest::Words)), HostReply::Words(words) => words)
    }

    async fn calls(&mut self) -> Served<Vec<conversation::EarlierCall>> {
        serve!(self, Ok(Request::Conversation(ConversationRequest::Calls)), HostReply::Calls(calls) => {
            calls.into_iter().map(Into::into).collect()
        })
    }

    async fn find_untrusted(&mut self, texts: Vec<String>) -> Served<Vec<Option<conversation::EarlierCall>>> {
        serve!(self, Ok(Request::Conversation(ConversationRequest::FindUntrusted(texts))), HostReply::Found(calls) => {
            calls.into_iter().map(|call| call.map(Into::into)).collect()
        })
    }

    async fn current_reach(&mut self) -> Served<conversation::Reach> {
        serve!(self, Ok(Request::Conversation(ConversationRequest::CurrentReach)), HostReply::Reach(reach) => {
            let Reach { has_effect, outward, destinations } = reach;
            conversation::Reach { has_effect, outward, destinations, extra: None }
        })
    }
}

impl From<EarlierCall> for conversation::EarlierCall {
    fn from(EarlierCall { tool, arguments }: EarlierCall) -> Self {
        Self { tool: tool.to_string(), arguments, extra: None }
    }
}

impl From<LabelSource> for conversation::Source {
    fn from(LabelSource { description, call, .. }: LabelSource) -> Self {
        Self { description, call: call.map(Into::into), extra: None }
    }
}
