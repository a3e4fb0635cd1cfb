//! A server in an editor's file that lacks a variable. It shows as down, and the file's other servers run.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_agent::{Source, Timing, Upstream};
use sandgate_core::{Failure, FailureKind, Outcome, Result, Tool, ToolCall, ToolServer, UpstreamCall};
use serde_json::json;

use super::Plan;

struct Unusable(Failure);

pub(super) fn plan(name: &str, reason: &str, timing: Timing) -> Plan {
    let upstream = Upstream {
        mcp: Some(Arc::new(Unusable(FailureKind::Unavailable.because(reason)))),
        rest: None,
        a2a: None,
        personal_tokens: None,
        definitions: None,
        default_protocol: None,
        timing,
        instructions: Default::default(),
    };
    let own_name = name.to_owned();
    let start = Box::new(move || Source::upstream(&own_name, &format!("{own_name}__"), upstream));
    Plan {
        name: name.into(),
        settings: json!(reason),
        files: Vec::new(),
        loader: None,
        mcp: None,
        confinement: None,
        accounts: Vec::new(),
        start,
    }
}

#[async_trait]
impl ToolServer for Unusable {
    async fn list_tools(&self) -> Result<Vec<Tool>> {
        Err(self.0.clone())
    }

    async fn probe(&self, _: bool) -> Result<()> {
        Err(self.0.clone())
    }

    async fn call_tool(&self, _: UpstreamCall<'_>, _: ToolCall) -> Outcome {
        Err(self.0.clone())
    }
}
