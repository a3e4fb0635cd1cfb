//! One agent, as its peers see it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{FutureExt, stream::BoxStream};
use sandgate_core::{
    Agent, Announcement, CallOutcome, Caller, Change, ContextKey, Entry, FailureKind, Following, Hook, Incoming,
    Message, PlainCall, Profile, Result, Role, Shelf, SourceStatus, Store, Task, TaskFilter, TaskPage, TaskState, Tool,
    Turn, Unwatched, Watcher, new_id, new_ordered_id,
};
use serde_json::Value;

use crate::{
    AgentSpec, Runtime, Toolbox,
    call::{Reach, Scope},
    chat,
    journal::{Journal, fingerprint},
    library,
    tasks::{self, Direct, NewTask, Plan, new_task, no_such_task, run_promotable},
};

/// The gateways that a message may have passed.
const MAX_HOPS: u64 = 8;

const MAX_HOOKS: usize = 10;

/// A shorter message id may be one that a stranger chose too.
const UNGUESSABLE: usize = 16;

pub(crate) struct Published {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) spec: Arc<AgentSpec>,
    /// Whether it is the operator's view, in which an admin reaches the whole catalog.
    pub(crate) by_operator: bool,
}

impl Published {
    fn scope(&self, caller: Caller, context_id: Option<&str>, watcher: Arc<dyn Watcher>) -> Scope {
        Scope::new(
            self.toolbox.clone(),
            self.runtime.runner.services.clone(),
            self.spec.clone(),
            caller,
            context_id,
            watcher,
        )
    }

    fn reach(&self, caller: &Caller) -> Reach<'_> {
        if self.by_operator && caller.admin { Reach::everything() } else { Reach::published(&self.spec) }
    }

    fn store(&self) -> &dyn Store {
        &*self.runtime.runner.services.store
    }

    fn require_own(&self, caller: &Caller, task: &Task) -> Result<()> {
        if task.owner == caller.id() && task.agent == self.spec.profile.id {
            Ok(())
        } else {
            Err(no_such_task(&task.id))
        }
    }

    /// The task in this context that has waited longest for its caller's answer.
    async fn asking_in(&self, ContextKey { agent, owner, id }: ContextKey) -> Result<Option<String>> {
        let (agent, owner, context_id, state) = (Some(agent), Some(owner), Some(id), Some(TaskState::InputRequired));
        let filter = TaskFilter { agent, owner, context_id, state, page_size: 100, ..TaskFilter::default() };
        Ok(self.store().tasks(&filter).await?.tasks.pop().map(|task| task.id))
    }

    /// What makes two messages the same. An id alone does not, since some clients give every message the same one.
    fn key(&self, caller: &Caller, incoming: &Incoming) -> Option<String> {
        let Incoming { message_id, context_id, content, new_task_id, .. } = incoming;
        let is_private = caller.name.is_some() || context_id.is_some() || message_id.len() >= UNGUESSABLE;
        (self.toolbox.tasks.deduplicate && is_private && new_task_id.is_none())
            .then(|| fingerprint(&(&self.spec.profile.id, caller.id(), message_id, context_id, content)))
    }

    async fn start(&self, caller: Caller, incoming: Incoming) -> Result<Following> {
        let key = self.key(&caller, &incoming);
        let Incoming { message_id, content, context_id, new_task_id, hook, .. } = incoming;
        let (id, context) = (
            new_task_id.unwrap_or_else(new_ordered_id),
            self.spec.context(&caller, &context_id.unwrap_or_else(new_ordered_id)),
        );
        let (plan, most_at_once) = (Plan::new(&caller, None), caller.quotas.concurrent_tasks);
        let message = Message { id: message_id, role: Role::User, content };
        self.runtime.notifications.saw(&context, &caller, &self.spec);
        let journal = Arc::<Journal>::default();
        let scope =
            Scope { journal: Some(journal.clone()), ..self.scope(caller, Some(&context.id), Arc::new(Unwatched)) };
        let scope = tasks::answering(scope, &id, &context.id, &message);
        let skill = match chat::named_skill(&scope, &message.content).await {
            Err(failure) if failure.kind == FailureKind::Invalid => return Err(failure),
            skill => skill,
        };
        let content = message.content.clone();
        let work = Box::new(move |watcher| {
            async move { chat::respond(&Scope { watcher, ..scope }, skill?, content).await }.boxed()
        });
        self.runtime
            .runner
            .start(NewTask { task: new_task(id, context, message), plan, key, hook, most_at_once, journal, work })
            .await
    }
}

#[async_trait]
impl Agent for Published {
    fn profile(&self) -> &Profile {
        &self.spec.profile
    }

    fn tools(&self, caller: &Caller) -> Vec<Tool> {
        self.reach(caller).list(&self.toolbox, caller).iter().map(|item| item.entry.tool.clone()).collect()
    }

    fn tool(&self, caller: &Caller, name: &str) -> Option<Arc<Entry>> {
        let item = self.toolbox.catalog().by_name(name)?.ok()?;
        self.reach(caller).includes(caller, &item.entry.id).then(|| item.entry.clone())
    }

    async fn call(&self, caller: Caller, plain: PlainCall, watcher: Arc<dyn Watcher>) -> Result<CallOutcome> {
        let PlainCall { call, shelf, session, defers, patience } = plain;
        let scope = self.scope(caller, session.as_deref(), watcher.clone());
        let holders = match shelf {
            Some(shelf) => {
                Some((shelf, Box::pin(library::holders(&scope.named("route"), shelf, &call.arguments)).await))
            }
            None => None,
        };
        let direct =
            Direct { call, holders, session, data_scope: scope.data_scope.to_string(), by_operator: self.by_operator };
        if !defers && patience.is_none() && !self.toolbox.has_policies() {
            return direct.perform(scope).await.map(CallOutcome::Done);
        }
        let (journal, caller) = (Arc::new(Journal::plain(defers)), scope.caller.clone());
        let (scope, own) = (Scope { journal: Some(journal.clone()), ..scope }, direct.clone());
        let work = |watcher| async move { own.perform(Scope { watcher, ..scope }).await }.boxed();
        let as_task = |work| {
            let message = Message { id: new_id(), role: Role::User, content: direct.as_content() };
            let task = new_task(new_ordered_id(), self.spec.context(&caller, &new_ordered_id()), message);
            let (plan, most_at_once) = (Plan::new(&caller, Some(direct)), caller.quotas.concurrent_tasks);
            NewTask { task, plan, key: None, hook: None, most_at_once, journal: journal.clone(), work }
        };
        run_promotable(&self.runtime.runner, (journal.clone(), patience), watcher, work, as_task).await
    }

    async fn browse(&self, caller: Caller, shelf: Shelf, action: &str) -> Vec<Value> {
        library::browse(&self.scope(caller, None, Arc::new(Unwatched)), shelf, action).await
    }

    async fn send(&self, caller: Caller, mut incoming: Incoming) -> Result<Following> {
        if tasks::hops(&incoming.content) >= MAX_HOPS {
            let reason =
                format!("the message has made {MAX_HOPS} hops, so agents are probably calling each other in a loop");
            return Err(FailureKind::OverLimit.because(reason));
        }
        if let (None, Some(context), true) = (&incoming.task_id, &incoming.context_id, incoming.answers_implicitly) {
            incoming.task_id = self.asking_in(self.spec.context(&caller, context)).await?;
        }
        let Some(task_id) = &incoming.task_id else {
            if let Some(hook) = &incoming.hook {
                self.toolbox.courier.admit(&hook.url).await?;
            }
            return self.start(caller, incoming).await;
        };
        let task = self.task(&caller, task_id).await?;
        if incoming.context_id.is_some_and(|id| id != task.context_id) {
            return Err(FailureKind::Invalid.because("that task is in another context; leave out the context id"));
        }
        if let Some(hook) = &incoming.hook {
            self.set_hook(&caller, task_id, hook).await?;
        }
        self.runtime
            .runner
            .answer(
                task_id,
                Message { id: incoming.message_id, role: Role::User, content: incoming.content },
                incoming.question_id,
            )
            .await
    }

    async fn task(&self, caller: &Caller, task_id: &str) -> Result<Task> {
        let task = self.runtime.runner.task(task_id).await?;
        self.require_own(caller, &task).map(|()| task)
    }

    async fn follow(&self, caller: &Caller, task_id: &str) -> Result<Following> {
        let following = self.runtime.runner.follow(task_id).await?;
        self.require_own(caller, &following.task).map(|()| following)
    }

    async fn cancel(&self, caller: &Caller, task_id: &str) -> Result<Task> {
        self.task(caller, task_id).await?;
        self.runtime.runner.cancel(task_id).await
    }

    async fn set_hook(&self, caller: &Caller, task_id: &str, hook: &Hook) -> Result<()> {
        if self.hooks(caller, task_id).await?.iter().filter(|other| other.id != hook.id).count() >= MAX_HOOKS {
            return Err(FailureKind::OverLimit.because(format!("a task may have {MAX_HOOKS} webhooks; delete one")));
        }
        self.toolbox.courier.admit(&hook.url).await?;
        self.store().set_hook(task_id, hook).await
    }

    async fn hooks(&self, caller: &Caller, task_id: &str) -> Result<Vec<Hook>> {
        self.task(caller, task_id).await?;
        Ok(self.store().hooks(task_id).await?.into_iter().filter(|hook| hook.id != Hook::APPROVERS).collect())
    }

    async fn remove_hook(&self, caller: &Caller, task_id: &str, id: &str) -> Result<()> {
        let is_there = self.hooks(caller, task_id).await?.iter().any(|hook| hook.id == id);
        if is_there { self.store().remove_hook(task_id, id).await } else { Ok(()) }
    }

    async fn list(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if caller.name.is_none() && filter.context_id.is_none() {
            return Err(
                FailureKind::Denied.because("an anonymous caller may list only a context that it names; send a key")
            );
        }
        let (agent, owner) = (Some(self.spec.profile.id.clone()), Some(caller.id().into()));
        self.store().tasks(&TaskFilter { agent, owner, ..filter }).await
    }

    async fn history(&self, caller: &Caller, context_id: &str) -> Result<Vec<Turn>> {
        chat::history(self.store(), &self.spec, &self.spec.context(caller, context_id)).await
    }

    async fn forget(&self, caller: &Caller, context_id: &str) -> Result<()> {
        self.store().forget(&self.spec.context(caller, context_id)).await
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

    fn changes(&self, caller: &Caller) -> BoxStream<'static, Change> {
        self.runtime.notifications.changes(caller)
    }
}
