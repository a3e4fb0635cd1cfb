//! The sandbox in-process: `guest.wat` on one side, and a scripted host on the other.

mod limits;
mod log;
mod pool;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{FailureKind, Host, HostReply, Invocation, Lane, Limits, Plugin, Request, Result};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::{Component, Confinement, Sandbox};

/// Only turns a hang into a failure. No test comes near it.
const PATIENCE: Duration = Duration::from_secs(120);

/// `guest.wat`, loaded into a sandbox of its own.
#[derive(Clone)]
struct TestPlugin {
    component: Arc<Component>,
    _cache: Arc<TempDir>,
}

impl TestPlugin {
    async fn new(instances: usize, limits: Limits) -> Self {
        let cache = TempDir::new().unwrap();
        let sandbox = Sandbox::new(instances, cache.path().join("cache")).unwrap();
        let bytes = wat::parse_str(include_str!("guest.wat")).unwrap();
        let component = sandbox.load(bytes.into(), Confinement { limits, ..Confinement::default() }).await.unwrap();
        Self { component, _cache: Arc::new(cache) }
    }

    /// It has one instance, so a call that kept its own would stop the next.
    async fn with_limits(limits: Limits) -> Self {
        Self::new(1, limits).await
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String> {
        self.call_with(Arc::default(), Lane::Outermost, tool, arguments).await
    }

    async fn call_with(&self, host: Arc<TestHost>, lane: Lane, tool: &str, arguments: Value) -> Result<String> {
        let call = self.component.call(Invocation { host, claimant: claimant(lane) }, tool, &arguments);
        let content = tokio::time::timeout(PATIENCE, call).await.expect("the call hangs")?;
        Ok(content.to_text())
    }
}

fn claimant(lane: Lane) -> sandgate_core::Claimant {
    sandgate_core::Claimant { lane, caller: "ann".into(), patience: PATIENCE }
}

/// Keeps a guest's log, and answers its `task.progress`.
#[derive(Default)]
struct TestHost {
    lines: Mutex<Vec<String>>,
    asked: Notify,
    /// If there is one, each answer waits for it.
    release: Option<Notify>,
}

impl TestHost {
    fn blocking() -> Arc<Self> {
        Arc::new(Self { release: Some(Notify::new()), ..Self::default() })
    }

    async fn wait_until_asked(&self) {
        tokio::time::timeout(PATIENCE, self.asked.notified()).await.expect("the guest never ran");
    }

    fn release(&self) {
        self.release.as_ref().expect("this host does not block").notify_one();
    }
}

#[async_trait]
impl Host for TestHost {
    async fn serve(&self, _: Request) -> Result<HostReply> {
        self.asked.notify_one();
        if let Some(release) = &self.release {
            release.notified().await;
        }
        Ok(HostReply::Done)
    }

    fn now(&self) -> u64 {
        0
    }

    fn random(&self, _: &mut [u8]) {}

    fn log(&self, _: tracing::Level, line: &str) -> bool {
        self.lines.lock().push(line.into());
        true
    }
}

/// The call failed in this way, with a message that has these words for its reader.
#[track_caller]
fn assert_fails(outcome: Result<String>, kind: FailureKind, words: &str) {
    let Err(failure) = outcome else { panic!("the call did not fail") };
    assert_eq!(failure.kind, kind, "{failure}");
    assert!(failure.message.contains(words), "{failure}");
}
