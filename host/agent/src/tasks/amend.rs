//! Changes from outside a run: an answer, a decision, a deadline, a cancel. Any process may make them.

use std::sync::Arc;

use chrono::Utc;
use sandgate_core::{
    Caller, Consent, Content, Custody, FailureKind, Following, Guard, Message, News, Outcome, Result, Save, StepKind,
    Suspension, Task, TaskRecord,
};

use super::{Decision, Plan, Runner, run::Interrupt, transitions};
use crate::AUDIT;

/// What a change comes to.
enum Amendment {
    Nothing,
    /// The step that waits gets this outcome.
    Reply(Outcome),
    End,
}

impl Runner {
    /// Gives a task its caller's answer. One that it has already had changes nothing. From here on, the task
    /// stands for the request with `request_key`.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        id: &str,
        by: &Caller,
        message: Message,
        question: Option<String>,
        request_key: Option<String>,
    ) -> Result<Following> {
        let (deduplicates, by) = (self.services.generation().tasks.deduplicate, by.id().to_owned());
        let answering = move |record: &mut TaskRecord| {
            if deduplicates && is_repeat(&record.task, &message) {
                return Ok(Amendment::Nothing);
            }
            let own_key = &mut record.task.control.request_key;
            *own_key = request_key.clone().or(own_key.take());
            transitions::answer(&mut record.task, &by, &message, question.as_deref()).map(Amendment::Reply)
        };
        Ok(self.amend(id, answering).await?.0)
    }

    /// Decides the call that a task holds.
    pub(crate) async fn decide(self: &Arc<Self>, id: &str, approver: &Caller, decision: Decision) -> Result<Task> {
        let (approvals, by, approved) = (self.services.generation().approvals, approver.clone(), decision.approved);
        let deciding = move |record: &mut TaskRecord| {
            transitions::decide(&mut record.task, &by, &decision, approvals).map(Amendment::Reply)
        };
        let (following, waited) = self.amend(id, deciding).await?;
        let tool = waited.as_ref().map(|waiting| waiting.step.name.as_str());
        tracing::info!(target: AUDIT, task = id, tool, approver = approver.id(), approved, "decision");
        Ok(following.task)
    }

    /// Has a task try again, if it still waits for this consent.
    pub(crate) async fn consented(self: &Arc<Self>, id: &str, consent: Consent) -> Result<Following> {
        let consenting = move |record: &mut TaskRecord| {
            if record.task.control.consent() != Some(&consent) {
                return Ok(Amendment::Nothing);
            }
            transitions::work_on(&mut record.task);
            Ok(Amendment::Reply(Ok(Content::default())))
        };
        Ok(self.amend(id, consenting).await?.0)
    }

    /// Ends the wait of the step at `path`, unless a reply has come in the same moment.
    pub(super) async fn lapse(self: &Arc<Self>, id: &str, path: &str) -> Result<()> {
        let path = path.to_owned();
        let lapsing = move |record: &mut TaskRecord| match &record.suspension {
            Some(suspension) if suspension.step.path == path => {
                transitions::lapse(&mut record.task);
                Ok(Amendment::Reply(Err(suspension.lapse.clone())))
            }
            _ => Ok(Amendment::Nothing),
        };
        self.amend(id, lapsing).await.map(drop)
    }

    /// Calls a task off, and returns it. One that had ended comes back as it was.
    pub(crate) async fn cancel(self: &Arc<Self>, id: &str, by: &Caller) -> Result<Task> {
        let by = by.id().to_owned();
        // A run here ends the task itself, with all that it has done. One elsewhere finds its lease gone.
        if let Some(run) = self.known_feed(id).and_then(|feed| feed.run()) {
            run.stop(Interrupt::Cancel { by: by.clone() });
            drop(tokio::time::timeout(std::time::Duration::from_secs(5), run.ended()).await);
        }
        let canceling = move |record: &mut TaskRecord| {
            if record.task.status.state.is_terminal() {
                return Ok(Amendment::Nothing);
            }
            transitions::cancel(&mut record.task, &by);
            Ok(Amendment::End)
        };
        let (following, waited) = self.amend(id, canceling).await?;
        // Its run has parked, or is elsewhere and will only find its lease gone, so it is counted here.
        if let Some(Suspension { step, .. }) = waited.as_ref().filter(|waited| waited.step.kind == StepKind::Approval) {
            let canceled = FailureKind::Canceled.because("the call was called off");
            let owner = Caller { name: Some(following.task.owner.clone()), ..Caller::anonymous() };
            self.services.usage.call(&owner, &step.name, Default::default(), Some(&canceled));
        }
        if let Some(Suspension { upstream_tasks, .. }) = waited
            && !upstream_tasks.is_empty()
            && let Ok(caller) = self.services.callers.current(&Plan::read(&self.record(id).await?.plan)?.caller)
        {
            for (upstream, task) in upstream_tasks {
                self.services.generation().cancel_upstream_task(&upstream, &caller, task);
            }
        }
        Ok(following.task)
    }

    /// Makes a change to the stored task, and wakes it here if it was parked. Also gives what it had waited for.
    async fn amend(
        self: &Arc<Self>,
        id: &str,
        change: impl Fn(&mut TaskRecord) -> Result<Amendment> + Send + Sync + 'static,
    ) -> Result<(Following, Option<Suspension>)> {
        let (runner, id) = (self.clone(), id.to_owned());
        self.to_the_end(async move {
            loop {
                if let Some(amended) = runner.try_to_amend(&id, &change).await? {
                    return Ok(amended);
                }
            }
        })
        .await
    }

    /// Gives none if someone else changed the task first.
    async fn try_to_amend(
        self: &Arc<Self>,
        id: &str,
        change: &(impl Fn(&mut TaskRecord) -> Result<Amendment> + Sync),
    ) -> Result<Option<(Following, Option<Suspension>)>> {
        let mut record = self.record(id).await?;
        let feed = self.feed(record.task.clone(), record.version);
        let locks = (self.taking.read().await, feed.changing.lock().await);
        feed.adopt(&record);
        let earlier_rulings = record.task.control.rulings.len();
        let amendment = change(&mut record)?;
        let waited = record.suspension.take();
        let (custody, steps) = match (amendment, &waited) {
            (Amendment::Nothing, _) => return Ok(Some((feed.follow(), None))),
            (Amendment::End, _) => (Custody::Release(None), Vec::new()),
            (Amendment::Reply(_), None) => {
                return Err(
                    FailureKind::Failed.because("the stored task is damaged: it waits, and does not say at which step")
                );
            }
            (Amendment::Reply(outcome), Some(waiting)) => {
                let custody = match record.epoch {
                    Some(_) => Custody::Keep,
                    None if self.running.is_closed() => Custody::Release(Some(Utc::now())),
                    None => Custody::Take(&self.id),
                };
                (custody, vec![Arc::new(waiting.step.clone().end(&outcome))])
            }
        };
        let (guard, ruling) = (Guard::Version(record.version), record.task.control.rulings.get(earlier_rulings));
        let save = Save {
            task: &record.task,
            suspension: None,
            guard,
            custody,
            steps: &steps,
            ruling,
            is_news: true,
            hook: None,
        };
        let Some(saved) = self.store().save(save).await.inspect_err(|_| self.doubt())? else { return Ok(None) };
        let (record, is_taken) =
            (TaskRecord { version: saved.version, epoch: saved.epoch, ..record }, matches!(custody, Custody::Take(_)));
        let runs_elsewhere = feed.adopt(&record) && !is_taken;
        let following = feed.follow();
        if is_taken {
            self.resume(feed.clone(), record);
        }
        drop(locks);
        self.after(&following.task, saved, true).await;
        if runs_elsewhere {
            self.signal(id, News::Followed).await;
        }
        Ok(Some((following, waited)))
    }
}

/// A client that gives every message the same id may well answer two questions alike.
fn is_repeat(task: &Task, message: &Message) -> bool {
    let has_one_id = task.history.first().is_some_and(|first| first.id == message.id && first != message);
    task.history.contains(message) && !(has_one_id && task.status.state.is_interrupted())
}
