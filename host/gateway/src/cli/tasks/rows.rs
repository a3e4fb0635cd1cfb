//! A task in its A2A form, as the rows of a table.

use sandgate_core::abridge;
use serde_json::Value;

use crate::cli::api::text;

fn state(task: &Value) -> String {
    let held = held_call(task).is_some();
    if held {
        "held".into()
    } else {
        text(&task["status"]["state"]).trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-")
    }
}

fn said(message: &Value) -> String {
    let part = |part: &Value| {
        part["text"].as_str().map_or_else(|| part.get("data").map_or("[file]".into(), Value::to_string), Into::into)
    };
    let skill = message["metadata"]["skill"].as_str().map(String::from);
    skill.into_iter().chain(message["parts"].as_array().into_iter().flatten().map(part)).collect::<Vec<_>>().join(" ")
}

/// The call, and each line of what the policies say of it.
pub(super) fn held_call(task: &Value) -> Option<(String, Vec<String>)> {
    let waiting = task["metadata"].get("waiting").filter(|waiting| waiting["kind"] == "approval")?;
    let reasons = text(&waiting["summary"]).lines().map(Into::into).collect();
    Some((format!("{} {}", text(&waiting["tool"]), waiting["arguments"]), reasons))
}

/// One of a list.
pub(super) fn row(task: &Value) -> [String; 4] {
    let about = held_call(task)
        .map_or_else(|| said(&task["history"][0]), |(call, reasons)| format!("{call} ({})", reasons.join(" ")));
    [
        text(&task["id"]),
        state(task),
        text(&task["status"]["timestamp"]).chars().take(19).collect(),
        abridge(&about, 100),
    ]
}

/// All of one, with a label before each line.
pub(super) fn summary(task: &Value) -> Vec<[String; 2]> {
    let each = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut rows = vec![
        ("task", text(&task["id"])),
        ("context", text(&task["contextId"])),
        ("caller", text(&task["owner"])),
        ("state", state(task)),
    ];
    rows.extend(
        each(&task["history"])
            .iter()
            .map(|message| (if message["role"] == "ROLE_USER" { "message" } else { "reply" }, said(message))),
    );
    rows.extend(each(&task["metadata"]["decisions"]).iter().map(|decision| {
        let label = if decision["approved"] == true { "approved" } else { "rejected" };
        let reason = decision["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
        (label, format!("{} by {}{reason}", text(&decision["tool"]), text(&decision["by"])))
    }));
    if let Some((call, reasons)) = held_call(task) {
        rows.push(("holds", call));
        rows.extend(reasons.into_iter().map(|reason| ("why", reason)));
        rows.push(("call", text(&task["metadata"]["waiting"]["id"])));
    }
    if state(task) == "input-required" {
        rows.push(("question", text(&task["status"]["message"]["messageId"])));
    }
    rows.extend(each(&task["artifacts"]).iter().map(|artifact| ("answer", said(artifact))));
    if state(task) == "failed" {
        rows.push(("error", text(&task["status"]["message"]["parts"][0]["text"])));
    }
    rows.into_iter().map(|(label, value)| [label.into(), value]).collect()
}
