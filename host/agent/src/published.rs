//! One agent, as its peers see it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use sandgate_core::{
    Agent, Announcement, CallOutcome, Caller, Content, FailureKind, Following, HOPS_KEY, Incoming, Message, Origin,
    Profile, Result, Role, SourceStatus, Task, TaskFilter, TaskPage, Tool, ToolCall, Turn, Unwatched, Watcher, new_id,
};
use serde_json::Value;

use crate::{
    AgentSpec, Runtime, Toolbox,
    call::{self, Reach, Scope},
    chat,
    tasks::{NewTask, elsewhere, no_such_task, run_promotable},
};

/// The gateways that a message may have passed.
const MAX_HOPS: u64 = 8;

pub(crate) struct Published {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) spec: Arc<AgentSpec>,
}

impl Published {
    fn scope(&self, caller: Caller, context_id: Option<&str>, watcher: Arc<dyn Watcher>) -> Scope {
        Scope::new(self.toolbox.clone(), self.runtime.store.clone(), self.spec.clone(), caller, context_id, watcher)
    }

    async fn answer(
        &self,
        caller: &Caller,
        task_id: &str,
        context_id: Option<&str>,
        message: Message,
    ) -> Result<Following> {
        let task = self.follow(caller, task_id).await?.task;
        if context_id.is_some_and(|id| id != task.context_id) {
            return Err(FailureKind::Invalid.because("that task is in another context; leave out the context id"));
        }
        if task.status.state.is_terminal() {
            let reason = format!("that task is {}; send the message with no task id", task.status.state.as_str());
            return Err(FailureKind::Invalid.because(reason).with("state", task.status.state.as_str()));
        }
        self.runtime.runner.live(task_id).ok_or_else(|| elsewhere(task_id))?.answer(message).await
    }
}

#[async_trait]
impl Agent for Published {
    fn profile(&self) -> Profile {
        self.spec.profile.clone()
    }

    fn tools(&self, caller: &Caller) -> Vec<Tool> {
        Reach::published(&self.spec).list(&self.toolbox, caller).iter().map(|item| item.entry.tool.clone()).collect()
    }

    async fn call(
        &self,
        caller: Caller,
        session: Option<&str>,
        call: ToolCall,
        watcher: Arc<dyn Watcher>,
    ) -> Result<CallOutcome> {
        let scope = self.scope(caller, session, watcher.clone());
        let (caller, name, arguments) = (scope.caller.clone(), call.name.clone(), call.arguments.clone());
        let work = |watcher| async move {
            let scope = Scope { watcher, ..scope };
            call::by_name(&scope, &Reach::published(&scope.agent), call).await
        };
        let as_task = || {
            let mut content = Content::data(arguments);
            content.metadata.insert("skill".into(), name.into());
            let message = Message { id: new_id(), role: Role::User, content };
            NewTask {
                id: new_id(),
                context: self.spec.context(&caller, &new_id()),
                message,
                approvals: self.toolbox.approvals,
            }
        };
        run_promotable(&self.runtime.runner, watcher, work, as_task).await
    }

    async fn send(&self, caller: Caller, incoming: Incoming) -> Result<Following> {
        let Incoming { message_id, content, context_id, task_id, new_task_id, answers_implicitly } = incoming;
        let hops = content.metadata.get(HOPS_KEY).and_then(Value::as_f64).unwrap_or_default() as u64;
        if hops >= MAX_HOPS {
            let reason =
                format!("the message has made {MAX_HOPS} hops, so agents are probably calling each other in a loop");
            return Err(FailureKind::OverLimit.because(reason));
        }
        let message = Message { id: message_id.clone(), role: Role::User, content: content.clone() };
        if let Some(task_id) = task_id {
            return self.answer(&caller, &task_id, context_id.as_deref(), message).await;
        }
        let context = self.spec.context(&caller, &context_id.unwrap_or_else(new_id));
        if let Some(live) = answers_implicitly.then(|| self.runtime.runner.asking_in(&context)).flatten() {
            return live.answer(message).await;
        }

        let id = new_task_id.unwrap_or_else(new_id);
        let origin =
            Origin { task_id: id.clone(), context_id: context.id.clone(), message_id, content: content.clone() };
        self.runtime.notifications.saw(&context, &caller, &self.spec);
        let scope = self.scope(caller, Some(&context.id), Arc::new(Unwatched));
        let skill = match chat::named_skill(&scope, &content).await {
            Err(failure) if failure.kind == FailureKind::Invalid => return Err(failure),
            skill => skill,
        };
        let work = move |live| async move {
            let scope = Scope {
                watcher: live as Arc<dyn Watcher>,
                origin: Some(Arc::new(origin)),
                hops,
                streaming: true,
                ..scope
            };
            chat::respond(&scope, skill?, content).await
        };
        self.runtime.runner.start(NewTask { id, context, message, approvals: self.toolbox.approvals }, work).await
    }

    async fn follow(&self, caller: &Caller, task_id: &str) -> Result<Following> {
        let following = self.runtime.runner.follow(task_id).await?;
        let own = following.task.owner == caller.id() && following.task.agent == self.spec.profile.id;
        if own { Ok(following) } else { Err(no_such_task(task_id)) }
    }

    async fn cancel(&self, caller: &Caller, task_id: &str) -> Result<Task> {
        self.follow(caller, task_id).await?;
        self.runtime.runner.cancel(task_id).await
    }

    async fn list(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if caller.name.is_none() && !caller.admin && filter.context_id.is_none() {
            return Err(
                FailureKind::Denied.because("an anonymous caller may list only a context that it names; send a key")
            );
        }
        let (agent, owner) = (Some(self.spec.profile.id.clone()), Some(caller.id().into()));
        self.runtime.runner.list(&TaskFilter { agent, owner, ..filter }).await
    }

    async fn history(&self, caller: &Caller, context_id: &str) -> Result<Vec<Turn>> {
        chat::history(&*self.runtime.store, &self.spec, &self.spec.context(caller, context_id)).await
    }

    async fn forget(&self, caller: &Caller, context_id: &str) -> Result<()> {
        self.runtime.store.forget(&self.spec.context(caller, context_id)).await
    }

    fn model_tools(&self, caller: &Caller) -> Vec<(SourceStatus, Vec<Tool>)> {
        let hidden = chat::role_tools(&self.spec);
        let reach = match self.spec.model {
            Some(_) => chat::model_reach(&self.spec, &hidden),
            None => Reach::published(&self.spec),
        };
        let items = reach.list(&self.toolbox, caller);
        let by_source = items.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source));
        by_source
            .map(|items| (items[0].source.status(), items.iter().map(|item| item.entry.tool.clone()).collect()))
            .collect()
    }

    fn announcements(&self, caller: &Caller) -> BoxStream<'static, Announcement> {
        self.runtime.notifications.subscribe(caller, self.spec.share_notifications)
    }
}
