//! `sandgate tools`, `call` and `ask`.

use std::sync::Arc;

use sandgate_core::{
    AgentId, Caller, Content, FailureKind, Outcome, Outgoing, Protocol, Tool, ToolCall, abridge, with_prefix,
};
use serde_json::{Value, json};

use super::{
    Common, Done,
    operator::{Operator, Replies},
    terminal::{aside, put_json, put_line, put_table},
    usage, with_gateway,
};
use crate::{
    Gateway,
    config::native::misspelt,
    http::{reply_json, tools_json},
};

pub(super) async fn list_tools(common: &Common) -> Done {
    let mut config = common.config()?;
    // Only the store knows which of an upstream's tools are accepted.
    match config.settings.upstreams.is_empty() {
        true => config.settings.store = "memory".into(),
        false => crate::storage::Storage::leave_unchanged(&mut config).await.map(drop).map_err(super::Exit::Usage)?,
    }
    with_gateway(config, async |gateway| {
        let tools = tools_with_warnings(gateway).await;
        match common.json {
            true => put_json(&tools_json(&gateway.runtime.generation(), tools)),
            false => put_table(tools.into_iter().map(|tool| [tool.name, abridge(&tool.description, 100)])),
        }
        Ok(())
    })
    .await
}

/// The catalog, after a warning for each source that is missing from it.
pub(super) async fn tools_with_warnings(gateway: &Gateway) -> Vec<Tool> {
    let tools = gateway.tools().await;
    gateway
        .runtime
        .generation()
        .sources()
        .into_iter()
        .filter_map(|source| source.error)
        .for_each(|error| aside(&format!("warning: {error}")));
    tools
}

#[derive(clap::Args)]
pub(super) struct Call {
    /// The tool's name, as `sandgate tools` shows it
    tool: String,
    /// Its arguments as a JSON object; `-` reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// For an upstream that speaks several: mcp, a2a or rest
    #[arg(long)]
    protocol: Option<Protocol>,
    /// The id that fills {CLIENT_AGENT_ID}
    #[arg(long, value_name = "ID")]
    agent_id: Option<AgentId>,
    #[command(flatten)]
    replies: Replies,
}

impl Call {
    pub(super) async fn run(self, common: &Common) -> Done {
        let call = ToolCall { protocol: self.protocol, ..ToolCall::new(&self.tool, arguments(self.arguments)?) };
        let caller = Caller { agent_id: self.agent_id, ..Caller::local() };
        with_gateway(common.config()?, async |gateway| {
            let mut outcome = gateway.runtime.call(caller, call, Arc::new(Operator::from(self.replies))).await;
            let tools = gateway.runtime.generation().tools();
            let names = || tools.iter().map(|tool| tool.name.as_str());
            // The pipeline itself points out a forgotten prefix.
            if let Err(failure) = &mut outcome
                && failure.kind == FailureKind::NotFound
                && names().all(|name| name != self.tool)
                && with_prefix(&self.tool, names()).is_none()
                && let Some(nearest) = misspelt(&self.tool, names())
            {
                failure.message.push_str(&format!("; the nearest is {nearest}"));
            }
            report(outcome, common)
        })
        .await
    }
}

pub(super) fn arguments(written: Option<String>) -> Done<Value> {
    let text = match written.as_deref() {
        None => return Ok(json!({})),
        Some("-") => {
            let mut bytes = Vec::new();
            std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)
                .map_err(|error| usage(format!("stdin cannot be read: {error}")))?;
            crate::config::text::decode(&bytes).map_err(|failure| usage(format!("stdin: {failure}")))?
        }
        Some(text) => text.into(),
    };
    let object = serde_json::from_str::<sandgate_core::Object>(&text);
    object
        .map(Value::from)
        .map_err(|error| usage(format!("the arguments must be a JSON object, like '{{\"text\": \"hi\"}}': {error}")))
}

/// Prints a call's result. With `--json` a failure is data too, besides the sentence on stderr.
pub(super) fn report(outcome: Outcome, common: &Common) -> Done {
    match (&outcome, common.json) {
        (Ok(content), true) => put_json(&sandgate_a2a::content_json(content)),
        (Ok(content), false) => put_line(&content.to_text()),
        (Err(failure), true) => put_json(&json!({"kind": failure.kind, "detail": failure.message})),
        (Err(_), false) => {}
    }
    Ok(outcome.map(drop)?)
}

#[derive(clap::Args)]
pub(super) struct Ask {
    /// An upstream with an `a2a` address
    upstream: String,
    /// What to say
    text: String,
    /// Continue this context of the agent's
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// Answer this task's question
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

impl Ask {
    pub(super) async fn run(self, common: &Common) -> Done {
        let message =
            Outgoing { context_id: self.context, task_id: self.task, ..Outgoing::new(Content::text(self.text)) };
        with_gateway(common.config()?, async |gateway| {
            let reply = gateway
                .runtime
                .ask(
                    Caller::local(),
                    sandgate_core::Sender::Person,
                    &self.upstream,
                    message,
                    Arc::new(Operator::from(Replies::default())),
                )
                .await?;
            if common.json {
                put_json(&reply_json(&reply));
                return Ok(());
            }
            put_line(&reply.content.to_text());
            let task = reply.task_id.filter(|_| reply.state.is_interrupted()).map(|id| format!(" --task {id}"));
            if let Some(id) = reply.context_id {
                aside(&format!("To go on: --context {id}{}", task.unwrap_or_default()));
            }
            Ok(())
        })
        .await
    }
}
