//! What an A2A peer or agent sends.
#![no_main]

#[path = "../../adapters/a2a/src/wire/metadata.rs"]
mod metadata;
#[path = "../../adapters/a2a/src/wire/read.rs"]
mod read;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut json) = serde_json::from_slice::<serde_json::Value>(bytes) else { return };
    let body = read::shape(&json).map_or(&json, |(_, body)| body);
    for holder in [body, &body["message"], &body["artifact"], &body["status"]["message"]] {
        if let Ok(content) = read::content(holder) {
            assert_eq!(content.since(&content), Some(Vec::new()));
            drop((content.to_text(), content.size()));
        }
    }
    drop((read::state(&body["status"]["state"]), read::label(&body["id"], "an id", sandgate_core::MAX_ID)));
    read::with_json_names(&mut json);
    let once = json.clone();
    read::with_json_names(&mut json);
    assert_eq!(json, once);
});
