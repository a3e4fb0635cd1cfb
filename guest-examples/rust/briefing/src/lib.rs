//! A translator that makes a model delegate well, and keeps a wordy agent from filling its context.

use sandgate_sdk::{Agent, Content, Part, Reply, Result, Tool, ToolCall, Value, json, serde_json, translator};

const DEFAULT_WORDS: u64 = 200;

fn tools_for(agent: &Agent) -> Result<Vec<Tool>> {
    let card: Value = serde_json::from_str(&agent.card)?;
    let properties = json!({
        "goal": {"type": "string", "description": "What you need, in one sentence."},
        "constraints": {"type": "array", "items": {"type": "string"}, "description": "What the answer must respect."},
        "max_words": {"type": "integer", "minimum": 1, "default": DEFAULT_WORDS},
    });
    let description = format!("Delegates to {}. {}", agent.name, card["description"].as_str().unwrap_or_default());
    Ok(vec![Tool::new(
        "delegate",
        description,
        json!({"type": "object", "properties": properties, "required": ["goal"]}),
    )])
}

fn message_for(_: &Agent, _: &Tool, call: &ToolCall) -> Result<Content> {
    let brief: Value = call.parse()?;
    let constraints = brief["constraints"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let lines: String = constraints.map(|constraint| format!("\n- {constraint}")).collect();
    let goal = brief["goal"].as_str().unwrap_or_default();
    Ok(Content::text(format!("{goal}{lines}\nAnswer in at most {} words.", max_words(call)?)))
}

fn result_for(call: &ToolCall, reply: Reply) -> Result<Content> {
    let (limit, mut content) = (max_words(call)?, reply.content);
    for part in &mut content.parts {
        if let Part::Text(text) = part
            && text.split_whitespace().count() > limit
        {
            *text = text.split_whitespace().take(limit).collect::<Vec<_>>().join(" ") + " […]";
        }
    }
    Ok(content)
}

translator!(tools_for, message_for, result_for);

fn max_words(call: &ToolCall) -> Result<usize> {
    Ok(call.parse::<Value>()?["max_words"].as_u64().unwrap_or(DEFAULT_WORDS) as usize)
}
