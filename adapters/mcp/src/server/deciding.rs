//! Asking a client's user to decide their own held call, where the operator allows that.

use sandgate_core::{Following, Held, Hold, Object, Result, Task};
use serde_json::json;

use super::{Client, Visitor};
use crate::forms::Inquiry;

/// Nobody should approve what they were not shown, so a larger call is left to the console.
const MAX_ARGUMENTS: usize = 16 << 10;

/// The id of the task's hold and the form for it, if this client is to be asked.
pub(super) fn form(visitor: &Visitor, client: &Client, task: &Task) -> Option<(String, Inquiry)> {
    let Hold { id, call: Held { tool, arguments, sent, summary, .. }, .. } = task.control.hold()?;
    // Another gateway would pass the question on to a caller of its own.
    if client.is_gateway || !client.fills_forms() || !visitor.agent().may_decide(&visitor.caller, task) {
        return None;
    }
    let arguments = Some(sent.as_ref().unwrap_or(arguments).to_string()).filter(|json| json.len() <= MAX_ARGUMENTS)?;
    let field = json!({"type": "boolean", "title": "Allow this call", "default": false});
    let params = json!({
        "mode": "form",
        "message": format!("Allow this call?\n{summary}\n{tool} {arguments}"),
        "requestedSchema": {"type": "object", "properties": {"approve": field}, "required": ["approve"]},
    });
    Some((id.clone(), Inquiry::of_one(id, params)))
}

/// Makes the decision that is among these responses, if one is. A form that was only closed leaves the call held.
pub(super) async fn decide(
    visitor: &Visitor,
    client: &Client,
    task: &Task,
    responses: &Object,
) -> Result<Option<Following>> {
    let Some((hold, response)) = form(visitor, client, task).and_then(|(hold, _)| responses.get_key_value(&hold))
    else {
        return Ok(None);
    };
    let approved = match response["action"].as_str() {
        Some("accept") => response["content"]["approve"] == true,
        Some("decline") => false,
        _ => return Ok(None),
    };
    visitor.agent().decide(&visitor.caller, &task.id, hold, approved).await.map(Some)
}
