//! An agent's tools, resources and prompts.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{
    CallOutcome, Caller, Content, Conversation, Entry, Incoming, Message, OnUpdate, PlainCall, Primitive, Resources,
    Result, Role, Sender, SourceStatus, Subscription, Task, Tool, Tools, Unwatched, Watcher, new_id, new_ordered_id,
};
use serde_json::Value;

use super::LocalAgent;
use crate::{
    catalog::CatalogTool,
    chat,
    journal::Stop,
    pipeline::{Access, Principal, Scope},
    resources,
    subscriptions::Subscriber,
    tasks::{Job, Promotion, Work, run_promotable},
};

impl LocalAgent {
    fn access(&self, caller: &Caller) -> Access<'_> {
        Access::of_peer(&self.site.agent, caller, self.by_operator)
    }

    fn list(&self, access: &Access<'_>, caller: &Caller) -> Vec<Arc<CatalogTool>> {
        self.admit(caller).map(|()| access.list(&self.site.generation, caller)).unwrap_or_default()
    }
}

#[async_trait]
impl Tools for LocalAgent {
    fn entries(&self, caller: &Caller) -> Vec<Arc<Entry>> {
        self.list(&self.access(caller), caller).iter().map(|item| item.entry.clone()).collect()
    }

    fn tool(&self, caller: &Caller, name: &str) -> Option<Arc<Entry>> {
        let item = self.site.generation.catalog().by_name(name)?.ok()?;
        self.access(caller).includes(caller, &item.entry.id).then(|| item.entry.clone())
    }

    async fn call(&self, caller: Caller, plain: PlainCall, watcher: Arc<dyn Watcher>) -> Result<CallOutcome> {
        let PlainCall { call, primitive, conversation, session, defers, patience, key } = plain;
        self.admit(&caller)?;
        let _open = self.runtime.open_calls.open(&caller)?;
        let principal = Arc::new(Principal::new(
            &self.site,
            caller,
            Sender::Client { session },
            Conversation::of(conversation),
            None,
            0,
        ));
        let is_mcp = call.client.is_some();
        let work = match primitive {
            Some(primitive) => {
                let scope = Scope::root(self.site.clone(), principal.clone(), None, watcher.clone()).named("route");
                let upstreams = Box::pin(resources::holders(&scope, primitive, &call.arguments)).await;
                Work::Consult { call, primitive, upstreams }
            }
            None => Work::Call { call, by_operator: self.by_operator },
        };
        let job = Job { site: self.site.clone(), principal, work };
        // A call that nothing could make a task of needs no journal.
        if !defers && patience.is_none() && !self.site.generation.may_wait() {
            return job.run(None, watcher).await.map(CallOutcome::Done).map_err(Stop::without_task);
        }
        run_promotable(&self.runtime.runner, job, Promotion { defers, is_mcp, patience, key }, watcher, as_task).await
    }

    fn model_tools(&self, caller: &Caller) -> Vec<(SourceStatus, Vec<Tool>)> {
        let agent = &self.site.agent;
        let hidden = chat::role_tools(agent);
        let access = match agent.model {
            Some(_) => chat::model_access(agent, &hidden),
            None => Access::published(agent),
        };
        let items = self.list(&access, caller);
        let by_source = items.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source));
        by_source
            .map(|items| (items[0].source.status(), items.iter().map(|item| item.entry.tool.clone()).collect()))
            .collect()
    }
}

#[async_trait]
impl Resources for LocalAgent {
    async fn browse(&self, caller: Caller, session: Option<String>, primitive: Primitive, action: &str) -> Vec<Value> {
        if self.admit(&caller).is_err() {
            return Vec::new();
        }
        resources::browse(&self.site.scope(caller, Sender::Client { session }, Arc::new(Unwatched)), primitive, action)
            .await
    }

    async fn subscribe(
        &self,
        caller: Caller,
        session: Option<String>,
        uri: &str,
        on_update: OnUpdate,
    ) -> Result<Subscription> {
        self.admit(&caller)?;
        let news = self.runtime.notifications.on_connections_of(&caller);
        let (services, agent) = (self.site.services.clone(), self.site.agent.profile.id.clone());
        Subscriber { services, agent, caller, sender: Sender::Client { session }, uri: uri.into(), on_update }
            .start(news)
            .await
    }
}

/// The task that a plain call becomes. It has a context of its own, so it queues behind no other.
fn as_task(Job { site, principal, work }: &Job, id: &str) -> Task {
    let mut content = Content::default();
    if let Work::Call { call, .. } | Work::Consult { call, .. } = work {
        content = Content::data(call.arguments.clone());
        content.metadata.insert(Incoming::SKILL.into(), call.name.as_str().into());
    }
    let message = Message { id: new_id(), role: Role::User, content: content.into() };
    Task::new(id.into(), site.conversation(&principal.caller, &new_ordered_id()), message)
}
