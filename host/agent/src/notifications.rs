//! What upstreams say unasked: it is announced, and the model acts on what the operator has instructions for.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sandgate_core::{
    Announcement, Answer, Audience, Caller, Change, Content, ConversationId, FailureKind, Holder, Identity, LabelSet,
    Labels, Notice, Primitive, Result, Sender, Template, Tool, Turn, Unwatched, Write,
};
use serde_json::{Value, json};
use tokio::{
    sync::{broadcast, mpsc},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Generation, Source,
    chat::{self, Loop, Offered, Opening},
    journal::Stop,
    pipeline::{Services, Site},
    sources::Kind,
};

/// Notifications that wait for the model. Further ones are dropped, with a warning.
const BACKLOG: usize = 100;
/// A report enters the conversations that were this recently active, up to this many.
const ACTIVE_FOR: Duration = Duration::from_secs(3600);
const MAX_ACTIVE: usize = 1000;

const BRIEF: &str = "You handle a notification for a user who is not watching. Follow their instructions, using your \
    tools where that helps. They see only what you pass to the tool notification_feedback.";

pub(crate) struct Notifications {
    services: Arc<Services>,
    announcements: broadcast::Sender<Addressed<Announcement>>,
    backlog: mpsc::Sender<Job>,
    listeners: Mutex<JoinSet<()>>,
    /// Each active conversation's caller, and its last message's time.
    active: Mutex<HashMap<ConversationId, (Identity, Instant)>>,
    closed: CancellationToken,
}

type Addressed<T> = (Audience, T);

/// A notification that the model is to act on.
struct Job {
    audience: Audience,
    /// The callers that have used the connection that it came on, unless that is shared.
    users: Vec<Identity>,
    upstream: String,
    prompt: String,
}

impl Notifications {
    pub(crate) fn new(services: Arc<Services>) -> Arc<Self> {
        let (backlog, mut jobs) = mpsc::channel(BACKLOG);
        let notifications = Arc::new(Self {
            services,
            announcements: broadcast::Sender::new(256),
            backlog,
            listeners: Mutex::default(),
            active: Mutex::default(),
            closed: CancellationToken::new(),
        });
        let weak = Arc::downgrade(&notifications);
        tokio::spawn(async move {
            while let (Some(job), Some(notifications)) = (jobs.recv().await, weak.upgrade()) {
                if let Err(failure) = notifications.act_on(job).await {
                    tracing::warn!("a notification was not handled: {failure}");
                }
            }
        });
        notifications
    }

    /// Listens to this generation's sources, in place of the last one's.
    pub(crate) fn follow(self: &Arc<Self>, generation: &Generation) {
        let mut listeners = JoinSet::new();
        let (mut catalog, announcements) = (generation.catalog.subscribe(), self.announcements.clone());
        listeners.spawn(async move {
            loop {
                drop(announcements.send((Audience::default(), Announcement::ToolsChanged)));
                if catalog.changed().await.is_err() {
                    return;
                }
            }
        });
        for source in &generation.sources {
            listeners.spawn(listen(Arc::downgrade(self), Arc::downgrade(source), received(source.notices.subscribe())));
        }
        *self.listeners.lock() = listeners;
    }

    /// What the caller may hear. With `shared`, one that is no admin hears notifications too.
    pub(crate) fn subscribe(&self, caller: &Caller, shared: bool) -> BoxStream<'static, Announcement> {
        let hears = move |(listener, (audience, announcement)): (Caller, Addressed<Announcement>)| {
            let (hears_any, hears_all) = (listener.admin || shared, listener.admin && listener.agent_id.is_none());
            let addressed = hears_all || (hears_any && audience.includes(&listener.identity()));
            std::future::ready((addressed || announcement == Announcement::ToolsChanged).then_some(announcement))
        };
        self.heard_by(caller).filter_map(hears).boxed()
    }

    /// What is said on the connections that this caller shares, with the rights that it has by then.
    pub(crate) fn on_connections_of(&self, caller: &Caller) -> BoxStream<'static, (Caller, Announcement)> {
        let own = |(listener, (audience, announcement)): (Caller, Addressed<Announcement>)| {
            std::future::ready(audience.includes(&listener.identity()).then_some((listener, announcement)))
        };
        self.heard_by(caller).filter_map(own).boxed()
    }

    /// The changes to lists among that.
    pub(crate) fn changes(&self, caller: &Caller) -> BoxStream<'static, Change> {
        let change = |announcement| match announcement {
            Announcement::ToolsChanged => Some(Change::Tools),
            Announcement::Report { .. } => None,
            Announcement::Notification { method, .. } => match method.as_str() {
                "notifications/resources/list_changed" => Some(Change::Primitive(Primitive::Resources)),
                "notifications/prompts/list_changed" => Some(Change::Primitive(Primitive::Prompts)),
                _ => None,
            },
        };
        self.on_connections_of(caller).filter_map(move |(_, heard)| std::future::ready(change(heard))).boxed()
    }

    /// Each announcement, with the rights that the caller has by then. They end when it has none.
    fn heard_by(&self, caller: &Caller) -> impl futures::Stream<Item = (Caller, Addressed<Announcement>)> + use<> {
        let callers = self.services.callers.clone();
        let with_rights = move |listener: &mut Caller, heard| {
            let renewed = callers.renew(listener).map(|renewed| renewed.unwrap_or_else(|| listener.clone()));
            std::future::ready(renewed.ok().map(|listener| (listener, heard)))
        };
        let heard = received(self.announcements.subscribe()).take_until(self.closed.clone().cancelled_owned());
        heard.scan(caller.clone(), with_rights)
    }

    /// Notes a message, so that reports can enter its conversation.
    pub(crate) fn saw(&self, conversation: &ConversationId, caller: &Caller) {
        let mut active = self.active.lock();
        active.insert(conversation.clone(), (caller.identity(), Instant::now()));
        if active.len() > MAX_ACTIVE
            && let Some(oldest) = active.iter().min_by_key(|(_, (_, at))| *at).map(|(context, _)| context.clone())
        {
            active.remove(&oldest);
        }
    }

    /// Ends every subscription.
    pub(crate) fn close(&self) {
        self.closed.cancel();
    }

    /// Who the model acts as: the one caller whose connection it is. Where several may claim its agent id, it has only
    /// what all of them have.
    fn caller_for(&self, users: &[Identity]) -> Result<Caller> {
        let mut known: Vec<_> = users.iter().filter_map(|user| self.services.callers.current(user).ok()).collect();
        if known.is_empty() && !users.is_empty() {
            return Err(FailureKind::Denied.because("the config no longer has the caller whose connection it came on"));
        }
        if known.len() == 1 {
            return Ok(known.remove(0));
        }
        let mut caller = Caller { name: Some("notifications".into()), ..Caller::anonymous() };
        for user in known {
            let (agent_id, roles) = (Template::label(&user).parse().ok(), [&caller.roles[..], &user.roles].concat());
            caller = Caller { agent_id, roles, ..caller.no_wider_than(user) };
        }
        Ok(caller)
    }

    async fn act_on(&self, Job { audience, users, upstream, prompt }: Job) -> Result<()> {
        let site = Site::main(&self.services);
        let agent = &site.agent;
        let no_model =
            || FailureKind::Unavailable.because("it has instructions, but the agent has no model to follow them");
        let model = agent.model.as_ref().ok_or_else(no_model)?;
        let caller = self.caller_for(&users)?;
        let scope = site.scope(caller, Sender::Person, Arc::new(Unwatched));
        scope.label(LabelSet::BOTH, &format!("a notification of {upstream}")).await?;

        let schema = json!({"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]});
        let feedback = Tool::new("notification_feedback", "Tells the user something about the notification.", schema);
        let reports = Mutex::new(Vec::new());
        let report = |arguments: &Value| {
            let text =
                arguments["message"].as_str().ok_or_else(|| FailureKind::Invalid.because("`message` must be text"))?;
            reports.lock().push(text.to_owned());
            Ok(Content::text("The user will be told."))
        };
        let hidden = chat::role_tools(agent);
        let (access, tools) = (chat::model_access(agent, &hidden), Offered::AllAnd(&feedback, &report));
        let opening =
            Opening { instructions: Some(BRIEF.into()), message: Some(Content::text(prompt)), ..Opening::default() };
        let run = Loop { scope: &scope, model, access, tools, keeper: None, charge: &|_| Ok(()) }.run(opening).await;
        for text in reports.into_inner() {
            self.report(audience.clone(), text, &scope.labels()).await;
        }
        run.map(drop).map_err(Stop::without_task)
    }

    async fn report(&self, audience: Audience, text: String, labels: &Labels) {
        let is_concerned = |(caller, at): &(Identity, Instant)| at.elapsed() < ACTIVE_FOR && audience.includes(caller);
        let conversations: Vec<_> =
            self.active.lock().iter().filter(|(_, seen)| is_concerned(seen)).map(|(id, _)| id.clone()).collect();
        let turn = &Turn::Assistant(Answer::text(&text));
        let writes = conversations.iter().map(|conversation| async move {
            let store = &self.services.store;
            store.raise_labels(&[Holder::Conversation(conversation.clone())], labels, None).await?;
            store.write(Write::Turn { conversation, task: None, turn, whole: None }, None).await
        });
        for failure in futures::future::join_all(writes).await.into_iter().filter_map(Result::err) {
            tracing::error!("{failure}");
        }
        drop(self.announcements.send((audience, Announcement::Report { text })));
    }
}

async fn listen(hub: Weak<Notifications>, source: Weak<Source>, mut notices: BoxStream<'static, Notice>) {
    while let (Some(notice), Some(hub), Some(source)) = (notices.next().await, hub.upgrade(), source.upgrade()) {
        let (Notice::Notification { method, params, audience, users }, Kind::Upstream(upstream)) =
            (notice, &source.kind)
        else {
            continue;
        };
        let instructions = upstream.instructions.get(&method);
        if let Some(lines) = instructions {
            let content = json!({"server": source.name, "method": method, "params": params});
            let prompt =
                format!("Instructions from the user:\n{}\n\nNotification content:\n{content}", lines.join("\n"));
            if hub
                .backlog
                .try_send(Job { audience: audience.clone(), users, upstream: source.name.clone(), prompt })
                .is_err()
            {
                tracing::warn!(method, "{source}: a notification was dropped, because {BACKLOG} wait for the model");
            }
        }
        let (upstream, monitored) = (source.name.clone(), instructions.is_some());
        drop(hub.announcements.send((audience, Announcement::Notification { upstream, method, params, monitored })));
    }
}

fn received<T: Clone + Send + 'static>(receiver: broadcast::Receiver<T>) -> BoxStream<'static, T> {
    let next = async |mut receiver: broadcast::Receiver<T>| loop {
        match receiver.recv().await {
            Ok(item) => return Some((item, receiver)),
            Err(broadcast::error::RecvError::Lagged(missed)) => tracing::warn!(missed, "a listener fell behind"),
            Err(broadcast::error::RecvError::Closed) => return None,
        }
    };
    futures::stream::unfold(receiver, next).boxed()
}
