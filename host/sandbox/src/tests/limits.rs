//! A guest that passes a limit gets a failure that names it, and leaves nothing to the next call.

use std::time::Duration;

use sandgate_core::{FailureKind, Lane, Limits};
use serde_json::json;

use super::{TestHost, TestPlugin, assert_fails};

const PAGE: usize = 64 << 10;

#[tokio::test]
async fn each_call_gets_a_fresh_instance() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    for _ in 0..3 {
        assert_eq!(plugin.call("count", json!({})).await.unwrap(), "1");
        assert_eq!(plugin.call("grow", json!({"pages": 2})).await.unwrap(), "3");
    }
}

#[tokio::test]
async fn memory_grows_to_its_limit_and_no_further() {
    let plugin = TestPlugin::with_limits(Limits { memory: 8 * PAGE, ..Limits::default() }).await;
    assert_fails(plugin.call("grow", json!({"pages": 8})).await, FailureKind::OverLimit, "limits.memory");
    assert_eq!(plugin.call("grow", json!({"pages": 7})).await.unwrap(), "8");
}

#[tokio::test]
async fn the_memory_that_a_guest_starts_with_counts() {
    let plugin = TestPlugin::with_limits(Limits { memory: PAGE - 1, ..Limits::default() }).await;
    assert_fails(plugin.call("count", json!({})).await, FailureKind::OverLimit, "limits.memory");
}

#[tokio::test]
async fn tables_count_as_memory() {
    let plugin = TestPlugin::with_limits(Limits { memory: PAGE + 100 * size_of::<usize>(), ..Limits::default() }).await;
    assert_fails(plugin.call("grow_table", json!({"elements": 101})).await, FailureKind::OverLimit, "limits.memory");
    assert_eq!(plugin.call("grow_table", json!({"elements": 100})).await.unwrap(), "100");
}

#[tokio::test]
async fn an_endless_loop_ends_at_the_cpu_limit() {
    let plugin = TestPlugin::with_limits(Limits { cpu: Duration::from_millis(300), ..Limits::default() }).await;
    assert_fails(plugin.call("spin", json!({})).await, FailureKind::Timeout, "limits.cpu");
    assert_eq!(plugin.call("count", json!({})).await.unwrap(), "1");
}

#[tokio::test]
async fn waiting_for_the_host_is_not_cpu_time() {
    let cpu = Duration::from_millis(500);
    let plugin = TestPlugin::with_limits(Limits { cpu, ..Limits::default() }).await;
    let host = TestHost::blocking();
    // The limit is checked at the head of a loop, so the guest must go round once more after its wait.
    let call = plugin.call_with(host.clone(), Lane::Outermost, "report", json!({"text": "", "times": 2}));
    let slow_host = async {
        for wait in [cpu * 2, Duration::ZERO] {
            host.wait_until_asked().await;
            tokio::time::sleep(wait).await;
            host.release();
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = call => outcome.unwrap(),
        never = slow_host => never,
    };
}

#[tokio::test]
async fn a_result_over_the_output_limit_is_refused() {
    let plugin = TestPlugin::with_limits(Limits { output: 10_000, ..Limits::default() }).await;
    // The second is more than wasmtime may copy out of the guest, so it is refused before it is read.
    for bytes in [10_001, 16 << 20] {
        assert_fails(plugin.call("flood", json!({"bytes": bytes})).await, FailureKind::OverLimit, "limits.output");
    }
    assert_eq!(plugin.call("flood", json!({"bytes": 9_000})).await.unwrap().len(), 9_000);
}

#[tokio::test]
async fn updates_add_up_to_the_output_limit() {
    let plugin = TestPlugin::with_limits(Limits { output: 10_000, ..Limits::default() }).await;
    let report = |bytes: usize, times: u32| plugin.call("report", json!({"text": "x".repeat(bytes), "times": times}));
    assert_fails(report(4_000, 3).await, FailureKind::OverLimit, "limits.output");
    assert_fails(report(0, 10_000).await, FailureKind::OverLimit, "limits.output");
    report(4_000, 2).await.unwrap();
}

#[tokio::test]
async fn a_trap_fails_its_call_with_the_guests_last_error() {
    let plugin = TestPlugin::with_limits(Limits::default()).await;
    let trapped = plugin.call("panic", json!({"text": "out of cheese"})).await;
    assert_fails(trapped, FailureKind::Failed, "out of cheese");
    assert_eq!(plugin.call("count", json!({})).await.unwrap(), "1");
}
