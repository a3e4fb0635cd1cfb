//! What upstreams say unasked: it is announced, and the model acts on what the operator has instructions for.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sandgate_core::{
    Announcement, Answer, Caller, Change, Content, ContextKey, FailureKind, Notice, Prompt, Shelf, Template, Tool,
    Turn, Unwatched, Write,
};
use serde_json::{Value, json};
use tokio::{
    sync::{broadcast, mpsc},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{
    AgentSpec, Toolbox,
    call::{Scope, Services},
    chat::{self, Loop, Offered},
    sources::{Kind, Raw},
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
    /// Each active conversation's caller label, and its last message's time.
    active: Mutex<HashMap<ContextKey, (String, Instant)>>,
    closed: CancellationToken,
}

/// With the label of the one caller that it is for, if it is not for all.
type Addressed<T> = (Option<String>, T);

struct Job {
    toolbox: Arc<Toolbox>,
    audience: Option<String>,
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
                notifications.act_on(job).await;
            }
        });
        notifications
    }

    /// Listens to this generation's sources, in place of the last one's.
    pub(crate) fn follow(self: &Arc<Self>, toolbox: &Arc<Toolbox>) {
        let mut listeners = JoinSet::new();
        let (mut catalog, announcements) = (toolbox.catalog.subscribe(), self.announcements.clone());
        listeners.spawn(async move {
            while {
                drop(announcements.send((None, Announcement::ToolsChanged)));
                catalog.changed().await.is_ok()
            } {}
        });
        for (place, source) in toolbox.sources.iter().enumerate() {
            let notices = received(source.notices.subscribe());
            listeners.spawn(listen(Arc::downgrade(self), Arc::downgrade(toolbox), place, notices));
        }
        *self.listeners.lock() = listeners;
    }

    pub(crate) fn subscribe(&self, caller: &Caller, shared: bool) -> BoxStream<'static, Announcement> {
        let hears = move |(listener, (audience, announcement)): (Caller, Addressed<Announcement>)| {
            let (hears_any, hears_all) = (listener.admin || shared, listener.admin && listener.agent_id.is_none());
            let addressed =
                hears_all || (hears_any && audience.is_none_or(|audience| Template::is_in(&audience, &listener)));
            std::future::ready((addressed || announcement == Announcement::ToolsChanged).then_some(announcement))
        };
        self.heard_by(caller).filter_map(hears).boxed()
    }

    /// The changes that upstreams tell of, on connections that this caller shares.
    pub(crate) fn changes(&self, caller: &Caller) -> BoxStream<'static, Change> {
        let change = |(listener, (audience, announcement)): (Caller, Addressed<Announcement>)| match announcement {
            _ if audience.is_some_and(|audience| !Template::is_in(&audience, &listener)) => None,
            Announcement::ToolsChanged => Some(Change::Tools),
            Announcement::Report { .. } => None,
            Announcement::Notification { upstream, method, params, .. } => {
                match method.strip_prefix("notifications/")? {
                    "resources/list_changed" => Some(Change::Shelf(Shelf::Resources)),
                    "prompts/list_changed" => Some(Change::Shelf(Shelf::Prompts)),
                    "resources/updated" if listener.tools.contains(&Raw::Shelf(Shelf::Resources).id(&upstream)) => {
                        Some(Change::Resource { upstream, uri: params["uri"].as_str()?.into() })
                    }
                    _ => None,
                }
            }
        };
        self.heard_by(caller).filter_map(move |heard| std::future::ready(change(heard))).boxed()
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
    pub(crate) fn saw(&self, context: &ContextKey, caller: &Caller, agent: &AgentSpec) {
        if !agent.share_notifications {
            return;
        }
        let mut active = self.active.lock();
        active.insert(context.clone(), (Template::label(caller).into(), Instant::now()));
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

    async fn act_on(&self, Job { toolbox, audience, prompt }: Job) {
        let agent = toolbox.main.clone();
        let Some(model) = &agent.model else {
            return tracing::warn!("a notification has instructions, but the agent has no model to follow them");
        };
        let agent_id = audience.as_deref().and_then(|label| label.parse().ok());
        let caller = Caller { name: Some("notifications".into()), agent_id, ..Caller::anonymous() };
        let scope = Scope::new(toolbox, self.services.clone(), agent.clone(), caller, None, Arc::new(Unwatched));

        let schema = json!({"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]});
        let feedback = Tool::new("notification_feedback", "Tells the user something about the notification.", schema);
        let reports = Mutex::new(Vec::new());
        let report = |arguments: &Value| {
            let text =
                arguments["message"].as_str().ok_or_else(|| FailureKind::Invalid.because("`message` must be text"))?;
            reports.lock().push(text.to_owned());
            Ok(Content::text("The user will be told."))
        };
        let hidden = chat::role_tools(&agent);
        let (reach, tools) = (chat::model_reach(&agent, &hidden), Offered::AllAnd(&feedback, &report));
        let turns = vec![Turn::User(Content::text(prompt))];
        let prompt = Prompt { instructions: Some(BRIEF.into()), turns, ..Prompt::default() };
        if let Err(failure) =
            (Loop { scope: &scope, model, reach, tools, keep: None, charge: &|_| Ok(()) }).run(prompt, 0).await
        {
            tracing::warn!("a notification was not handled: {failure}");
        }
        for text in reports.into_inner() {
            self.report(audience.clone(), text).await;
        }
    }

    async fn report(&self, audience: Option<String>, text: String) {
        let concerned = |(label, at): &(String, Instant)| {
            at.elapsed() < ACTIVE_FOR && audience.as_ref().is_none_or(|audience| audience == label)
        };
        let contexts: Vec<_> =
            self.active.lock().iter().filter(|(_, seen)| concerned(seen)).map(|(context, _)| context.clone()).collect();
        let turn = [Turn::Assistant(Answer { text: text.clone(), ..Answer::default() })];
        for stored in futures::future::join_all(
            contexts.iter().map(|context| self.services.store.write(Write::Turns(context, &turn), None)),
        )
        .await
        {
            stored.map(drop).unwrap_or_else(|failure| tracing::error!("{failure}"));
        }
        drop(self.announcements.send((audience, Announcement::Report { text })));
    }
}

async fn listen(
    hub: Weak<Notifications>,
    toolbox: Weak<Toolbox>,
    place: usize,
    mut notices: BoxStream<'static, Notice>,
) {
    while let (Some(notice), Some(hub), Some(toolbox)) = (notices.next().await, hub.upgrade(), toolbox.upgrade()) {
        let source = toolbox.sources[place].clone();
        let (Notice::Notification { method, params, audience }, Kind::Upstream(upstream)) = (notice, &source.kind)
        else {
            continue;
        };
        let instructions = upstream.instructions.get(&method);
        if let Some(lines) = instructions {
            let content = json!({"server": source.name, "method": method, "params": params});
            let prompt =
                format!("Instructions from the user:\n{}\n\nNotification content:\n{content}", lines.join("\n"));
            if hub.backlog.try_send(Job { toolbox, audience: audience.clone(), prompt }).is_err() {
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
