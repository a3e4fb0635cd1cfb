//! A request that does work: a call to a tool or to `chat`, a read of a resource, a prompt.

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, InputResponses},
};
use sandgate_core::{
    CallOutcome, Caller, Cause, Content, FailureKind, Following, Incoming, Joinable, MAX_ID, Object, Outcome, Part,
    PlainCall, Primitive, Profile, Result, Sender, Tool, ToolCall, new_id, require_label, trace,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::Instrument;

use super::{
    Client, Visitor,
    repeats::{self, Claim},
    tasks::{self, OWN_STATE},
    waiting::Waiting,
};
use crate::content;

pub(super) const CHAT: &str = "chat";

/// What a `requestState` starts with whose rest is a stateless upstream's.
const UPSTREAM_STATE: &str = "u.";

/// How long a client that takes tasks is kept waiting for a result.
const PATIENCE: Duration = Duration::from_secs(1);

/// What a request comes to.
pub(super) enum Completion {
    Done(Outcome),
    /// The fields of an `input_required` result.
    Round(Value),
    /// A task's handle.
    Task(Value),
}

pub(super) fn chat_tool(profile: &Profile) -> Tool {
    let properties = json!({
        "message": {"type": "string", "description": "What to say to the agent."},
        "context_id": {"type": "string", "description": "Names the conversation. By default it is the session."},
    });
    let description = format!("Talks to {}. {}", profile.name, profile.chat_description);
    Tool::new(CHAT, description, json!({"type": "object", "properties": properties, "required": ["message"]}))
}

/// `tools/call`.
pub(super) async fn call_tool(
    visitor: &Visitor,
    client: &Arc<Client>,
    request: CallToolRequestParams,
    trace: Option<&str>,
) -> Result<CallToolResponse, ErrorData> {
    let call = ToolCall::new(&*request.name, request.arguments.unwrap_or_default().into());
    let work = Work { call, primitive: None, responses: request.input_responses, state: request.request_state };
    let is_unknown = || request.name != CHAT && visitor.agent().tool(&Caller::anonymous(), &request.name).is_none();
    match work.serve("tools/call", visitor, client, trace).await? {
        Completion::Round(round) => as_result(round, "input_required").map(CallToolResponse::InputRequired),
        Completion::Task(handle) => as_result(handle, "task").map(CallToolResponse::Task),
        Completion::Done(Err(failure)) if failure.kind == FailureKind::NotFound && is_unknown() => {
            Err(ErrorData::invalid_params(failure.message, None))
        }
        Completion::Done(mut outcome) => {
            let entry = visitor.agent().tool(&visitor.caller, &request.name);
            // One text is valid as it is, in every revision.
            if let Ok(Content { parts, metadata, .. }) = &mut outcome
                && let [Part::Text(text)] = parts.as_mut_slice()
                && metadata.is_empty()
                && entry.as_ref().is_none_or(|entry| !entry.tool.extra.contains_key("outputSchema"))
            {
                return Ok(CallToolResult::success(vec![ContentBlock::text(std::mem::take(text))]).into());
            }
            let mut result = content::write_result(outcome)?;
            if let Some(entry) = entry {
                super::schemas::conform(&mut result, &entry.tool);
            }
            if let Some(version) = &client.version {
                content::fit_to(version, &mut result);
            }
            typed(result).map(CallToolResponse::Complete)
        }
    }
}

/// One request, with what its client brings back from an earlier round.
pub(super) struct Work {
    pub(super) call: ToolCall,
    pub(super) primitive: Option<Primitive>,
    pub(super) responses: Option<InputResponses>,
    pub(super) state: Option<String>,
}

impl Work {
    pub(super) fn on_primitive(primitive: Primitive, arguments: Value) -> Self {
        let name = if primitive == Primitive::Resources { "$resource" } else { "$prompt" };
        Self { call: ToolCall::new(name, arguments), primitive: Some(primitive), responses: None, state: None }
    }

    /// `trace` is the `traceparent` of the HTTP request, if that is not the current span. One in `_meta` comes first.
    pub(super) async fn serve(
        self,
        method: &str,
        visitor: &Visitor,
        client: &Arc<Client>,
        trace: Option<&str>,
    ) -> Result<Completion, ErrorData> {
        let span = tracing::info_span!(
            target: trace::TARGET,
            "mcp",
            otel.name = match self.primitive {
                Some(_) => method.into(),
                None => format!("{method} {}", sandgate_core::abridge(&self.call.name, 100)),
            },
            otel.kind = "server",
            mcp.method.name = method,
        );
        let in_meta = client.meta.as_ref().and_then(|meta| meta.get(trace::HEADER)?.as_str());
        client
            .attend(Box::pin(self.perform(visitor, client)))
            .instrument(trace::continued(span, in_meta.or(trace)))
            .await
    }

    async fn perform(self, visitor: &Visitor, client: &Arc<Client>) -> Result<Completion, ErrorData> {
        let deadline = (!client.is_patient()).then(|| Instant::now() + visitor.agent().patience());
        let takes_task = self.primitive.is_none() && client.takes_tasks();
        let is_chat =
            self.primitive.is_none() && self.call.name == CHAT && visitor.agent().tool(&visitor.caller, CHAT).is_none();
        let state = self.state.clone();
        let begun = match state.as_deref() {
            Some(state) if state.starts_with(OWN_STATE) => {
                let responses = self.responses.clone().map(Object::from_iter).unwrap_or_default();
                let following =
                    Box::pin(tasks::come_back(visitor, client, &state[OWN_STATE.len()..], &responses)).await?;
                Ok(Begun::Task(Box::new(following), Claim::Resumed))
            }
            Some(state) if !state.starts_with(UPSTREAM_STATE) => {
                return Err(ErrorData::invalid_params("the `requestState` is not one that this gateway gave", None));
            }
            _ => self.begin(visitor, client, is_chat, takes_task).await,
        };
        let reply = async {
            let (following, claim) = match begun? {
                Begun::Done(content) => return Ok(Completion::Done(Ok(content))),
                Begun::Task(following, claim) => (*following, claim),
            };
            // A link is of no use in a task's status, where no person looks.
            if takes_task && following.task.control.consent().is_none() {
                return Ok(Completion::Task(tasks::handle(visitor, client, &following.task)));
            }
            let (_, answered) = state.as_deref().and_then(|state| state.rsplit_once('.')).unzip();
            let context_id = following.task.context_id.clone();
            let mut reply = Box::pin(
                Waiting { visitor, client, following, claim, deadline, asked_of: answered.map(Into::into) }
                    .see_through(),
            )
            .await?;
            if let (Completion::Done(Ok(content)), true) = (&mut reply, is_chat) {
                content.metadata.insert("sandgate/contextId".into(), context_id.into());
            }
            Ok(reply)
        };
        Ok(reply.await.unwrap_or_else(|failure: sandgate_core::Failure| match failure.cause() {
            Some(Cause::Round(round)) => relayed(round.clone()),
            _ => Completion::Done(Err(failure)),
        }))
    }

    /// Joins the task that the same request has left, before any policy runs, or else starts the work.
    async fn begin(self, visitor: &Visitor, client: &Arc<Client>, is_chat: bool, takes_task: bool) -> Result<Begun> {
        let Self { mut call, primitive, responses, state } = self;
        let (agent, Visitor { caller, session, .. }) = (visitor.agent(), visitor);
        let behalf = client.meta.as_ref().and_then(|meta| meta.get(crate::ON_BEHALF_OF));
        // A patient client is a gateway that speaks for many, and has no need to call again.
        let key_within = |conversation: Option<&str>| {
            let request =
                || json!(["mcp", primitive, call.name, call.arguments, responses, state, behalf, conversation]);
            (agent.may_wait() && !client.is_patient())
                .then(|| agent.request_key(caller, session.as_deref(), request()))?
        };
        let mut key = key_within(None);
        if let (Some(shared), Some(session)) =
            (&key, session.as_deref().filter(|_| is_chat && call.arguments["context_id"].is_null()))
            && let Some(own) = key_within(Some(session))
            && repeats::is_apart(visitor, session, shared, &own).await?
        {
            key = Some(own);
        }
        if let Some(key) = &key
            && let Some(following) = agent.rejoin(key).await?
        {
            return Ok(Begun::Task(Box::new(following), Claim::Joined));
        }
        if is_chat {
            return Ok(Begun::Task(Box::new(talk(visitor, &call.arguments, key).await?), Claim::Made));
        }

        let state = state.and_then(|state| state.strip_prefix(UPSTREAM_STATE).map(Into::into));
        call.client = Some(Box::new(client.description(responses.map(Object::from_iter), state)));
        if let Some(meta) = &client.meta {
            call.extra.insert("_meta".into(), meta.clone().into());
        }
        // The data of this machine's user should outlive a session.
        let conversation = session.clone().filter(|_| !caller.admin && !caller.on_loopback);
        let (defers, patience) = (takes_task || client.defers(), takes_task.then_some(PATIENCE));
        let plain = PlainCall { call, primitive, conversation, session: session.clone(), defers, patience, key };
        let called = client.canceled.run_until_cancelled(agent.call(caller.clone(), plain, client.clone())).await;
        Ok(match called.ok_or_else(|| FailureKind::Canceled.because("the call was canceled"))?? {
            CallOutcome::Done(content) => Begun::Done(content),
            CallOutcome::Task(following) => Begun::Task(following, Claim::Made),
            CallOutcome::Joined(following) => Begun::Task(following, Claim::Joined),
        })
    }
}

/// How far a request has come by itself.
enum Begun {
    Done(Content),
    Task(Box<Following>, Claim),
}

fn relayed(mut round: Value) -> Completion {
    if let Some(state) = round.get_mut("requestState") {
        *state = format!("{UPSTREAM_STATE}{}", state.as_str().unwrap_or_default()).into();
    }
    if let Value::Object(fields) = &mut round {
        fields.shift_remove("_meta");
    }
    Completion::Round(round)
}

async fn talk(visitor: &Visitor, arguments: &Value, key: Option<String>) -> Result<Following> {
    let text =
        arguments["message"].as_str().ok_or_else(|| FailureKind::Invalid.because("chat needs `message`, as text"))?;
    let context_id = arguments["context_id"].as_str().map(Into::into).or(visitor.session.clone());
    context_id.as_deref().map(|id| require_label(Some(id), "`context_id`", MAX_ID)).transpose()?;
    let message = Incoming {
        message_id: new_id(),
        content: Content::text(text),
        context_id,
        answers_implicitly: true,
        sender: Sender::Client { session: visitor.session.clone() },
        joinable: key.map_or(Joinable::Never, Joinable::OnceWaiting),
        ..Incoming::default()
    };
    visitor.agent().send(visitor.caller.clone(), message).await
}

pub(super) fn as_result<T: DeserializeOwned>(mut fields: Value, kind: &str) -> Result<T, ErrorData> {
    if let Value::Object(fields) = &mut fields {
        fields.insert("resultType".into(), kind.into());
    }
    typed(fields)
}

pub(super) fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    sandgate_core::decode(&json)
        .map_err(|error| ErrorData::internal_error(format!("the result is not valid MCP: {error}"), None))
}
