//! MCP's methods, for one session or one stateless request.
#![expect(deprecated, reason = "clients of the earlier revisions have log levels and subscriptions")]

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, CancelledNotificationParam, CompleteRequestParams,
        CompleteResult, Extensions, GetPromptRequestParams, GetPromptResponse, GetTaskParams, GetTaskResult,
        ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ReadResourceRequestParams, ReadResourceResponse, RequestId, ServerConfig, SetLevelRequestParams,
        SubscribeRequestParams, SubscriptionFilter, TASKS_EXTENSION_ID, Tool, UnsubscribeRequestParams,
        UpdateTaskParams,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use sandgate_core::{Caller, Content, Failure, FailureKind, Object, Primitive, insert_weak};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Client, Front, Visitor,
    calls::{self, CHAT, Completion, Work, as_result, chat_tool, typed},
    changes::Interests,
    http::NamedSession,
    repeats, tasks,
};
use crate::content;

type Context = RequestContext<RoleServer>;
type Answer<T> = Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;

pub(super) struct Session {
    front: Front,
    /// Its id, and its caller for what no request brings one for. None for a stateless request.
    resident: Option<(Caller, String)>,
    pub(super) interests: Arc<Interests>,
    /// The clients of its open requests.
    requests: Mutex<HashMap<RequestId, Weak<Client>>>,
    is_listening: AtomicBool,
    /// Keeps its conversation from being pruned.
    open: OnceLock<Box<dyn Send + Sync>>,
    ended: DropGuard,
}

impl Session {
    pub(super) fn new(front: Front, resident: Option<(Caller, String)>) -> Self {
        Self {
            front,
            resident,
            interests: Arc::default(),
            requests: Mutex::default(),
            is_listening: AtomicBool::new(false),
            open: OnceLock::new(),
            ended: CancellationToken::new().drop_guard(),
        }
    }

    fn visitor(&self, extensions: &Extensions) -> Answer<Visitor> {
        let request = extensions.get::<http::request::Parts>().map(|request| &request.extensions);
        let session = request.and_then(|request| request.get()).map(|NamedSession(id)| id.as_str());
        self.visitor_for(extensions.get().or(request.and_then(|request| request.get())), session)
    }

    fn visitor_for(&self, caller: Option<&Caller>, session: Option<&str>) -> Answer<Visitor> {
        let caller = caller.or(self.resident.as_ref().map(|(caller, _)| caller));
        let caller = caller.ok_or_else(|| ErrorData::internal_error("the request has no caller", None))?;
        let session = self.resident.as_ref().map(|(_, id)| id.as_str()).or(session);
        if let Some(id) = session {
            self.open.get_or_init(|| (self.front)().keep_open(caller, id));
        }
        Ok(Visitor { front: self.front.clone(), caller: caller.clone(), session: session.map(Into::into) })
    }

    /// What its client is told unasked, from now until the session ends.
    pub(super) fn news(&self) -> BoxStream<'static, Value> {
        let Ok(visitor) = self.visitor_for(None, None) else { return futures::stream::empty().boxed() };
        self.interests.hear(&visitor).take_until(self.ended.token().clone().cancelled_owned()).boxed()
    }

    /// Follows the resources that its client has subscribed to at other replicas.
    pub(super) async fn subscribe_to_all(&self, caller: Option<Caller>) {
        if let Ok(visitor) = self.visitor_for(caller.as_ref(), None) {
            self.interests.subscribe_to_all(&visitor).await;
        }
    }

    /// The official clients also cancel when they have only waited long enough, and say so in their reason.
    pub(super) fn withdraw(&self, notice: &CancelledNotificationParam) {
        let reason = notice.reason.as_deref().unwrap_or_default().to_lowercase();
        let client = notice.request_id.as_ref().and_then(|id| self.requests.lock().remove(id)?.upgrade());
        if let Some(client) = client.filter(|_| !reason.contains("timed out") && !reason.contains("timeout")) {
            client.withdrawn.cancel();
        }
    }

    fn client(&self, context: &Context) -> Arc<Client> {
        let client = Client::new(context, self.interests.log_level.lock().clone());
        insert_weak(&mut self.requests.lock(), context.id.clone(), &client);
        client
    }

    /// A resource or a prompt, as `write` has it; or the round that must come first.
    async fn fetch<T: DeserializeOwned>(
        &self,
        method: &str,
        work: Work,
        context: &Context,
        write: impl FnOnce(Content) -> Value,
    ) -> Answer<Result<T, Value>> {
        let subject = json!({"uri": work.call.arguments.get("uri")});
        let visitor = self.visitor(&context.extensions)?;
        match work.serve(method, &visitor, &self.client(context), trace_of(context)).await? {
            Completion::Done(Ok(content)) => typed(write(content)).map(Ok),
            Completion::Done(Err(failure)) => Err(refusal(failure, subject)),
            Completion::Round(round) | Completion::Task(round) => Ok(Err(round)),
        }
    }

    /// One entry that is not valid MCP must not take the whole list with it.
    async fn browse<T: DeserializeOwned>(
        &self,
        context: &Context,
        primitive: Primitive,
        action: &str,
    ) -> Answer<Vec<T>> {
        let (agent, Visitor { caller, session, .. }) = ((self.front)(), self.visitor(&context.extensions)?);
        self.interests
            .lists
            .lock()
            .insert(if primitive == Primitive::Resources { "resources" } else { "prompts" }.into());
        let valid = |entry| {
            typed(entry).inspect_err(|error| tracing::warn!("an entry is left out of a list: {}", error.message)).ok()
        };
        Ok(agent.browse(caller, session, primitive, action).await.into_iter().filter_map(valid).collect())
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        let (mut config, changing) = (ServerConfig::default(), json!({"listChanged": true}));
        let resources = json!({"listChanged": true, "subscribe": true});
        let capabilities = json!({
            "tools": changing,
            "prompts": changing,
            "resources": resources,
            "completions": {},
            "logging": {},
            "extensions": {TASKS_EXTENSION_ID: {}},
        });
        config.capabilities = serde_json::from_value(capabilities).unwrap_or_default();
        config.server_info = crate::identity();
        config
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_listening.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut news = self.news();
        tokio::spawn(async move {
            while let Some(notification) = news.next().await {
                if let Ok(notification) = typed(notification) {
                    context.peer.send_notification(notification).await.ok()?;
                }
            }
            Some(())
        });
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        self.withdraw(&notice);
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        let (visitor, interests) = (self.visitor(&context.request_context().extensions)?, Arc::<Interests>::default());
        interests.lists.lock().extend(["resources", "prompts"].map(String::from));
        let mut news = interests.hear(&visitor).take_until(Box::pin(context.cancelled()));
        for uri in context.accepted().resource_subscriptions.iter().flatten() {
            interests.subscribe(&visitor, uri).await.map_err(|failure| refusal(failure, json!({ "uri": uri })))?;
        }
        while let Some(notification) = news.next().await {
            // The sink refuses what the client's filter leaves out.
            drop(context.sink().send(typed(notification)?).await);
        }
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Answer<()> {
        let subscribed = self.interests.subscribe(&self.visitor(&context.extensions)?, &request.uri).await;
        subscribed.map_err(|failure| refusal(failure, json!({"uri": request.uri})))
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Answer<()> {
        self.interests.unsubscribe(&request.uri).await.map_err(|failure| refusal(failure, json!({"uri": request.uri})))
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Answer<()> {
        *self.interests.log_level.lock() = Some(json!(request.level));
        Ok(())
    }

    async fn list_tools(&self, _: Page, context: Context) -> Answer<ListToolsResult> {
        let (agent, Visitor { caller, .. }) = ((self.front)(), self.visitor(&context.extensions)?);
        let mut tools = agent.tools(&caller);
        if tools.iter().all(|tool| tool.name != CHAT) {
            tools.push(chat_tool(agent.profile()));
        }
        Ok(ListToolsResult::with_all_items(tools.iter().map(shown).collect::<Answer<_>>()?))
    }

    /// For the check of a request's headers against its tool's schema.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        shown(&(self.front)().tool(&Caller::anonymous(), name)?.tool).ok()
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Answer<CallToolResponse> {
        calls::call_tool(&self.visitor(&context.extensions)?, &self.client(&context), request, trace_of(&context)).await
    }

    async fn list_resources(&self, _: Page, context: Context) -> Answer<ListResourcesResult> {
        self.browse(&context, Primitive::Resources, "list").await.map(ListResourcesResult::with_all_items)
    }

    async fn list_resource_templates(&self, _: Page, context: Context) -> Answer<ListResourceTemplatesResult> {
        self.browse(&context, Primitive::Resources, "templates").await.map(ListResourceTemplatesResult::with_all_items)
    }

    async fn list_prompts(&self, _: Page, context: Context) -> Answer<ListPromptsResult> {
        self.browse(&context, Primitive::Prompts, "list").await.map(ListPromptsResult::with_all_items)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let (responses, state, uri) = (request.input_responses, request.request_state, request.uri);
        let work = Work { responses, state, ..Work::on_primitive(Primitive::Resources, json!({ "uri": uri })) };
        match self.fetch("resources/read", work, &context, |read| content::write_resource(read, &uri)).await? {
            Ok(result) => Ok(ReadResourceResponse::Complete(result)),
            Err(round) => as_result(round, "input_required").map(ReadResourceResponse::InputRequired),
        }
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, context: Context) -> Answer<GetPromptResponse> {
        let arguments = json!({"name": request.name, "arguments": request.arguments.unwrap_or_default()});
        let work = Work {
            responses: request.input_responses,
            state: request.request_state,
            ..Work::on_primitive(Primitive::Prompts, arguments)
        };
        match self.fetch("prompts/get", work, &context, content::write_prompt).await? {
            Ok(result) => Ok(GetPromptResponse::Complete(result)),
            Err(round) => as_result(round, "input_required").map(GetPromptResponse::InputRequired),
        }
    }

    async fn complete(&self, request: CompleteRequestParams, context: Context) -> Answer<CompleteResult> {
        let request = json!(request);
        let (primitive, key) = if request["ref"]["type"] == "ref/prompt" {
            (Primitive::Prompts, "name")
        } else {
            (Primitive::Resources, "uri")
        };
        let arguments = json!({
            "action": "complete",
            key: request["ref"][key],
            "argument": request["argument"],
            "context": request["context"],
        });
        let write =
            |content: Content| json!({"completion": content.first_data().cloned().unwrap_or(json!({"values": []}))});
        Ok(self
            .fetch("completion/complete", Work::on_primitive(primitive, arguments), &context, write)
            .await?
            .unwrap_or_default())
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Answer<GetTaskResult> {
        let visitor = self.visitor(&context.extensions)?;
        let task = visitor.agent().task(&visitor.caller, &request.task_id).await.map_err(tasks::error)?;
        if task.status.state.is_at_rest() {
            repeats::hand_over(&visitor, &task).await.map_err(tasks::error)?;
        }
        if task.status.state.is_terminal() {
            repeats::collect(&visitor, &task).await;
        }
        as_result(tasks::in_detail(&visitor, &Client::new(&context, None), task), "complete")
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Answer<()> {
        tasks::update(
            &self.visitor(&context.extensions)?,
            &Client::new(&context, None),
            &request.task_id,
            &Object::from_iter(request.input_responses),
        )
        .await
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Answer<()> {
        let visitor = self.visitor(&context.extensions)?;
        let task = visitor.agent().cancel(&visitor.caller, &request.task_id).await.map_err(tasks::error)?;
        repeats::collect(&visitor, &task).await;
        Ok(())
    }
}

/// A tool with a malformed field goes without its further fields.
fn shown(tool: &sandgate_core::Tool) -> Answer<Tool> {
    let plain = json!({"name": tool.name, "description": tool.description, "inputSchema": super::schemas::outermost(&tool.input_schema)});
    let mut whole = json!(tool);
    whole["inputSchema"] = plain["inputSchema"].clone();
    whole["outputSchema"] = super::schemas::output(tool).map(super::schemas::outermost).into();
    typed(whole).or_else(|_| typed(plain))
}

/// The error for a request that has no `isError`. `subject` has the URI, if it is about a resource.
fn refusal(failure: Failure, subject: Value) -> ErrorData {
    let mut error = content::rpc_error(&failure).unwrap_or_else(|| match failure.kind {
        FailureKind::NotFound if subject["uri"].is_string() => ErrorData::resource_not_found(failure.message, None),
        _ => tasks::error(failure),
    });
    // Revisions with sessions have a code of their own for a missing resource, which `rmcp` maps back for the others.
    let names_uri = error.data.as_ref().is_some_and(|data| data["uri"].is_string());
    if error.code == rmcp::model::ErrorCode::INVALID_PARAMS && names_uri && subject["uri"].is_string() {
        error.code = rmcp::model::ErrorCode::RESOURCE_NOT_FOUND;
    }
    error.data = error.data.or(Some(subject).filter(|subject| subject["uri"].is_string()));
    error
}

/// The `traceparent` of the HTTP request, if there was one.
fn trace_of(context: &Context) -> Option<&str> {
    Some(&context.extensions.get::<http::request::Parts>()?.extensions.get::<super::http::Trace>()?.0)
}
