//! What each format does to the stored JSON. No other code knows an earlier shape.
//!
//! A released rewrite is never changed, and so uses none of the core's types.

use serde_json::{Value, json};

/// A change to JSON columns, made after the format's SQL and in its transaction.
pub(crate) struct Rewrite {
    pub(crate) table: &'static str,
    pub(crate) columns: &'static [&'static str],
    /// The condition on the rows that may need it.
    pub(crate) only: &'static str,
    /// Takes one value for each column, with null for NULL.
    change: fn(&mut [Value]),
}

/// How many rows are in memory at once.
pub(crate) const PAGE: i32 = 200;

/// The rewrites that make this format.
pub(crate) fn rewrites(format: i32) -> &'static [Rewrite] {
    match format {
        3 => &[
            Rewrite { table: "tasks", columns: &["body", "plan"], only: "true", change: task_3 },
            Rewrite { table: "turns", columns: &["body"], only: "body LIKE '%sandgate.found%'", change: turn_3 },
            Rewrite {
                table: "steps",
                columns: &["body"],
                only: r#"body LIKE '%"sandgate.%' OR body LIKE '%"Err"%'"#,
                change: step_3,
            },
        ],
        4 => &[Rewrite { table: "tasks", columns: &["body", "gist"], only: "true", change: gist_4 }],
        _ => &[],
    }
}

impl Rewrite {
    /// The row's new columns. One that is damaged stays as it is, and fails only whoever reads it.
    pub(crate) fn apply(&self, columns: Vec<Option<String>>) -> Option<Vec<String>> {
        let parse = |text: Option<String>| text.map_or(Some(Value::Null), |text| serde_json::from_str(&text).ok());
        let mut values: Vec<Value> = columns.into_iter().map(parse).collect::<Option<_>>()?;
        if !values[0].is_object() {
            return None;
        }
        (self.change)(&mut values);
        Some(values.iter().map(Value::to_string).collect())
    }

    /// `body = $1, plan = $2`
    pub(crate) fn assignments(&self) -> String {
        self.columns
            .iter()
            .zip(1..)
            .map(|(column, place)| format!("{column} = ${place}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}

/// Control state leaves the metadata, and the plan says what the work is.
fn task_3(row: &mut [Value]) {
    let [task, plan] = row else { return };
    let has_ended =
        ["completed", "canceled", "failed", "rejected"].iter().any(|state| task["status"]["state"] == *state);
    if plan.is_null() && !has_ended {
        let reason = "the gateway stopped before this task ended; check what it did before you repeat it";
        let parts = json!([{"text": reason}, {"data": {"kind": "outcome-unknown"}}]);
        let message = json!({"id": task["id"], "role": "agent", "content": {"parts": parts}});
        task["status"] = json!({"state": "failed", "message": message, "at": task["status"]["at"]});
        take(&mut task["metadata"], "waiting");
    }
    if task["created"].is_null() {
        task["created"] = task["status"]["at"].clone();
    }
    task["control"] = control_3(task);
    *plan = plan_3(task, plan.take());
}

fn control_3(task: &mut Value) -> Value {
    let (mut metadata, mut holds) = (take(task, "metadata"), take(task, "holds"));
    let rulings = take(&mut metadata, "decisions").as_array().cloned().unwrap_or_default();
    let mut call = take(&mut metadata, "waiting");
    let count = holds["count"].as_u64().unwrap_or_default().max(rulings.len() as u64 + u64::from(call.is_object()));
    let wait = if call.is_object() {
        let (id, expires, rewritten) =
            (take(&mut call, "id"), take(&mut call, "expires"), take(&mut holds, "rewritten"));
        if !rewritten.is_null() {
            call["sent"] = std::mem::replace(&mut call["arguments"], rewritten);
        }
        json!({"approval": {"id": id, "expires": expires, "call": call}})
    } else if task["status"]["state"] == "input-required" {
        json!({"question": {"requests": task["status"]["message"]["content"]["metadata"]["sandgate.requests"]}})
    } else {
        Value::Null
    };
    let usage = metadata.get("usage").cloned().unwrap_or(json!({"input": 0, "output": 0}));
    json!({"wait": wait, "holds": count, "rulings": rulings, "usage": usage})
}

fn plan_3(task: &Value, mut plan: Value) -> Value {
    let (mut caller, mut direct) = (take(&mut plan, "caller"), take(&mut plan, "direct"));
    if !caller.is_object() {
        let name = if task["owner"] == "anonymous" { &Value::Null } else { &task["owner"] };
        caller = json!({"name": name, "agent_id": null, "token_roles": []});
    }
    // An admin with no name was whoever called on loopback, which is now the operator.
    let was_on_loopback = take(&mut caller, "admin") == true && caller["name"].is_null();
    if was_on_loopback && direct["by_operator"] == true {
        caller["name"] = "local".into();
    }
    caller["on_loopback"] = (caller["name"].is_null() && (was_on_loopback || direct["data_scope"] == "local")).into();

    let sender = if direct.is_object() { json!({"client": {"session": direct["session"]}}) } else { json!("person") };
    let (conversation, hops, work) = if direct.is_object() {
        let own_id = direct["data_scope"].as_str().unwrap_or_default().trim_start_matches("anonymous:");
        let conversation = match &direct["session"] {
            Value::Null => json!({ "transient": own_id }),
            session => json!({ "stored": session }),
        };
        (conversation, 0, call_3(&mut direct))
    } else {
        let metadata = &task["history"][0]["content"]["metadata"];
        let skill = metadata["skill"].as_str().filter(|name| !["", "ai_chat"].contains(name));
        let hops = metadata["sandgate.hops"].as_f64().unwrap_or_default() as u64;
        (json!({"stored": task["context_id"]}), hops, json!({"message": {"skill": skill}}))
    };
    json!({
        "caller": caller, "conversation": conversation, "sender": sender, "hops": hops, "work": work,
        "trace": plan["trace"],
    })
}

fn call_3(direct: &mut Value) -> Value {
    let mut call = take(direct, "call");
    if let Some(extra) = call.get_mut("extra")
        && let mut client @ Value::Object(_) = take(extra, "sandgate.client")
    {
        (client["responses"], client["state"]) = (take(extra, "inputResponses"), take(extra, "requestState"));
        call["client"] = client;
    }
    match &direct["holders"] {
        Value::Null => json!({"call": {"call": call, "by_operator": direct["by_operator"]}}),
        holders => json!({"consult": {"call": call, "primitive": holders[0], "upstreams": holders[1]}}),
    }
}

fn turn_3(row: &mut [Value]) {
    if let Some(content) = row[0].pointer_mut("/tool/outcome/Ok") {
        envelope_3(content);
    }
}

/// Outcomes get their envelopes and causes.
fn step_3(row: &mut [Value]) {
    let (is_approval, is_upstreams) = (row[0]["kind"] == "approval", row[0]["kind"] == "upstream");
    match row[0].pointer_mut("/outcome/Ok") {
        Some(Value::Array(history)) => history.chunks_mut(1).for_each(turn_3),
        Some(content) => envelope_3(content),
        None => {}
    }
    let Some(failure @ Value::Object(_)) = row[0].pointer_mut("/outcome/Err") else { return };
    if is_upstreams && failure["extra"]["error"]["code"].is_number() {
        failure["cause"] = "protocol-error".into();
    } else if failure["message"].as_str().is_some_and(|message| message.ends_with("(limits.calls)")) {
        failure["cause"] = "call-limit".into();
    } else if is_approval && failure["extra"]["approver"].is_string() {
        failure["cause"] = json!({"rejected": {"approver": failure["extra"]["approver"]}});
    }
}

fn envelope_3(content: &mut Value) {
    let Some(metadata) = content.get_mut("metadata") else { return };
    content["envelope"] = match (take(metadata, "sandgate.reply"), take(metadata, "sandgate.found")) {
        (reply @ Value::Array(_), _) => {
            json!({"reply": {"state": reply[0], "task_id": reply[1], "context_id": reply[2]}})
        }
        (_, found @ Value::Array(_)) => json!({ "found": found }),
        _ => return,
    };
}

fn gist_4(row: &mut [Value]) {
    let [task, gist] = row else { return };
    let content = &task["history"][0]["content"];
    let words = |part: &Value| part["text"].as_str().map(String::from).or(part.get("data").map(Value::to_string));
    let skill = content["metadata"]["skill"].as_str().map(String::from);
    let mut text = skill
        .into_iter()
        .chain(content["parts"].as_array().into_iter().flatten().filter_map(words))
        .collect::<Vec<_>>()
        .join(" ");
    text.truncate(text.floor_char_boundary(500));
    *gist = text.to_lowercase().into();
}

#[cfg(test)]
mod tests {
    use sandgate_core::{Cause, Content, Envelope, Step, Task, TaskState, Turn, decode};

    use super::*;

    fn step(kind: &str, outcome: Value) -> Step {
        let mut row = [json!({"path": "/0", "kind": kind, "name": "", "started": 1, "outcome": outcome})];
        step_3(&mut row);
        decode(&row[0]).unwrap()
    }

    #[test]
    fn what_a_step_of_format_2_said_in_keys_and_sentences_gets_its_type() {
        let reply = json!({"Ok": {"parts": [], "metadata": {"sandgate.reply": ["input-required", "t", null]}}});
        let envelope = Envelope::Reply { state: TaskState::InputRequired, task_id: Some("t".into()), context_id: None };
        assert_eq!(step("call", reply).recalled(), Some(Ok(Content::default().enveloped(envelope))));

        let found =
            json!({"tool": {"id": "1", "outcome": {"Ok": {"parts": [], "metadata": {"sandgate.found": ["a"]}}}}});
        let history: Vec<Turn> = step("store", json!({"Ok": [found]})).recalled().unwrap().unwrap();
        let expected = Ok(Content::default().enveloped(Envelope::Found(vec!["a".into()])));
        assert!(matches!(&history[..], [Turn::Tool(response)] if response.outcome == expected));

        let cause = |kind, failure| {
            step(kind, json!({ "Err": failure })).outcome.unwrap().unwrap_err().cause.map(|cause| *cause)
        };
        assert_eq!(cause("host", json!({"kind": "over-limit", "message": "… (limits.calls)"})), Some(Cause::CallLimit));
        let rejection = json!({"kind": "denied", "message": "no", "extra": {"approver": "ann"}});
        assert_eq!(cause("approval", rejection.clone()), Some(Cause::Rejected { approver: "ann".into() }));
        assert_eq!(cause("call", rejection), None);
    }

    #[test]
    fn a_second_held_call_of_format_2_is_known_to_be_the_second() {
        let at = "2026-01-01T00:00:00Z";
        let metadata = json!({
            "decisions": [{"tool": "a__b", "approved": true, "by": "ann", "reason": null, "at": at}],
            "waiting": {"tool": "a__b", "arguments": {"n": 5}, "summary": "?", "kind": "approval", "id": "h", "expires": at},
        });
        let task = json!({
            "id": "t", "context_id": "c", "agent": "a", "owner": "bob", "answer": {"parts": []}, "history": [],
            "status": {"state": "working", "message": null, "at": at}, "metadata": metadata,
        });
        let mut row = [task, json!({"caller": {"name": "bob", "admin": false}})];
        task_3(&mut row);
        let Task { control, .. } = decode(&row[0]).unwrap();
        let hold = control.hold().unwrap();
        assert_eq!((control.holds, &*hold.id, &hold.call.arguments), (2, "h", &json!({"n": 5})));
    }
}
