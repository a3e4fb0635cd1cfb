//! A guest can neither flood the log nor forge a line of it.

use std::sync::Arc;

use sandgate_core::{Lane, Limits};
use serde_json::json;

use super::{TestHost, TestPlugin};

/// The lines that reach the host from one call.
async fn logged(plugin: &TestPlugin, text: &str, times: u32) -> Vec<String> {
    let host = Arc::new(TestHost::default());
    plugin.call_with(host.clone(), Lane::Outermost, "log", json!({"text": text, "times": times})).await.unwrap();
    host.lines.lock().clone()
}

#[tokio::test]
async fn each_call_logs_64_kib_and_then_goes_on_in_silence() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    for _ in 0..2 {
        let kibibytes = logged(&plugin, &"x".repeat(1024), 200).await.len();
        assert!((56..=64).contains(&kibibytes), "{kibibytes}");
    }
}

#[tokio::test]
async fn short_lines_count_for_more_than_their_text() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    assert!(logged(&plugin, "x", 5_000).await.len() <= 1024);
}

#[tokio::test]
async fn a_long_line_is_cut_between_characters() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    assert_eq!(logged(&plugin, &"€".repeat(5_000), 1).await, ["€".repeat(2_000)]);
}

#[tokio::test]
async fn each_line_is_logged_on_its_own_with_no_control_characters() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    assert_eq!(logged(&plugin, "one\r\n\ntwo\rthree\x1b[2J", 1).await, ["one", "two three [2J"]);
}
