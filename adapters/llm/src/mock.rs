//! CleverChatty's `mock` provider, which its users' test configs name. The replies are its own.

use sandgate_core::{Answer, Content, Object, ToolRequest, Turn};
use serde_json::json;

use crate::{exchange::Exchange, render};

/// `tool:N:text` calls the Nth tool with the text. Any other prompt is echoed, and so is a tool's result.
pub(crate) fn complete(exchange: &Exchange<'_>) -> Answer {
    let text = match exchange.prompt.turns.last() {
        Some(Turn::Tool(response)) => format!("FAKE_ANALYSED_RESPONSE:{}", render::outcome(&response.outcome).text),
        Some(Turn::User(content)) => match tool_request(exchange, &content.to_text()) {
            Some(request) => return Answer { tool_requests: vec![request], ..Answer::default() },
            None => format!("FAKE_RESPONSE:{}", content.to_text()),
        },
        _ => "FAKE_RESPONSE:".into(),
    };
    (exchange.on_text)(&text);
    Answer { text, ..Answer::default() }
}

fn tool_request(exchange: &Exchange<'_>, prompt: &str) -> Option<ToolRequest> {
    let (number, text) = prompt.strip_prefix("tool:")?.split_once(':')?;
    let tool = exchange.tools.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
    let arguments = tool.arguments_from(&Content::text(text)).unwrap_or_else(|_| json!({ "argument": text }));
    Some(ToolRequest { id: String::new(), name: tool.name.clone(), arguments, extra: Object::new() })
}
