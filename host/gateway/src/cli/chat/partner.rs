//! Who is talked to: the configured agent in this process, or any agent over A2A.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sandgate_a2a::A2aClient;
use sandgate_agent::Decision;
use sandgate_core::{
    Agent, AgentId, AgentReply, Announcement, Caller, Content, Event, FailureKind, Hold, Incoming, Outgoing,
    RemoteAgent, Result, Task, TaskState, Unwatched, Update, UpstreamCall, Watcher, abridge, new_id,
};
use serde_json::Value;

use super::deciding::Decider;
use crate::{
    Gateway,
    cli::{api::Api, operator::confirm, remote::with_key_advice},
};

const RESUBSCRIBE: Duration = Duration::from_secs(5);

pub(super) enum Partner {
    Own { gateway: Gateway, agent: Arc<dyn Agent>, caller: Box<Caller> },
    Remote { client: Arc<A2aClient>, card: Value, api: Api },
}

impl Partner {
    pub(super) fn own(gateway: Gateway, agent_id: Option<AgentId>) -> Self {
        Self::Own {
            agent: gateway.runtime.main_agent(),
            gateway,
            caller: Box::new(Caller { agent_id, ..Caller::local() }),
        }
    }

    pub(super) async fn remote(client: A2aClient, api: Api) -> Result<Self> {
        let card = tokio::time::timeout(Duration::from_secs(30), client.card()).await;
        let card = card.map_err(|_| FailureKind::Timeout.because("the agent did not send its card within 30s"))?;
        Ok(Self::Remote { card: card.map_err(with_key_advice)?, client: Arc::new(client), api })
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Own { agent, .. } => agent.profile().name.clone(),
            Self::Remote { card, .. } => text(&card["name"]),
        }
    }

    pub(super) async fn takes_slash_commands(&self) -> bool {
        matches!(self, Self::Remote { client, .. } if client.takes_slash_commands().await)
    }

    pub(super) fn tools(&self) -> Vec<[String; 2]> {
        match self {
            Self::Own { agent, caller, .. } => agent
                .model_tools(caller)
                .into_iter()
                .flat_map(|(_, tools)| tools)
                .map(|tool| [tool.name, abridge(&tool.description, 100)])
                .collect(),
            Self::Remote { card, .. } => card["skills"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|skill| [text(&skill["id"]), text(&skill["description"])])
                .collect(),
        }
    }

    pub(super) fn servers(&self) -> Vec<[String; 3]> {
        match self {
            Self::Own { gateway, .. } => {
                let sources = gateway.runtime.generation().sources().into_iter();
                sources
                    .map(|source| {
                        [
                            source.name,
                            source.kind.into(),
                            source.error.unwrap_or_else(|| format!("{} tools", source.tools)),
                        ]
                    })
                    .collect()
            }
            Self::Remote { card, .. } => {
                vec![[self.name(), text(&card["supportedInterfaces"][0]["url"]), text(&card["description"])]]
            }
        }
    }

    /// What the agent says unasked.
    pub(super) fn notifications(&self) -> BoxStream<'static, String> {
        match self {
            Self::Own { agent, caller, .. } => {
                let report = async |announcement| {
                    if let Announcement::Report { text } = announcement { Some(text) } else { None }
                };
                agent.announcements(caller).filter_map(report).boxed()
            }
            Self::Remote { client, .. } => {
                let subscriptions = stream::unfold((client.clone(), Duration::ZERO), async |(client, pause)| {
                    tokio::time::sleep(pause).await;
                    // An agent that is away shows when it is next spoken to.
                    let lines = client.notifications().await.unwrap_or_else(|_| Some(stream::empty().boxed()))?;
                    Some((lines, (client, RESUBSCRIBE)))
                });
                subscriptions.flatten().boxed()
            }
        }
    }

    /// Dropping the future cancels the task.
    pub(super) async fn send(&self, message: Outgoing, watcher: Arc<dyn Watcher>) -> Result<AgentReply> {
        let (gateway, agent, caller) = match self {
            Self::Remote { client, api, .. } => {
                // It has passed no gateway: these are a person's own words.
                let (message, decider) = (Outgoing { id: Some(new_id()), hops: 0, ..message }, Decider::new(watcher));
                let with = UpstreamCall {
                    caller: &Caller::local(),
                    watcher: &(decider.clone() as _),
                    model: None,
                    message: &[],
                };
                return tokio::select! {
                    reply = client.send(with, message.clone()) => reply.map_err(with_key_advice),
                    interrupted = decider.attend(api, &message) => Err(interrupted),
                };
            }
            Self::Own { gateway, agent, caller } => (gateway, agent, caller),
        };
        let Outgoing { content, task_id, context_id, .. } = message;
        let mut following = agent
            .send(
                Caller::clone(caller),
                Incoming { message_id: new_id(), content, task_id, context_id, ..Incoming::default() },
            )
            .await?;
        let mut running = Running(Some((gateway.clone(), following.task.id.clone())));
        while !following.task.status.state.is_interrupted() {
            match following.next().await {
                Some(Event::Progress(step)) => watcher.update(Update::Progress(step)),
                Some(Event::Output { chunk, append, .. }) => {
                    if !append {
                        watcher.update(Update::Retract);
                    }
                    watcher.update(Update::Output(sandgate_core::Part::Text(chunk.to_text())));
                }
                Some(Event::Status { .. }) => decide_held_call(gateway, &following.task).await?,
                None => break,
            }
        }
        running.0 = None;
        let Task { id, context_id, status, answer, .. } = following.task;
        let content = if status.state == TaskState::Completed {
            answer
        } else {
            status.message.map(|message| Content::clone(&message.content)).unwrap_or_default()
        };
        Ok(AgentReply { state: status.state, content, task_id: Some(id), context_id: Some(context_id) })
    }

    pub(super) async fn leave(&self, last: Option<&AgentReply>) {
        match (self, last) {
            (Self::Own { gateway, .. }, _) => gateway.runtime.shutdown(Duration::ZERO).await,
            (Self::Remote { .. }, Some(last)) if self.takes_slash_commands().await => {
                let farewell = Outgoing { context_id: last.context_id.clone(), ..Outgoing::new(Content::text("/bye")) };
                // Such a server ends the session by itself in time.
                drop(tokio::time::timeout(Duration::from_secs(2), self.send(farewell, Arc::new(Unwatched))).await);
            }
            (Self::Remote { .. }, _) => {}
        }
    }
}

/// The person at the terminal is the operator, and so the approver too.
async fn decide_held_call(gateway: &Gateway, task: &Task) -> Result<()> {
    if !task.is_held() {
        return Ok(());
    }
    let task = gateway.runtime.task(&Caller::local(), &task.id).await?;
    let Some(Hold { id, call, .. }) = task.control.hold() else { return Ok(()) };
    let answer = confirm(&call.summary, &abridge(call.tool.as_str(), 100), &call.arguments).await?;
    let reason = answer.is_none().then(|| "there is no terminal to ask at".into());
    let decision = Decision { approved: answer == Some(true), reason, call: Some(id.clone()) };
    gateway.runtime.decide(&Caller::local(), &task.id, decision).await.map(drop)
}

fn text(value: &Value) -> String {
    abridge(value.as_str().unwrap_or_default(), 100)
}

struct Running(Option<(Gateway, String)>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((gateway, id)) = self.0.take() {
            tokio::spawn(async move { gateway.runtime.cancel(&Caller::local(), &id).await.ok() });
        }
    }
}
