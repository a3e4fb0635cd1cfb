//! A policy that does what its config says: `map`, `before` and `after`.

use sandgate_sdk::{
    Changes, Content, Entry, FailureKind, Result, Review, ToolCall, Value, Verdict, json, policy, runtime, tools,
};

fn order(hook: &str) -> Result<Value> {
    let order = runtime::config::<Value>()?[hook].take();
    assert!(order != "trap", "the policy was told to panic");
    if order == "spin" {
        loop {
            std::hint::black_box(());
        }
    }
    Ok(order)
}

fn map_tools(entries: Vec<Entry>) -> Result<Vec<Entry>> {
    order("map").map(|_| entries)
}

fn before_call(_: &Entry, _: &ToolCall) -> Result<Verdict> {
    let order = order("before")?;
    let text = |key: &str| order[key].as_str().map(String::from);
    if let Some(tool) = text("call") {
        tools::call(&ToolCall::new(tool, json!({})))?;
    }
    Ok(match text("answer") {
        _ if order == "deny" => Verdict::Deny("the policy was told to deny".into()),
        Some(answer) => Verdict::Answer(Content::text(answer)),
        None => Verdict::Proceed(Changes {
            arguments: order.get("arguments").map(Value::to_string),
            protocol: text("protocol"),
            confirm: text("confirm"),
            extra: None,
        }),
    })
}

fn after_call(_: &Entry, _: &ToolCall, _: Result<Content>) -> Result<Review> {
    let order = order("after")?;
    Ok(match order["replace"].as_str() {
        _ if order == "fail" => Review::Fail(FailureKind::Failed.because("the policy was told to fail")),
        Some(text) => Review::Replace(Content::text(text)),
        None => Review::Keep,
    })
}

policy!(map_tools, before_call, after_call);
