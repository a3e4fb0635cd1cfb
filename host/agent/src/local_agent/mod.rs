//! One of the gateway's own agents, as its peers see it.

mod calls;
mod repeats;
mod tasks;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use sandgate_core::{Agent, Announcement, Announcements, Caller, Change, Conversations, Profile, Result, Store, Turn};

use crate::{Runtime, chat, pipeline::Site};

pub(crate) struct LocalAgent {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) site: Arc<Site>,
    /// Whether it is the operator's view, in which an admin reaches the whole catalog.
    pub(crate) by_operator: bool,
}

impl LocalAgent {
    fn store(&self) -> &dyn Store {
        &*self.site.services.store
    }

    fn admit(&self, caller: &Caller) -> Result<()> {
        caller.require_agent(&self.site.agent.profile.id)
    }
}

impl Agent for LocalAgent {
    fn profile(&self) -> &Profile {
        &self.site.agent.profile
    }
}

#[async_trait]
impl Conversations for LocalAgent {
    async fn history(&self, caller: &Caller, id: &str) -> Result<Vec<Turn>> {
        chat::seen_turns(self.store(), &self.site.agent, &self.site.conversation(caller, id)).await
    }

    async fn forget(&self, caller: &Caller, id: &str) -> Result<()> {
        self.store().forget(&self.site.conversation(caller, id)).await
    }

    fn keep_open(&self, caller: &Caller, id: &str) -> Box<dyn Send + Sync> {
        Box::new(self.runtime.runner.conversations.open(self.site.conversation(caller, id)))
    }
}

impl Announcements for LocalAgent {
    fn announcements(&self, caller: &Caller) -> BoxStream<'static, Announcement> {
        let is_shared = self.site.agent.share_notifications && self.admit(caller).is_ok();
        self.runtime.notifications.subscribe(caller, is_shared)
    }

    fn changes(&self, caller: &Caller) -> BoxStream<'static, Change> {
        self.runtime.notifications.changes(caller)
    }
}
