//! The skill template's tool, as a plugin of hyper-mcp.

use extism_pdk::{Error, FnResult, Json, plugin_fn};
use serde_json::{Value, json};

#[plugin_fn]
pub fn list_tools() -> FnResult<Json<Value>> {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let tool = json!({"name": "count_words", "description": "Counts the words in a text.", "inputSchema": schema});
    Ok(Json(json!({"tools": [tool]})))
}

#[plugin_fn]
pub fn call_tool(Json(call): Json<Value>) -> FnResult<Json<Value>> {
    let text = call["request"]["arguments"]["text"].as_str().ok_or_else(|| Error::msg("`text` is missing"))?;
    Ok(Json(json!({"content": [{"type": "text", "text": text.split_whitespace().count().to_string()}]})))
}
