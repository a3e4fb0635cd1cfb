//! Subscriptions to resources. They belong to the runtime, so one outlasts the upstream's process and a reload.

use std::sync::{Arc, Weak};

use futures::{StreamExt, channel::oneshot, stream::BoxStream};
use sandgate_core::{
    Announcement, Caller, FailureKind, OnUpdate, Primitive, Result, Subscription, ToolCall, Unwatched,
};
use serde_json::json;

use crate::{
    Source,
    journal::Stop,
    pipeline::{Services, Site},
    resources,
    sources::Raw,
};

/// One client's interest in one resource. It holds no generation, and so keeps no old process alive.
pub(crate) struct Subscriber {
    pub(crate) services: Arc<Services>,
    pub(crate) agent: String,
    pub(crate) caller: Caller,
    pub(crate) uri: String,
    pub(crate) on_update: OnUpdate,
}

impl Subscriber {
    /// Subscribes. `news` is what is said on the caller's connections, with the rights that it has by then.
    pub(crate) async fn start(self, news: BoxStream<'static, (Caller, Announcement)>) -> Result<Subscription> {
        let source = self.request("subscribe", None).await?;
        let ((keep, dropped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        tokio::spawn(async move {
            let source = self.follow(source, news.take_until(dropped).boxed()).await;
            let ending = match self.if_current(&source) {
                Some(source) => self.request("unsubscribe", Some(&source.name)).await.map(drop),
                None => Ok(()),
            };
            if let Err(Err(failure)) = end.send(ending) {
                tracing::debug!("a subscription was not ended: {failure}");
            }
        });
        Ok(Subscription { keep, ended })
    }

    /// Passes updates on, and subscribes again wherever a reload moves the resource. Gives where it is at the end.
    async fn follow(&self, mut source: Weak<Source>, mut news: BoxStream<'_, (Caller, Announcement)>) -> Weak<Source> {
        while let Some((caller, announcement)) = news.next().await {
            match (announcement, self.if_current(&source).map(|source| source.name.clone())) {
                (Announcement::Notification { upstream, method, params, .. }, Some(own))
                    if upstream == own
                        && method == "notifications/resources/updated"
                        && params["uri"] == self.uri
                        && caller.tools.contains(&Raw::Primitive(Primitive::Resources).id(&upstream)) =>
                {
                    (self.on_update)();
                }
                (Announcement::ToolsChanged, None) => {
                    match self.request("subscribe", None).await {
                        Ok(moved) => source = moved,
                        Err(failure) => tracing::warn!("a subscription waits for its resource to come back: {failure}"),
                    }
                    // A change may have been missed. If the resource is gone, reading it tells the client so.
                    (self.on_update)();
                }
                _ => {}
            }
        }
        source
    }

    fn if_current(&self, source: &Weak<Source>) -> Option<Arc<Source>> {
        let generation = self.services.generation();
        source.upgrade().filter(|source| generation.sources.iter().any(|own| Arc::ptr_eq(own, source)))
    }

    /// Takes a request through the pipeline, to this upstream or to whichever has the resource.
    async fn request(&self, action: &str, upstream: Option<&str>) -> Result<Weak<Source>> {
        let scope = Site::current(&self.services, &self.agent)?.scope(self.caller.clone(), Arc::new(Unwatched));
        let call = ToolCall::new("$resource", json!({"action": action, "uri": self.uri}));
        let upstreams = match upstream {
            Some(upstream) => vec![upstream.into()],
            None => resources::holders(&scope.named("route"), Primitive::Resources, &call.arguments).await,
        };
        match resources::consult(&scope, Primitive::Resources, &upstreams, &call).await.map_err(Stop::without_task) {
            Ok((source, _)) => Ok(Arc::downgrade(&source)),
            Err(failure) if failure.kind == FailureKind::InputRequired => Err(FailureKind::Denied
                .because("a policy wants each use of that resource approved, so it cannot be subscribed to")),
            Err(failure) => Err(failure),
        }
    }
}
