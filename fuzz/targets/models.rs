//! A provider's stream, one frame to a line, and the schemas that are rewritten for it.
#![no_main]

#[path = "../../adapters/llm/src/address.rs"]
mod address;
#[path = "../../adapters/llm/src/concessions.rs"]
mod concessions;
#[path = "../../adapters/llm/src/formats/mod.rs"]
mod formats;
#[path = "../../adapters/llm/src/mock.rs"]
mod mock;
#[path = "../../adapters/llm/src/provider.rs"]
mod provider;
#[path = "../../adapters/llm/src/refusal.rs"]
mod refusal;
#[path = "../../adapters/llm/src/reply.rs"]
mod reply;
#[path = "../../adapters/llm/src/request.rs"]
mod request;
#[path = "../../adapters/llm/src/schemas.rs"]
mod schemas;
#[path = "../../adapters/llm/src/tools.rs"]
mod tools;
#[path = "../../adapters/llm/src/transport.rs"]
mod transport;
#[path = "../../adapters/llm/src/turn.rs"]
mod turn;

use sandgate_core::{Prompt, TokenMeter, Tool, Turn};

use crate::{
    address::Address,
    provider::{Api, Provider},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let tool = |schema: serde_json::Value| Tool::new(schema["title"].as_str().unwrap_or("f"), "", schema.clone());
    let tools: Vec<_> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).map(tool).collect();
    let concessions = concessions::Concessions::default();
    for shown in tools::acceptable(&tools, &concessions).0 {
        assert!(
            tools::alias(&shown.name) == shown.name && schemas::plain(&shown.input_schema)["properties"].is_object()
        );
    }
    for api in [Api::Ollama, Api::OpenAi, Api::Responses, Api::Anthropic, Api::Google] {
        let (provider, prompt, meter) = (&provider(api), &Prompt::default(), &TokenMeter::default());
        let turn =
            turn::ModelTurn { provider, model: "p:m", name: "m", prompt, tools: &tools, on_text: &|_| (), meter };
        let (mut format, mut reply) = (formats::of(api), reply::Reply::new(&turn));
        text.lines().for_each(|frame| drop(format.read_frame(frame, &mut reply)));
        format.finish(&mut reply);
        let prompt =
            &Prompt { turns: reply.into_answer().into_iter().map(Turn::Assistant).collect(), ..Prompt::default() };
        format.body(&request::Request::new(&turn::ModelTurn { prompt, ..turn }, &concessions));
    }
});

fn provider(api: Api) -> Provider {
    Provider {
        api,
        address: Address::new(api, "http://model.invalid").unwrap(),
        api_key: None,
        key_source: None,
        headers: sandgate_net::Headers::new([], Default::default()).unwrap(),
        extra_body: Default::default(),
        temperature: None,
        max_tokens: None,
        reasoning_effort: None,
        context_length: None,
        timeout: Default::default(),
    }
}
