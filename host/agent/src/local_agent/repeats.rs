//! Finding the task that the same request has left.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use async_trait::async_trait;
use chrono::Utc;
use sandgate_core::{
    AgentId, Caller, Following, Holder, LabelSource, Labels, Repeats, Result, Sender, Task, Unwatched,
};
use serde_json::Value;

use super::LocalAgent;
use crate::{AUDIT, journal::fingerprint};

#[async_trait]
impl Repeats for LocalAgent {
    fn may_wait(&self) -> bool {
        self.site.generation.may_wait() || self.runtime.has_held.load(Ordering::Relaxed)
    }

    fn patience(&self) -> Duration {
        self.site.generation.approvals.wait
    }

    fn request_key(&self, caller: &Caller, session: Option<&str>, mut request: Value) -> Option<String> {
        let within = match caller.name {
            Some(_) => None,
            None => Some(caller.person().or(session)?),
        };
        request.sort_all_objects();
        let claimed = caller.agent_id.as_ref().map(AgentId::as_str);
        Some(fingerprint(&(&self.site.agent.profile.id, caller.id(), claimed, within, request)))
    }

    async fn rejoin(&self, key: &str) -> Result<Option<Following>> {
        let Some(task) = self.task_with_key(key).await? else { return Ok(None) };
        let waited = (Utc::now() - task.status.at).to_std().unwrap_or_default();
        if task.status.state.is_terminal() && waited > self.site.generation.approvals.collect_within {
            return self.replace_key(&task.id, key, None).await.map(|_| None);
        }
        if task.control.holds > 0 {
            tracing::info!(target: AUDIT, task = task.id, caller = task.owner, "joined");
        }
        let runner = &self.runtime.runner;
        match task.control.consent() {
            // Nothing has told the task of this request's token, or of a login at the command line.
            Some(consent) if self.site.generation.has_consent(consent).await => {
                runner.consented(&task.id, consent.clone()).await.map(Some)
            }
            _ => runner.follow(&task.id).await.map(Some),
        }
    }

    async fn task_with_key(&self, key: &str) -> Result<Option<Task>> {
        self.store().task_with_key(key).await
    }

    async fn hand_over(&self, caller: &Caller, session: Option<&str>, task: &Task) -> Result<()> {
        let mut labels = self.store().labels(&[Holder::Conversation(task.conversation())]).await?;
        labels.raise(Labels::of(task.control.labels, LabelSource::other(format!("task {}", task.id))));
        let sender = Sender::Client { session: session.map(Into::into) };
        self.site.scope(caller.clone(), sender, Arc::new(Unwatched)).raise(labels, None).await
    }

    async fn replace_key(&self, task_id: &str, key: &str, next: Option<&str>) -> Result<bool> {
        self.store().replace_key(task_id, key, next).await
    }
}
