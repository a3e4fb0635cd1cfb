//! A server's resources and prompts: the far end of `$resource` and `$prompt`.

use std::collections::HashMap;

use sandgate_core::{Audience, Content, FailureKind, Outcome, Primitive, Result, ToolCall, ToolServer, UpstreamCall};
use serde_json::json;

use super::{
    McpClient,
    pool::{Hold, Lease},
};
use crate::content::{self, take};

/// For all the callers of one upstream.
const MAX_SUBSCRIPTIONS: usize = 1000;

/// How many clients have subscribed, by the connection's audience and the resource's URI. Each keeps its connection.
pub(super) type Subscribed = HashMap<(Audience, String), (usize, Option<Hold>)>;

impl McpClient {
    pub(super) async fn serve_primitive(
        &self,
        with: UpstreamCall<'_>,
        primitive: Primitive,
        mut call: ToolCall,
    ) -> Outcome {
        let mut arguments = call.arguments.take();
        let (inner, argument, context) =
            ["arguments", "argument", "context"].map(|key| take(&mut arguments, key)).into();
        let key = if primitive == Primitive::Resources { "uri" } else { "name" };
        let list = async |what, key| self.list(with.caller, what, key).await.map(|all| Content::data(all.into()));
        match (primitive, arguments["action"].as_str(), arguments[key].as_str()) {
            (Primitive::Resources, Some("templates"), _) => list("resources/templates", "resourceTemplates").await,
            (Primitive::Resources, _, None) => list("resources", "resources").await,
            (Primitive::Prompts, _, None) => list("prompts", "prompts").await,
            (_, Some("complete"), Some(subject)) => {
                let kind = if primitive == Primitive::Resources { "ref/resource" } else { "ref/prompt" };
                let params = json!({"ref": {"type": kind, key: subject}, "argument": argument, "context": context});
                let completion = match self.exchange(with, "completion/complete", params, &call).await {
                    Err(failure) if content::is_unknown_method(&failure) => json!({"values": []}),
                    result => take(&mut result?, "completion"),
                };
                Ok(Content::data(completion))
            }
            (Primitive::Resources, Some("subscribe"), Some(uri)) => {
                self.subscribe(with, uri).await.map(|()| Content::default())
            }
            (Primitive::Resources, Some("unsubscribe"), Some(uri)) => {
                self.unsubscribe(with, uri).await.map(|()| Content::default())
            }
            (Primitive::Resources, _, Some(uri)) => {
                self.exchange(with, "resources/read", json!({ "uri": uri }), &call).await.map(content::read_resource)
            }
            (Primitive::Prompts, _, Some(name)) => {
                let params = json!({"name": name, "arguments": inner});
                self.exchange(with, "prompts/get", params, &call).await.map(content::read_prompt)
            }
        }
    }

    /// Callers that share a connection share its subscriptions, so those are counted.
    async fn subscribe(&self, with: UpstreamCall<'_>, uri: &str) -> Result<()> {
        let key = (self.audience(with.caller), uri.to_owned());
        let (is_new, is_full) = {
            let subscribed = self.subscribed.lock();
            (!subscribed.contains_key(&key), subscribed.len() >= MAX_SUBSCRIPTIONS)
        };
        if is_new && is_full {
            return Err(FailureKind::OverLimit.because(format!("it already has {MAX_SUBSCRIPTIONS} subscriptions")));
        }
        let subscribing =
            |connection: Lease| async move { connection.subscribe(uri).await.map(|()| connection.hold()) };
        let hold = if is_new { Some(self.connected(with.caller, subscribing).await?) } else { None };
        self.subscribed.lock().entry(key).or_insert((0, hold)).0 += 1;
        Ok(())
    }

    async fn unsubscribe(&self, with: UpstreamCall<'_>, uri: &str) -> Result<()> {
        let key = (self.audience(with.caller), uri.to_owned());
        {
            let mut subscribed = self.subscribed.lock();
            match subscribed.remove(&key) {
                Some((1, _)) => {}
                others => {
                    subscribed.extend(others.map(|(count, hold)| (key, (count - 1, hold))));
                    return Ok(());
                }
            }
        }
        self.connected(with.caller, |connection| async move { connection.unsubscribe(uri).await }).await
    }

    /// The resources that a new connection for this audience must subscribe to.
    pub(super) fn subscriptions(&self, audience: &Audience) -> Vec<String> {
        self.subscribed.lock().keys().filter(|(own, _)| own == audience).map(|(_, uri)| uri.clone()).collect()
    }
}
