use std::collections::BTreeMap;

use sandgate_sdk::{
    self as sdk, Content, Part, Result, TaskState, ToolCall, Value, json, llm, runtime, serde_json, task, tool, tools,
};

/// Lists the granted tools.
#[tool]
pub fn list_tools() -> Vec<String> {
    tools::list_tools().into_iter().map(|tool| tool.name).collect()
}

/// Calls a tool.
#[tool]
pub fn call(name: &str, arguments: Option<Value>, protocol: Option<String>) -> Result<Content> {
    tools::call(&ToolCall { protocol, ..ToolCall::new(name, arguments.unwrap_or(json!({}))) })
}

/// Calls several tools at once.
#[tool]
pub fn call_all(calls: Vec<Value>) -> Vec<String> {
    let call = |call: &Value| {
        ToolCall::new(call["name"].as_str().unwrap_or_default(), call.get("arguments").cloned().unwrap_or(json!({})))
    };
    let outcomes = tools::call_all(&calls.iter().map(call).collect::<Vec<_>>());
    let text = |outcome: Result<Content>| match outcome {
        Ok(content) => content.to_text(),
        Err(failure) => format!("ERROR {}: {}", kebab(failure.kind), failure.message),
    };
    outcomes.into_iter().map(text).collect()
}

/// Uses the mcp interface.
#[tool]
pub fn mcp(op: &str, upstream: &str, name: Option<String>, arguments: Option<Value>) -> Result<Content> {
    let (name, arguments) = (name.unwrap_or_default(), arguments.unwrap_or(json!({})).to_string());
    let json = match op {
        "call-tool" => return sdk::mcp::call_tool(upstream, &name, &arguments),
        "read-resource" => return sdk::mcp::read_resource(upstream, &name),
        "list-tools" => {
            json!(sdk::mcp::list_tools(upstream)?.into_iter().map(|tool| tool.name).collect::<Vec<_>>()).to_string()
        }
        "list-resources" => format!("[{}]", sdk::mcp::list_resources(upstream)?.join(",")),
        "list-prompts" => format!("[{}]", sdk::mcp::list_prompts(upstream)?.join(",")),
        _ => sdk::mcp::get_prompt(upstream, &name, &arguments)?,
    };
    Ok(Content::data(serde_json::from_str(&json)?))
}

/// Uses the a2a interface.
#[tool]
pub fn a2a(op: &str, upstream: &str, text: Option<String>, task_id: Option<String>) -> Result<Value> {
    let message = sdk::a2a::Message { task_id: task_id.clone(), ..sdk::a2a::Message::text(text.unwrap_or_default()) };
    let reply = match op {
        "card" => return Ok(serde_json::from_str(&sdk::a2a::card(upstream)?)?),
        "send" => sdk::a2a::send(upstream, &message),
        "start" => sdk::a2a::start(upstream, &message),
        "get-task" => sdk::a2a::get_task(upstream, &task_id.unwrap_or_default()),
        _ => sdk::a2a::cancel_task(upstream, &task_id.unwrap_or_default()),
    }?;
    let state: TaskState = reply.state;
    Ok(
        json!({"state": kebab(state), "text": reply.content.to_text(), "task_id": reply.task_id, "context_id": reply.context_id}),
    )
}

/// Takes one model turn.
#[tool]
pub fn complete(text: &str, options: Option<Value>) -> Result<String> {
    let prompt = llm::Prompt { options: options.map(|options| options.to_string()), ..llm::Prompt::text(text) };
    Ok(llm::complete(&prompt, &[])?.text)
}

/// Runs the host's loop.
#[tool]
pub fn run(text: &str, tools: Vec<String>) -> Result<Content> {
    llm::run(&llm::Prompt::text(text), &tools)
}

/// Uses the kv interface.
#[tool]
pub fn kv(op: &str, key: Option<String>, value: Option<String>, expected: Option<String>) -> Result<Value> {
    let (key, value) = (key.unwrap_or_default(), value.unwrap_or_default());
    let value = match op {
        "get" => json!(sdk::kv::get(&key)?.map(String::from_utf8).transpose()?),
        "set" => json!(sdk::kv::set(&key, value.as_bytes())?),
        "swap" => json!(sdk::kv::swap(&key, expected.as_ref().map(String::as_bytes), value.as_bytes())?),
        "remove" => json!(sdk::kv::remove(&key)?),
        _ => json!(sdk::kv::keys(&key, None, 100)?),
    };
    Ok(json!({"value": value}))
}

/// Uses the http interface.
#[tool]
pub fn http(
    url: &str,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
) -> Result<Value> {
    let mut request = sdk::http::Request::new(method.as_deref().unwrap_or("GET"), url);
    request.headers.extend(headers.unwrap_or_default());
    request.body = body.unwrap_or_default().into();
    let response = sdk::http::send(&request)?;
    let headers: Value = response.headers.into_iter().collect();
    Ok(json!({"status": response.status, "headers": headers, "body": String::from_utf8_lossy(&response.body)}))
}

/// Asks the caller.
#[tool]
pub fn ask(text: &str, schema: Option<Value>, timeout_millis: Option<u64>) -> Result<Content> {
    task::ask(&task::Question {
        schema: schema.map(|schema| schema.to_string()),
        timeout_millis,
        ..task::Question::text(text)
    })
}

/// Streams the pieces.
#[tool]
pub fn stream(pieces: Vec<String>, millis: Option<u64>) -> Result<&'static str> {
    for (number, piece) in (1..).zip(pieces) {
        task::progress(&format!("piece {number}"));
        task::emit(&Part::Text(piece))?;
        task::sleep(millis.unwrap_or_default())?;
    }
    Ok("end")
}

/// Tells what the host says of this call.
#[tool]
pub fn whoami() -> Result<Value> {
    let (caller, origin) = (task::current_caller(), task::current_origin());
    Ok(json!({
        "id": caller.id,
        "scope": caller.scope,
        "roles": caller.roles,
        "agent_id": caller.agent_id,
        "task_id": origin.as_ref().map(|origin| &origin.task_id),
        "context_id": origin.as_ref().map(|origin| &origin.context_id),
        "config": runtime::config::<Value>()?,
        "unix_millis": runtime::unix_millis(),
        "random": runtime::random_bytes(16),
    }))
}

/// Has the model summarise an MCP tool's result.
#[tool]
pub fn digest(upstream: &str, tool: &str, arguments: Value) -> Result<String> {
    let result = sdk::mcp::call_tool(upstream, tool, &arguments.to_string())?;
    complete(&format!("Summarise: {}", result.to_text()), None)
}

/// `not-found`, of `FailureKind::NotFound`.
pub fn kebab(case: impl std::fmt::Debug) -> String {
    let name = format!("{case:?}");
    let letters = name.rsplit("::").next().unwrap_or_default().chars();
    letters.flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase())).skip(1).collect()
}
