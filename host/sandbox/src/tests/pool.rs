//! The pool of instances: who queues, who is refused, and that no lane keeps another waiting.

use std::{sync::Arc, time::Duration};

use sandgate_core::{FailureKind, Lane, Limits, Plugin, Result};
use serde_json::json;
use tokio::task::JoinHandle;

use super::{TestHost, TestPlugin, assert_fails, claimant};

/// One caller's shares of the other lanes, in a sandbox with few outermost instances.
const NESTED: usize = 17;
const POLICIES: usize = 12;
const SETUP: usize = 9;

/// A call that holds an instance until its host answers.
struct BlockedCall {
    host: Arc<TestHost>,
    task: JoinHandle<Result<String>>,
}

impl BlockedCall {
    async fn start(plugin: &TestPlugin, lane: Lane) -> Self {
        let (plugin, host) = (plugin.clone(), TestHost::blocking());
        let own_host = host.clone();
        let arguments = json!({"text": "", "times": 1});
        let task = tokio::spawn(async move { plugin.call_with(own_host, lane, "report", arguments).await });
        host.wait_until_asked().await;
        Self { host, task }
    }

    async fn finish(self) {
        self.host.release();
        self.task.await.unwrap().unwrap();
    }
}

async fn fill(plugin: &TestPlugin, lane: Lane, instances: usize) -> Vec<BlockedCall> {
    let mut calls = Vec::new();
    for _ in 0..instances {
        calls.push(BlockedCall::start(plugin, lane).await);
    }
    calls
}

async fn count(plugin: TestPlugin, lane: Lane) -> Result<String> {
    plugin.call_with(Arc::default(), lane, "count", json!({})).await
}

#[tokio::test]
async fn a_full_lane_queues_its_calls_while_the_others_run() {
    let plugin = TestPlugin::new(2, Limits::default()).await;
    for (full, size, other) in [
        (Lane::Outermost, 2, Lane::Policy),
        (Lane::Policy, POLICIES, Lane::Setup),
        (Lane::Setup, SETUP, Lane::Outermost),
    ] {
        let blocked = fill(&plugin, full, size).await;
        let queued = tokio::spawn(count(plugin.clone(), full));
        // These start later on the same thread, so the queued call has had its turn when they end.
        for lane in [other, Lane::Nested] {
            tokio::spawn(count(plugin.clone(), lane)).await.unwrap().unwrap();
        }
        assert!(!queued.is_finished(), "{full:?}");

        for call in blocked {
            call.finish().await;
        }
        assert_eq!(queued.await.unwrap().unwrap(), "1");
    }
}

#[tokio::test]
async fn a_nested_call_is_refused_rather_than_wait_for_its_own_parent() {
    let plugin = TestPlugin::new(1, Limits::default()).await;
    let mut blocked = fill(&plugin, Lane::Nested, NESTED).await;
    assert_fails(count(plugin.clone(), Lane::Nested).await, FailureKind::OverLimit, "sandbox.instances");
    count(plugin.clone(), Lane::Outermost).await.unwrap();

    blocked.pop().unwrap().finish().await;
    count(plugin, Lane::Nested).await.unwrap();
}

#[tokio::test]
async fn the_pool_has_room_for_every_lane_at_once() {
    let plugin = TestPlugin::new(2, Limits::default()).await;
    let mut blocked = Vec::new();
    for (lane, size) in [(Lane::Outermost, 2), (Lane::Nested, NESTED), (Lane::Policy, POLICIES), (Lane::Setup, SETUP)] {
        blocked.extend(fill(&plugin, lane, size).await);
    }
    for call in blocked {
        call.finish().await;
    }
}

#[tokio::test]
async fn only_half_of_a_lane_may_wait_for_a_person() {
    let plugin = TestPlugin::new(4, Limits::default()).await;
    let mut waiting = Vec::new();
    for (lane, half) in [(Lane::Outermost, 2), (Lane::Nested, 9)] {
        waiting.extend((0..half).map(|_| plugin.component.keep_waiting(&claimant(lane)).unwrap()));
        assert_eq!(plugin.component.keep_waiting(&claimant(lane)).err().unwrap().kind, FailureKind::OverLimit);
        waiting.pop();
        waiting.push(plugin.component.keep_waiting(&claimant(lane)).unwrap());
    }
}

#[tokio::test]
async fn dropping_a_waiting_call_frees_its_instance() {
    let plugin = TestPlugin::new(1, Limits::default()).await;
    BlockedCall::start(&plugin, Lane::Outermost).await.task.abort();
    count(plugin, Lane::Outermost).await.unwrap();
}

/// The test's runtime has one thread, which a guest that did not yield would keep.
#[tokio::test]
async fn spinning_guests_let_others_run_and_end_when_they_are_dropped() {
    const SPINNERS: usize = 4;
    let plugin = TestPlugin::new(2 * SPINNERS, Limits { cpu: Duration::from_secs(600), ..Limits::default() }).await;
    let mut spinning = Vec::new();
    for _ in 0..SPINNERS {
        let (plugin, host) = (plugin.clone(), Arc::new(TestHost::default()));
        let own_host = host.clone();
        spinning
            .push(tokio::spawn(async move { plugin.call_with(own_host, Lane::Outermost, "spin", json!({})).await }));
        host.wait_until_asked().await;
    }
    count(plugin.clone(), Lane::Outermost).await.unwrap();

    for task in spinning {
        assert!(!task.is_finished());
        task.abort();
    }
    fill(&plugin, Lane::Outermost, SPINNERS + 2).await;
}
