//! An agent's tasks, and their webhooks.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use sandgate_core::{
    Caller, Cause, Conversation, ConversationId, FailureKind, Following, Hold, Holder, Hook, Incoming, Joinable,
    Message, Result, Role, Sender, Task, TaskFilter, TaskPage, TaskState, Tasks, Unwatched, Webhooks, Write,
    new_ordered_id,
};

use super::LocalAgent;
use crate::{
    Decision, chat,
    journal::{Journal, fingerprint},
    pipeline::{Principal, Scope},
    tasks::{Job, NewTask, Work, no_such_task, origin_of},
};

/// The gateways that a message may have passed.
const MAX_HOPS: u64 = 8;

const MAX_HOOKS: usize = 10;

/// A shorter message id may be one that a stranger chose too.
const UNGUESSABLE: usize = 16;

impl LocalAgent {
    fn require_own(&self, caller: &Caller, task: &Task) -> Result<()> {
        if task.owner == caller.id() && task.agent == self.site.agent.profile.id {
            Ok(())
        } else {
            Err(no_such_task(&task.id))
        }
    }

    /// The task in this context that has waited longest for its caller's answer.
    async fn asking_in(&self, ConversationId { agent, owner, id }: ConversationId) -> Result<Option<String>> {
        let (agent, owner, context_id, state) = (Some(agent), Some(owner), Some(id), Some(TaskState::InputRequired));
        let filter = TaskFilter { agent, owner, context_id, state, page_size: 100, ..TaskFilter::default() };
        Ok(self.store().tasks(&filter).await?.tasks.pop().map(|task| task.id))
    }

    /// What makes two messages the same. An id alone does not, since some clients give every message the same one.
    fn key(&self, caller: &Caller, incoming: &Incoming) -> Option<String> {
        let Incoming { message_id, context_id, content, new_task_id, .. } = incoming;
        let is_private = caller.name.is_some() || context_id.is_some() || message_id.len() >= UNGUESSABLE;
        (self.site.generation.tasks.deduplicate && is_private && new_task_id.is_none())
            .then(|| fingerprint(&(&self.site.agent.profile.id, caller.id(), message_id, context_id, content)))
    }

    async fn start(&self, caller: Caller, incoming: Incoming) -> Result<Following> {
        let (key, request_key) = match incoming.joinable.clone() {
            Joinable::Never => (self.key(&caller, &incoming), None),
            Joinable::OnceWaiting(key) => (None, Some(key)),
            Joinable::AtOnce(key) => (Some(key), None),
        };
        let Incoming {
            message_id,
            content,
            skill,
            hops,
            context_id,
            new_task_id,
            hook,
            earlier,
            earlier_labels,
            sender,
            ..
        } = incoming;
        let conversation = self.site.conversation(&caller, &context_id.unwrap_or_else(new_ordered_id));
        if !earlier.is_empty() && self.site.agent.model.is_some() {
            self.store().raise_labels(&[Holder::Conversation(conversation.clone())], &earlier_labels, None).await?;
            self.store().write(Write::Opening(&conversation, &earlier), None).await?;
        }
        if self.site.agent.share_notifications {
            self.runtime.notifications.saw(&conversation, &caller);
        }
        let message = Message { id: message_id, role: Role::User, content: content.into() };
        let mut task = Task::new(new_task_id.unwrap_or_else(new_ordered_id), conversation, message);
        task.control.request_key = request_key;
        let (conversation, most_at_once) =
            (Conversation::Stored(task.context_id.clone()), caller.quotas.concurrent_tasks);
        let principal = Arc::new(Principal::new(&self.site, caller, sender, conversation, origin_of(&task), hops));

        // An unknown skill is refused before there is a task.
        if let Some(name) = &skill {
            let scope = Scope::root(self.site.clone(), principal.clone(), None, Arc::new(Unwatched));
            chat::require_skill(&scope, name).await?;
        }
        let job = Job { site: self.site.clone(), principal, work: Work::Message { skill } };
        let (plan, journal) = (job.plan(), Arc::<Journal>::default());
        let own_journal = journal.clone();
        let start = Box::new(move |run| job.run(Some(own_journal), run).boxed());
        self.runtime.runner.start(NewTask { task, plan, key, hook, most_at_once, journal, start }).await
    }
}

#[async_trait]
impl Tasks for LocalAgent {
    async fn send(&self, caller: Caller, mut incoming: Incoming) -> Result<Following> {
        self.admit(&caller)?;
        if incoming.hops >= MAX_HOPS {
            let reason =
                format!("the message has made {MAX_HOPS} hops, so agents are probably calling each other in a loop");
            return Err(FailureKind::OverLimit.because(reason));
        }
        if let (None, Some(context), true) = (&incoming.task_id, &incoming.context_id, incoming.answers_implicitly) {
            incoming.task_id = self.asking_in(self.site.conversation(&caller, context)).await?;
        }
        let Some(task_id) = &incoming.task_id else {
            if let Some(hook) = &incoming.hook {
                self.site.generation.webhooks.admit(&hook.url).await?;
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
        if incoming.sender != Sender::Person {
            // The answer has what its client has read.
            let client = self.site.scope(caller.clone(), incoming.sender, Arc::new(Unwatched));
            client.catch_up().await?;
            self.store().raise_labels(&[Holder::Conversation(task.conversation())], &client.labels(), None).await?;
        }
        let message = Message { id: incoming.message_id, role: Role::User, content: incoming.content.into() };
        let request_key = if let Joinable::OnceWaiting(key) = incoming.joinable { Some(key) } else { None };
        if let Some(earlier) = task.control.request_key.as_ref().filter(|_| request_key.is_some()) {
            self.store().replace_key(task_id, earlier, None).await?;
        }
        self.runtime.runner.answer(task_id, &caller, message, incoming.question_id, request_key).await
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
        self.runtime.runner.cancel(task_id, caller).await
    }

    fn may_decide(&self, caller: &Caller, task: &Task) -> bool {
        let has_right = |hold: &Hold| caller.admin || caller.on_loopback || caller.approve.contains(&hold.call.tool);
        self.site.generation.approvals.allow_self && task.control.hold().is_some_and(has_right)
    }

    async fn decide(&self, caller: &Caller, task_id: &str, hold_id: &str, approved: bool) -> Result<Following> {
        let task = self.task(caller, task_id).await?;
        // A session or a request may outlast its caller's rights.
        let caller = &self.site.services.callers.renew(caller)?.unwrap_or_else(|| caller.clone());
        if self.may_decide(caller, &task) {
            let decision = Decision { approved, reason: None, call: Some(hold_id.into()) };
            let approver = Caller { admin: true, ..caller.clone() };
            match self.runtime.runner.decide(task_id, &approver, decision).await {
                // Another approver was faster.
                Err(failure) if failure.cause() == Some(&Cause::Conflict) => {}
                decided => drop(decided?),
            }
        }
        self.follow(caller, task_id).await
    }

    async fn list(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if caller.name.is_none() && filter.context_id.is_none() {
            return Err(
                FailureKind::Denied.because("an anonymous caller may list only a context that it names; send a key")
            );
        }
        let (agent, owner) = (Some(self.site.agent.profile.id.clone()), Some(caller.id().into()));
        self.store().tasks(&TaskFilter { agent, owner, ..filter }).await
    }
}

#[async_trait]
impl Webhooks for LocalAgent {
    async fn set_hook(&self, caller: &Caller, task_id: &str, hook: &Hook) -> Result<()> {
        if self.hooks(caller, task_id).await?.iter().filter(|other| other.id != hook.id).count() >= MAX_HOOKS {
            return Err(FailureKind::OverLimit.because(format!("a task may have {MAX_HOOKS} webhooks; delete one")));
        }
        self.site.generation.webhooks.admit(&hook.url).await?;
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
}
