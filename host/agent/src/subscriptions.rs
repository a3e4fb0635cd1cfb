//! Subscriptions to resources. They belong to the runtime, so one outlasts the upstream's process and a reload.

use std::sync::{Arc, Weak};

use futures::{StreamExt, channel::oneshot, stream::BoxStream};
use sandgate_core::{
    Announcement, Caller, FailureKind, OnUpdate, Primitive, Result, Sender, Subscription, ToolCall, Unwatched,
};
use serde_json::json;

use crate::{
    Source,
    journal::Stop,
    pipeline::{Scope, Services, Site},
    resources,
    sources::Raw,
};

/// One client's interest in one resource. It holds no generation, and so keeps no old process alive.
pub(crate) struct Subscriber {
    pub(crate) services: Arc<Services>,
    pub(crate) agent: String,
    pub(crate) caller: Caller,
    pub(crate) sender: Sender,
    pub(crate) uri: String,
    pub(crate) on_update: OnUpdate,
}

/// The upstream that a subscription was made at, and its edition then.
struct Holder {
    name: String,
    source: Weak<Source>,
}

impl Subscriber {
    /// Subscribes. `news` is what is said on the caller's connections, with the rights that it has by then.
    pub(crate) async fn start(self, news: BoxStream<'static, (Caller, Announcement)>) -> Result<Subscription> {
        let holder = self.request(&self.scope()?, "subscribe", None).await?;
        let ((keep, dropped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        tokio::spawn(async move {
            let holder = self.follow(holder, news.take_until(dropped).boxed()).await;
            let mut ending = Ok(());
            if self.is_current(&holder) {
                ending = self.request_aside("unsubscribe", Some(&holder.name)).await.map(drop);
            }
            if let Err(Err(failure)) = end.send(ending) {
                tracing::debug!("a subscription was not ended: {failure}");
            }
        });
        Ok(Subscription { keep, ended })
    }

    /// Passes updates on, and subscribes again when a reload replaces the upstream. Gives the one that it has at the end.
    async fn follow(&self, mut holder: Holder, mut news: BoxStream<'_, (Caller, Announcement)>) -> Holder {
        while let Some((caller, announcement)) = news.next().await {
            match announcement {
                Announcement::Notification { upstream, method, params, .. }
                    if upstream == holder.name
                        && method == "notifications/resources/updated"
                        && params["uri"] == self.uri
                        && caller.tools.contains(&Raw::Primitive(Primitive::Resources).id(&upstream)) =>
                {
                    (self.on_update)();
                }
                Announcement::ToolsChanged if !self.is_current(&holder) => {
                    // Many servers accept any URI, so another is asked only if the config no longer has this one.
                    let is_there = self.services.generation().sources.iter().any(|source| source.name == holder.name);
                    match self.request_aside("subscribe", is_there.then_some(&holder.name)).await {
                        Ok(next) => holder = next,
                        Err(failure) => tracing::warn!("a subscription waits for its resource to come back: {failure}"),
                    }
                    // A change may have been missed. If the resource is gone, reading it tells the client so.
                    (self.on_update)();
                }
                _ => {}
            }
        }
        holder
    }

    fn is_current(&self, holder: &Holder) -> bool {
        self.services.generation().sources.iter().any(|source| Arc::as_ptr(source) == holder.source.as_ptr())
    }

    fn scope(&self) -> Result<Scope> {
        Ok(Site::current(&self.services, &self.agent)?.scope(
            self.caller.clone(),
            self.sender.clone(),
            Arc::new(Unwatched),
        ))
    }

    /// A request that the client has not made, and does not hear the answer to.
    async fn request_aside(&self, action: &str, upstream: Option<&str>) -> Result<Holder> {
        self.request(&self.scope()?.aside(), action, upstream).await
    }

    /// Takes a request through the pipeline, to this upstream or to whichever has the resource.
    async fn request(&self, scope: &Scope, action: &str, upstream: Option<&str>) -> Result<Holder> {
        let call = ToolCall::new("$resource", json!({"action": action, "uri": self.uri}));
        let upstreams = match upstream {
            Some(upstream) => vec![upstream.into()],
            None => resources::holders(&scope.named("route"), Primitive::Resources, &call.arguments).await,
        };
        match resources::consult(scope, Primitive::Resources, &upstreams, &call).await.map_err(Stop::without_task) {
            Ok((source, _)) => Ok(Holder { name: source.name.clone(), source: Arc::downgrade(&source) }),
            Err(failure) if failure.kind == FailureKind::InputRequired => Err(FailureKind::Denied
                .because("a policy wants each use of that resource approved, so it cannot be subscribed to")),
            Err(failure) => Err(failure),
        }
    }
}
