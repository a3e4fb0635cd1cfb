//! Many steps in one call, for the tests of resuming.

use sandgate_sdk::{Content, Part, Result, Value, json, runtime, serde_json, task, tool};
use wasip2::{clocks::wall_clock, random::random};

use crate::{host, wasi};

/// Runs each step, such as `{"op": "call", "name": "x"}`, and returns their results. In a step, `$N` stands for the
/// result of step N. A step that fails ends the call, unless it has `"catch": true`.
#[tool]
pub fn script(steps: Vec<Value>) -> Result<Vec<String>> {
    let mut results: Vec<String> = Vec::new();
    for step in steps {
        let filled = results.iter().enumerate().rev().fold(step.to_string(), |step, (number, result)| {
            let quoted = json!(result).to_string();
            step.replace(&format!("${number}"), &quoted[1..quoted.len() - 1])
        });
        results.push(match take(&serde_json::from_str(&filled)?) {
            Err(failure) if step["catch"] == true => {
                format!("ERROR {}: {}", host::kebab(failure.kind), failure.message)
            }
            result => result?,
        });
    }
    Ok(results)
}

fn take(step: &Value) -> Result<String> {
    let given = |key: &str| step[key].as_str().map(String::from);
    let text = |key: &str| step[key].as_str().unwrap_or_default();
    let said = |content: Content| content.to_text();
    Ok(match text("op") {
        "call" => said(host::call(text("name"), step.get("arguments").cloned(), None)?),
        "call_all" => host::call_all(step["calls"].as_array().cloned().unwrap_or_default()).join("|"),
        "ask" => said(host::ask(text("text"), step.get("schema").cloned(), step["timeout_millis"].as_u64())?),
        "kv" => host::kv(text("action"), given("key"), given("value"), given("expected"))?["value"].to_string(),
        "http" => host::http(text("url"), given("method"), None, given("body"))?["body"].to_string(),
        "a2a" => host::a2a("send", text("upstream"), given("text"), None)?["text"].to_string(),
        "complete" => host::complete(text("text"), None)?,
        "run" => said(host::run(text("text"), serde_json::from_value(step["tools"].clone())?)?),
        "emit" => task::emit(&Part::Text(text("text").into())).map(|()| String::new())?,
        "sleep" => task::sleep(step["millis"].as_u64().unwrap_or_default()).map(|()| String::new())?,
        "now" => runtime::unix_millis().to_string(),
        "random" => format!("{:?}", runtime::random_bytes(8)),
        "wasi_now" => format!("{:?}", wall_clock::now()),
        "wasi_random" => random::get_random_u64().to_string(),
        "wasi_http" => wasi::wasi_http(text("url"))?["body"].to_string(),
        "read_file" => wasi::read_file(text("path"))?,
        "write_file" => wasi::write_file(text("path"), text("text"))?.into(),
        "progress" => {
            task::progress(text("text"));
            String::new()
        }
        "log" => {
            runtime::log(runtime::Level::Info, text("text"));
            String::new()
        }
        other => Err(format!("there is no op {other:?}"))?,
    })
}
