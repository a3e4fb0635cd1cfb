//! The small parsers: placeholders, origins, agent ids, error bodies, and the depth of stored JSON.
#![no_main]

use sandgate_core::{AgentId, Caller, Template, abridge};
use sandgate_net::{OriginPattern, Redactor, refusal_of};

#[path = "../../adapters/store/src/json.rs"]
mod json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let template = Template::new(text);
    assert_eq!(template.fill(&Caller::anonymous()).is_err(), template.secrets().next().is_some());
    drop((template.bare(), text.parse::<OriginPattern>(), text.parse::<AgentId>()));
    assert!(!abridge(text, 20).contains(char::is_control));

    let (first, rest) = text.split_once('\n').unwrap_or_default();
    let mut redactor = Redactor::default();
    redactor.add(first);
    let headers = first.parse().into_iter().map(|value| (reqwest::header::RETRY_AFTER, value)).collect();
    let url = url::Url::parse("http://127.0.0.1").unwrap();
    redactor.failure(refusal_of(&url, reqwest::StatusCode::TOO_MANY_REQUESTS, &headers, rest.as_bytes()));

    if let Ok(value) = serde_json::from_str::<serde_json::Value>(text)
        && let Ok(stored) = json::encode(&[&value])
    {
        assert_eq!(json::decode(&stored), Ok([value]));
    }
});
