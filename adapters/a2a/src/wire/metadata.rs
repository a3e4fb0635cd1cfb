//! What the gateway puts in A2A's `metadata`, and reads from it.

use sandgate_core::{Consent, Control, Held, Hold, INTERNAL_PREFIX, Object, Usage};
use serde_json::{Value, json};

/// The key in a message's metadata that counts the gateways it has passed.
pub(crate) const HOPS: &str = "sandgate.hops";

/// Metadata without adapters' notes, which are neither taken from a peer nor sent to one.
pub(crate) fn public(mut metadata: Object) -> Object {
    metadata.retain(|key, _| !key.starts_with(INTERNAL_PREFIX) || key == HOPS);
    metadata
}

/// A task's: what it waits for, what people have done to it, and its models' tokens. Each key is there only if it applies.
pub(crate) fn of_task(control: &Control) -> Object {
    let mut metadata = Object::new();
    if let Some(hold) = control.hold() {
        metadata.insert("waiting".into(), hold_json(hold));
    }
    if let Some(Consent { account, url, .. }) = control.consent() {
        metadata.insert("waiting".into(), json!({"kind": "consent", "id": account, "account": account, "url": url}));
    }
    if !control.rulings.is_empty() {
        metadata.insert("decisions".into(), json!(control.rulings));
    }
    if !control.answered_by.is_empty() {
        metadata.insert("answeredBy".into(), json!(control.answered_by));
    }
    if let Some(name) = &control.canceled_by {
        metadata.insert("canceledBy".into(), json!(name));
    }
    if control.usage != Usage::default() {
        metadata.insert("usage".into(), json!(control.usage));
    }
    metadata
}

/// A held call, as a task's `waiting`. It has the arguments that were sent, unless the task is for an approver.
pub fn hold_json(Hold { id, expires, call }: &Hold) -> Value {
    let Held { tool, arguments, sent, protocol, summary, caller } = call;
    let arguments = sent.as_ref().unwrap_or(arguments);
    let mut waiting = json!({
        "tool": tool, "arguments": arguments, "summary": summary, "kind": "approval", "id": id, "expires": expires,
        "caller": caller,
    });
    if let Some(protocol) = protocol {
        waiting["protocol"] = json!(protocol);
    }
    waiting
}
