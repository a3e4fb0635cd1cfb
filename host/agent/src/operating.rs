//! Tasks on the operator's API: who may see them, and who may steer them.

use std::{sync::Arc, time::Duration};

use sandgate_core::{
    Caller, Consent, Content, FailureKind, Message, Result, Role, Task, TaskFilter, TaskPage, TaskState, new_id,
};

use crate::{
    Decision, Replayed, Runtime, TimelineEntry,
    tasks::{is_own_call, no_such_task, too_late},
};

/// How long the first person to connect an account waits for its tools.
const LISTING: Duration = Duration::from_secs(5);

impl Runtime {
    /// One page of the tasks that this caller may see on the operator's API.
    pub async fn tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        let page = self.visible_tasks(caller, filter).await?;
        Ok(TaskPage { tasks: page.tasks.into_iter().map(|task| self.as_seen_by(caller, task)).collect(), ..page })
    }

    /// Whether this caller may decide the call that the task holds.
    pub fn may_decide(&self, caller: &Caller, task: &Task) -> bool {
        (caller.admin || approves(caller, task)) && !is_own_call(caller, task, self.generation().approvals)
    }

    /// Only an admin, and whoever may decide a held call, sees what the policies have made of its arguments.
    fn as_seen_by(&self, caller: &Caller, task: Task) -> Task {
        if caller.admin || self.may_decide(caller, &task) { task.for_approver() } else { task }
    }

    async fn visible_tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if caller.admin {
            return self.store().tasks(&filter).await;
        }
        if caller.name.is_none() {
            return Err(FailureKind::Denied.because("an anonymous caller may not list tasks; send a key"));
        }
        if caller.approve.is_empty() {
            return self.own_tasks(caller, filter).await;
        }
        self.approvers_tasks(caller, filter).await
    }

    async fn own_tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        if filter.owner.is_some() && filter.owner != caller.name {
            return Ok(TaskPage::default());
        }
        self.store().tasks(&TaskFilter { owner: caller.name.clone(), ..filter }).await
    }

    /// Its own tasks, and the held ones that it may decide. A page's token names a task, so it must be one of those.
    async fn approvers_tasks(&self, caller: &Caller, filter: TaskFilter) -> Result<TaskPage> {
        let size = filter.page_size.max(1);
        let mut tasks = Vec::new();
        let mut held = TaskFilter { held: true, page_size: size.max(100), ..filter.clone() };
        loop {
            let page = self.store().tasks(&held).await?;
            tasks.extend(page.tasks.into_iter().filter(|task| task.owner != caller.id() && may_see(caller, task)));
            held.page_token = page.next;
            if tasks.len() > size || held.page_token.is_none() {
                break;
            }
        }
        tasks.extend(self.own_tasks(caller, TaskFilter { page_size: size + 1, ..filter }).await?.tasks);
        tasks.sort_by_cached_key(|task| (task.status.at.timestamp_micros(), task.id.clone()));
        if !held.oldest_first {
            tasks.reverse();
        }
        let page = TaskPage::first(size, tasks);
        Ok(TaskPage { total: page.tasks.len(), ..page })
    }

    /// A task of any agent, if this caller may see it.
    pub async fn task(&self, caller: &Caller, id: &str) -> Result<Task> {
        let task = self.runner.task(id).await?;
        if !may_see(caller, &task) {
            // An approver who follows a link too late is told who was faster.
            return Err(too_late(&task, caller, None).unwrap_or_else(|| no_such_task(id)));
        }
        Ok(self.as_seen_by(caller, task))
    }

    /// Cancels the caller's own task, or for an admin anyone's.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Task> {
        self.require_own(caller, id, "cancel").await?;
        self.runner.cancel(id, caller).await
    }

    /// Answers the question of the caller's own task, or for an admin anyone's. With `question`, only that one.
    pub async fn answer(&self, caller: &Caller, id: &str, content: Content, question: Option<String>) -> Result<Task> {
        self.require_own(caller, id, "answer").await?;
        Ok(self
            .runner
            .answer(id, caller, Message { id: new_id(), role: Role::User, content: content.into() }, question, None)
            .await?
            .task)
    }

    async fn require_own(&self, caller: &Caller, id: &str, action: &str) -> Result<()> {
        if self.task(caller, id).await?.owner != caller.id() && !caller.admin {
            return Err(FailureKind::Denied
                .because(format!("only its caller or an admin may {action} a task; reject the call instead")));
        }
        Ok(())
    }

    /// Decides the call that a task holds.
    pub async fn decide(&self, caller: &Caller, id: &str, decision: Decision) -> Result<Task> {
        let task = self.runner.task(id).await?;
        if !may_see(caller, &task) {
            return Err(too_late(&task, caller, decision.call.as_deref()).unwrap_or_else(|| no_such_task(id)));
        }
        self.runner.decide(id, caller, decision).await
    }

    /// One page of the tasks in which this caller has decided a call. Only those calls are the caller's to see.
    pub async fn decided_by(&self, caller: &Caller, page: TaskFilter) -> Result<TaskPage> {
        self.store().tasks(&TaskFilter { decided_by: Some(caller.id().into()), ..page }).await
    }

    /// A person has new tokens. Their tasks that wait for those go on, and tools that nobody could list are listed.
    pub async fn account_connected(&self, person: &str, is_given: impl Fn(&Consent) -> bool) -> Result<()> {
        drop(tokio::time::timeout(LISTING, self.generation().list_with_new_account()).await);
        let keyless = (person == Caller::LOCAL).then(|| Caller::anonymous().id().to_owned());
        for owner in keyless.into_iter().chain([person.into()]) {
            let state = Some(TaskState::AuthRequired);
            let mut filter = TaskFilter { owner: Some(owner), state, page_size: 100, ..TaskFilter::default() };
            loop {
                let page = self.store().tasks(&filter).await?;
                for task in &page.tasks {
                    if let Some(consent) = task.control.consent().filter(|consent| is_given(consent)) {
                        self.runner.consented(&task.id, consent.clone()).await?;
                    }
                }
                filter.page_token = page.next;
                if filter.page_token.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The steps of any task.
    pub async fn timeline(&self, id: &str) -> Result<Vec<TimelineEntry>> {
        self.runner.timeline(&self.runner.task(id).await?).await
    }

    /// Runs a task's plugins again over its journal, with no outside effect, and fails with the first difference.
    /// `build` stands in for the plugin that it names, or for the only one.
    pub async fn replay(&self, id: &str, build: Option<(Option<&str>, Arc<[u8]>)>) -> Result<Replayed> {
        self.runner.replay(id, build).await
    }
}

fn may_see(caller: &Caller, task: &Task) -> bool {
    caller.admin || task.owner == caller.id() || approves(caller, task)
}

/// Whether the task holds a call to a tool that the caller's `approve` has.
fn approves(caller: &Caller, task: &Task) -> bool {
    task.control.hold().is_some_and(|hold| caller.approve.contains(&hold.call.tool))
}
