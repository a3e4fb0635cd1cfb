//! What replicas tell one another of a session: notices for all of them, and letters for one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::CancelledNotificationParam;
use sandgate_core::{Result, abridge, new_id};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{HttpSession, Sessions, exchange::Reply, ids::EventId, outbox::Messages, sharing::promptly};

/// How often a replica looks for letters that no notice has told of.
const POLL: Duration = Duration::from_secs(2);

/// How often a replica that relays a quiet stream says that it is still there, and when it is taken to be gone.
const SIGN_OF_LIFE: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    /// This replica has a letter.
    Mail { to: String },
    /// The stored session has changed, or is gone.
    Changed { session: String },
    /// Its client has canceled a request.
    Canceled { session: String, notice: CancelledNotificationParam },
}

#[derive(Serialize, Deserialize)]
enum Letter {
    /// The client's reply to a question.
    Reply { session: String, question: String, reply: Reply },
    /// The client has resumed a request's stream at the sender.
    Resume { session: String, after: EventId, sender: String, relay: String },
    /// The next of that stream's messages, or only a sign of life.
    Relayed { relay: String, sender: String, message: Option<(u64, String)> },
    /// Its end: the stream has ended, or its client has gone.
    Ended { relay: String },
}

/// This replica's ends of relays, by id.
#[derive(Default)]
pub(super) struct Relays {
    receiving: Mutex<HashMap<String, Inlet>>,
    sending: Mutex<HashMap<String, AbortOnDropHandle<Result<()>>>>,
}

type Inlet = mpsc::UnboundedSender<Option<(u64, String)>>;

impl Sessions {
    /// Takes a client's reply to the replica that has asked.
    pub(super) async fn deliver(&self, session: &HttpSession, question: &str, reply: Reply) -> Result<()> {
        match self.ids.other_maker(question) {
            Some(asker) => {
                self.post(asker, &Letter::Reply { session: session.id.clone(), question: question.into(), reply })
                    .await?;
            }
            None => session.questions.settle(question, reply),
        }
        Ok(())
    }

    pub(super) async fn cancel_elsewhere(
        &self,
        session: &HttpSession,
        mut notice: CancelledNotificationParam,
    ) -> Result<()> {
        // A notice must be short.
        (notice.reason, notice.meta) = (notice.reason.map(|reason| abridge(&reason, 500)), None);
        promptly(self.tell(&Notice::Canceled { session: session.id.clone(), notice })).await
    }

    /// The rest of a request's stream, from the replica that runs the request. It is empty if there is none.
    pub(super) fn relay(self: &Arc<Self>, session: &HttpSession, after: &EventId) -> Messages {
        let Some(runner) = self.ids.other_maker(&after.stream).filter(|_| self.store.is_some()) else {
            return stream::empty().boxed();
        };
        let (relay, (inlet, outlet)) = (new_id(), mpsc::unbounded_channel());
        let mut relays = self.relays.receiving.lock();
        relays.retain(|_, inlet| !inlet.is_closed());
        relays.insert(relay.clone(), inlet);
        let (after, sender) = (after.clone(), self.ids.replica.clone());
        let letter = Letter::Resume { session: session.id.clone(), after, sender, relay };
        let (sessions, runner) = (self.clone(), runner.to_owned());
        let asking = async move {
            let outlet = sessions.post(&runner, &letter).await.ok().map(|()| outlet);
            stream::unfold(outlet, async |mut outlet| {
                let message = timeout(SILENCE, outlet.as_mut()?.recv()).await.ok()??;
                Some((message, outlet))
            })
        };
        asking.flatten_stream().filter_map(std::future::ready).boxed()
    }

    /// The other end of that.
    async fn relay_to(self: Arc<Self>, to: String, relay: String, mut messages: Messages) -> Result<()> {
        loop {
            let message = match timeout(SIGN_OF_LIFE, messages.next()).await {
                Ok(None) => return self.post(&to, &Letter::Ended { relay }).await,
                next => next.unwrap_or_default(),
            };
            self.post(&to, &Letter::Relayed { relay: relay.clone(), sender: self.ids.replica.clone(), message })
                .await?;
        }
    }

    pub(super) async fn tell(&self, notice: &Notice) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        store.broadcast(json!(notice).to_string()).await
    }

    async fn post(&self, to: &str, letter: &Letter) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        store.post(to, json!(letter).to_string()).await?;
        self.tell(&Notice::Mail { to: to.into() }).await
    }

    pub(super) async fn read_mail(self: &Arc<Self>) {
        let Some(store) = &self.store else { return };
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut notices = store.broadcasts();
        loop {
            let notice = tokio::select! {
                // One that cannot be read is from a newer replica, and like any other may be lost.
                Some(notice) = notices.next() => serde_json::from_str(&notice).ok(),
                _ = poll.tick() => (!self.open.lock().is_empty()).then(|| Notice::Mail { to: self.ids.replica.clone() }),
            };
            match notice {
                Some(Notice::Mail { to }) if to == self.ids.replica => {
                    let letters = store.collect(&to).await.unwrap_or_default();
                    letters
                        .iter()
                        .filter_map(|letter| serde_json::from_str(letter).ok())
                        .for_each(|own| self.act_on(own));
                }
                Some(Notice::Changed { session }) => {
                    self.known(&session).into_iter().for_each(|own| self.catch_up(own))
                }
                Some(Notice::Canceled { session, notice }) => {
                    self.known(&session).map(|session| session.cancel(&notice));
                }
                Some(Notice::Mail { .. }) | None => {}
            }
        }
    }

    fn act_on(self: &Arc<Self>, letter: Letter) {
        match letter {
            Letter::Reply { session, question, reply } => {
                if let Some(session) = self.known(&session) {
                    session.questions.settle(&question, reply);
                }
            }
            Letter::Resume { session, after, sender, relay } => {
                let outbox = self.known(&session).and_then(|session| session.stream(&after.stream));
                let messages =
                    outbox.map_or_else(|| stream::empty().boxed(), |outbox| outbox.read(after.number).boxed());
                let mut sending = self.relays.sending.lock();
                sending.retain(|_, task| !task.is_finished());
                sending.insert(
                    relay.clone(),
                    AbortOnDropHandle::new(tokio::spawn(self.clone().relay_to(sender, relay, messages))),
                );
            }
            Letter::Relayed { relay, sender, message } => {
                if self.relays.receiving.lock().get(&relay).is_none_or(|inlet| inlet.send(message).is_err()) {
                    let sessions = self.clone();
                    tokio::spawn(async move { sessions.post(&sender, &Letter::Ended { relay }).await });
                }
            }
            Letter::Ended { relay } => {
                self.relays.receiving.lock().remove(&relay);
                self.relays.sending.lock().remove(&relay);
            }
        }
    }
}
