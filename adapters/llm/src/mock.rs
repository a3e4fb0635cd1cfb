//! CleverChatty's `mock` provider, which its users' test configs name. The replies are its own.

use sandgate_core::Content;
use serde_json::json;

use crate::{
    reply::{End, Reply, Requested},
    request::{Message, Request},
};

/// `tool:N:text` calls the Nth tool with the text. Any other prompt is echoed, and so is a tool's result.
pub(crate) fn complete(request: &Request<'_>, reply: &mut Reply<'_>) {
    let last = request.messages.last();
    let text = last.and_then(|message| message.bodies().last()).map_or("", |body| &body.text);
    match (last, call(request, text)) {
        (Some(Message::Results(_)), _) => reply.say(&format!("FAKE_ANALYSED_RESPONSE:{text}")),
        (_, Some(call)) => reply.calls.push(call),
        (_, None) => reply.say(&format!("FAKE_RESPONSE:{text}")),
    }
    reply.ends(End::Whole, "stop");
}

fn call(request: &Request<'_>, prompt: &str) -> Option<Requested> {
    let (number, text) = prompt.strip_prefix("tool:")?.split_once(':')?;
    let tool = request.tools.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
    let arguments = tool.arguments_from(&Content::text(text)).unwrap_or_else(|_| json!({ "argument": text }));
    Some(Requested { name: tool.name.clone(), arguments: arguments.to_string(), ..Requested::default() })
}
