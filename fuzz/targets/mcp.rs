//! What an MCP server sends, and what a client answers.
#![no_main]

use serde_json::Value;

#[path = "../../adapters/mcp/src/content.rs"]
mod content;
#[path = "../../adapters/mcp/src/forms.rs"]
mod forms;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mended = serde_json::from_str::<Value>(&sandgate_core::lenient::mended(text)).ok();
    if let Ok(valid) = serde_json::from_str::<Value>(text) {
        assert_eq!(mended.as_ref(), Some(&valid), "mending changed valid JSON");
    }
    let Some(json) = mended else { return };
    if let Ok(mut result) = content::write_result(content::read_result(json.clone())) {
        content::fit_to(&rmcp::model::ProtocolVersion::V_2024_11_05, &mut result);
    }
    content::write_resource(content::read_resource(json.clone()), "test://a");
    content::write_prompt(content::read_prompt(json.clone()));
    let said = sandgate_core::Content::from(content::blocks(json["content"].clone()));
    forms::fill(&json["schema"], &said);
    forms::Inquiry::of(&said, json.get("schema"), json["requests"].as_object(), "answer")
        .answer(&json.as_object().cloned().unwrap_or_default());
});
