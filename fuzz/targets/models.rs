//! A provider's stream, one frame to a line, and the schemas that are rewritten for it.
#![no_main]

#[path = "../../adapters/llm/src/openai_frames.rs"]
mod openai_frames;
#[path = "../../adapters/llm/src/tools.rs"]
mod tools;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines: Vec<serde_json::Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mut frames = openai_frames::Frames::default();
    lines.iter().for_each(|frame| frames.read(frame));
    let tool = |schema: &serde_json::Value| {
        sandgate_core::Tool::new(schema["title"].as_str().unwrap_or("f"), "", schema.clone())
    };
    let offered: Vec<_> = lines.iter().map(tool).collect();
    for shown in tools::acceptable(&offered) {
        assert!(tools::alias(&shown.name) == shown.name && shown.input_schema["properties"].is_object());
    }
    frames.tool_requests().iter_mut().for_each(|request| tools::restore(request, &offered));
});
