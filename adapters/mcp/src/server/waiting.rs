//! A request that waits for its task: to the end if it can, and otherwise for as long as a client is likely to.

use std::time::Duration;

use sandgate_core::{Consent, Content, Event, Following, Object, Question, Result, Task, Update, Watcher};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Client, Visitor,
    calls::Completion,
    deciding,
    repeats::{self, Claim},
    tasks::{OWN_STATE, answer, open_question, outcome},
};
use crate::forms::Inquiry;

/// `rmcp` ends a request before it hands us the notification that says why.
const CANCEL_NOTICE: Duration = Duration::from_secs(1);

pub(super) struct Waiting<'a> {
    pub(super) visitor: &'a Visitor,
    pub(super) client: &'a Client,
    pub(super) following: Following,
    pub(super) claim: Claim,
    /// When a request whose task has waited elsewhere is answered, however the task stands.
    pub(super) deadline: Option<Instant>,
    /// The id of the hold that its client was last asked about.
    pub(super) asked_of: Option<String>,
}

impl Waiting<'_> {
    pub(super) async fn see_through(mut self) -> Result<Completion> {
        let client = self.client;
        match client.canceled.run_until_cancelled(self.follow()).await {
            Some(reply) => reply,
            None => self.abandon().await,
        }
    }

    /// Puts the task's questions to the client. One that the client cannot be asked is the result.
    async fn follow(&mut self) -> Result<Completion> {
        let client = self.client;
        let (mut was_held, mut has_waited) = (false, self.claim == Claim::Joined);
        // One that comes back from a round has shown its user the link.
        let mut linked = self.following.task.status.message.clone().filter(|_| self.claim == Claim::Resumed);
        loop {
            if self.following.task.is_held()
                && !was_held
                && let Some(earlier) = self.twin().await?
            {
                self.visitor.agent().cancel(&self.visitor.caller, &self.following.task.id).await?;
                (self.following, self.claim, has_waited) = (earlier, Claim::Joined, true);
            }
            let task = &self.following.task;
            let id = task.id.clone();
            if task.is_held() {
                client.note_hold(format!("The call waits for an approver, as task {id}."));
            } else if was_held && !task.status.state.is_terminal() {
                client.note("The call no longer waits.".into());
            }
            (was_held, has_waited) = (task.is_held(), has_waited || task.control.waits_elsewhere());
            if let Some((hold, form)) = deciding::form(self.visitor, client, task)
                && self.asked_of.replace(hold.clone()).as_ref() != Some(&hold)
            {
                if client.is_stateless() {
                    return Ok(round(task, &hold, &form));
                }
                self.ask_for_decision(&form).await?;
                continue;
            }
            if task.control.consent().is_some() && linked != task.status.message {
                linked.clone_from(&task.status.message);
                match self.ask_for_consent().await? {
                    Some(reply) => return Ok(reply),
                    None => continue,
                }
            }
            if let Some((question, inquiry)) = open_question(task) {
                repeats::hand_over(self.visitor, task).await?;
                if !client.can_answer(&inquiry) {
                    if has_waited && client.is_connected() {
                        repeats::collect(self.visitor, task).await;
                    }
                    return Ok(Completion::Done(Ok(Content::clone(&question.content))));
                }
                if client.is_stateless() {
                    return Ok(round(task, &question.id, &inquiry));
                }
                let content = client.inquire(&inquiry, None).await.unwrap_or_else(|_| declined());
                self.following = answer(self.visitor, &id, &question.id, content).await?;
            }
            match until(self.deadline.filter(|_| has_waited), self.following.next()).await {
                Some(Some(Event::Progress(progress))) => client.update(Update::Progress(progress)),
                Some(Some(_)) => {}
                Some(None) if self.following.task.status.state.is_terminal() || !has_waited => {
                    repeats::hand_over(self.visitor, &self.following.task).await?;
                    return Ok(self.ended().await);
                }
                _ => return Ok(self.pending()),
            }
        }
    }

    /// The task of the same request, if that was sent twice before either was held, and the other was held first.
    async fn twin(&mut self) -> Result<Option<Following>> {
        let task = &self.following.task;
        let Some(key) =
            task.control.request_key.as_ref().filter(|_| self.claim == Claim::Made && task.control.holds == 1)
        else {
            return Ok(None);
        };
        let agent = self.visitor.agent();
        let is_anothers = agent.task_with_key(key).await?.is_some_and(|holder| holder.id != task.id);
        if is_anothers { agent.rejoin(key).await } else { Ok(None) }
    }

    /// Returns when the client has responded or failed to, or when the hold has ended in another way.
    async fn ask_for_decision(&mut self, form: &Inquiry) -> Result<()> {
        let (task, following) = (self.following.task.clone(), &mut self.following);
        let decided_elsewhere =
            async { while following.task.control.hold() == task.control.hold() && following.next().await.is_some() {} };
        let responses = tokio::select! {
            responses = self.client.responses_to(form, None) => responses.unwrap_or_default(),
            () = decided_elsewhere => return Ok(()),
        };
        if let Some(following) = deciding::decide(self.visitor, self.client, &task, &responses).await? {
            self.following = following;
            // The person's time to think is not the call's.
            self.deadline = self.deadline.map(|_| Instant::now() + self.visitor.agent().patience());
        }
        Ok(())
    }

    /// Gives the reply, unless the user is on their way to the link and the request should wait.
    async fn ask_for_consent(&mut self) -> Result<Option<Completion>> {
        let (client, task) = (self.client, self.following.task.clone());
        let (Some(Consent { url: Some(url), advice, .. }), Some(message), true) =
            (task.control.consent(), &task.status.message, client.opens_urls())
        else {
            return Ok(Some(self.pending()));
        };
        let mut params = json!({"mode": "url", "url": url, "message": advice});
        if client.is_stateless() {
            return Ok(Some(round(&task, &message.id, &Inquiry::of_one(&message.id, params))));
        }
        params["elicitationId"] = message.id.as_str().into();
        let inquiry = Inquiry::of_one(&message.id, params);
        let asking = async {
            tokio::select! {
                response = client.inquire(&inquiry, None) => response.map(Some),
                _ = self.following.next() => Ok(None),
            }
        };
        match until(self.deadline, asking).await {
            Some(Ok(Some(response))) if response.metadata.contains_key(Question::DECLINE) => {
                self.following = answer(self.visitor, &task.id, &message.id, response).await?;
            }
            Some(Ok(_)) => {}
            None | Some(Err(_)) => return Ok(Some(self.pending())),
        }
        Ok(None)
    }

    fn pending(&self) -> Completion {
        Completion::Done(Err(repeats::pending(&self.visitor.caller, &self.following.task)))
    }

    async fn ended(&mut self) -> Completion {
        let task = &self.following.task;
        // A client that has gone will ask again.
        if (has_waited(task) || self.claim == Claim::Joined)
            && task.status.state.is_terminal()
            && self.client.is_connected()
        {
            repeats::collect(self.visitor, task).await;
        }
        let outcome = outcome(task.clone());
        Completion::Done(if self.claim == Claim::Joined { repeats::dated(outcome, task) } else { outcome })
    }

    /// The request is over with no answer. A task that the same request can find goes on, unless it was called off.
    async fn abandon(&mut self) -> Result<Completion> {
        let Self { visitor, client, following: Following { task, .. }, claim, .. } = &*self;
        let goes_on = match (claim, task.control.request_key.is_some() && has_waited(task)) {
            (Claim::Joined, _) => true,
            (_, true) => tokio::time::timeout(CANCEL_NOTICE, client.withdrawn.cancelled()).await.is_err(),
            (_, false) => false,
        };
        if goes_on {
            return Ok(self.pending());
        }
        let canceled = visitor.agent().cancel(&visitor.caller, &task.id).await?;
        repeats::collect(visitor, &canceled).await;
        Err(canceled.status.failure())
    }
}

/// A request for consent that is over has left its message in the history.
fn has_waited(task: &Task) -> bool {
    task.control.holds > 0 || task.control.waits_elsewhere() || task.history.len() > 1
}

async fn until<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}

fn round(task: &Task, message: &str, inquiry: &Inquiry) -> Completion {
    let state = format!("{OWN_STATE}{}.{message}", task.id);
    Completion::Round(json!({"inputRequests": inquiry.requests, "requestState": state}))
}

pub(super) fn declined() -> Content {
    Content { metadata: Object::from_iter([(Question::DECLINE.into(), Value::Bool(true))]), ..Content::text("") }
}
