//! Scripted sources: the upstream `ledger`, the skill `tree`, the policy `guard`, and a model.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use sandgate_core::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Machine;
use crate::{Mount, Source, Upstream};

/// What the skill does. It gives a line for each leaf: its number, and how it went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Node {
    /// Writes to the ledger.
    Effect(u32),
    /// The same, by a tool that the policy holds.
    Held(u32),
    /// Reads a stranger's text from the ledger.
    Read(u32),
    /// Reads the stored value [`Node::LOADED`], and then writes to the ledger.
    Load(u32),
    /// Asks the caller.
    Ask(u32),
    /// Adds a byte to a stored value of its own.
    Count(u32),
    /// Calls itself for these.
    Nested(Vec<Node>),
    /// Calls for each of these at once.
    Parallel(Vec<Node>),
    /// Has the model call for each of these at once.
    Model(Vec<Node>),
}

/// What the policy does, beside holding `ledger__guarded`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    /// It adds this to the arguments of a call that it holds.
    pub(crate) edition: u32,
    /// It adds to each call's arguments whether the conversation is `untrusted`.
    pub(crate) stamps_labels: bool,
    pub(crate) before_call: Option<fn(&ToolCall) -> Result<Verdict>>,
    pub(crate) after_call: Option<fn(&Outcome) -> Result<Review>>,
}

pub(super) fn all(machine: &Arc<Machine>, rules: Rules) -> Vec<Arc<Source>> {
    let minute = Duration::from_secs(60);
    let ledger = Upstream {
        personal_tokens: None,
        mcp: Some(machine.clone()),
        rest: None,
        a2a: None,
        definitions: None,
        default_protocol: None,
        timing: crate::Timing {
            call: minute,
            longest_call: minute,
            start: minute,
            probe_interval: minute,
            list_interval: minute,
        },
        instructions: HashMap::new(),
    };
    let grants = Grants { tools: Patterns::all(), llm: Some(LlmGrant::default()), kv: true, ..Grants::default() };
    let config = Object::from_iter([("edition".into(), rules.edition.into())]);
    let mount = |name, grants| Mount::new(name, Arc::new(Script(rules)), grants, Limits::default(), &config);
    vec![
        Source::upstream("ledger", "ledger__", ledger),
        Source::skill("tree__", mount("tree", grants)),
        Source::policy(Patterns::new(["ledger__*"]), mount("guard", Grants::default())),
    ]
}

#[async_trait]
impl ToolServer for Machine {
    async fn list_tools(&self) -> Result<Vec<Tool>> {
        let typed = json!({"properties": {"n": {"type": "integer"}}});
        Ok(["write", "guarded", "typed", "read"]
            .map(|name| Tool::new(name, "", if name == "typed" { typed.clone() } else { json!({}) }))
            .into())
    }

    async fn probe(&self, _: bool) -> Result<()> {
        Ok(())
    }

    /// Calls that begin together end in another order.
    async fn call_tool(&self, _: UpstreamCall<'_>, call: ToolCall) -> Outcome {
        tokio::time::sleep(Duration::from_millis(call.arguments["n"].as_u64().unwrap_or_default() * 7 % 5)).await;
        self.moment().await;
        {
            let mut world = self.world.state();
            let is_labelled = world.tables.labels.values().any(|labels| labels.untrusted.is_some());
            world.unlabelled_reads += usize::from(call.name == "read" && !is_labelled);
            world.effects.push(call.arguments.clone());
        }
        self.moment().await;
        Ok(Content::text(format!("{} done", call.arguments["n"])))
    }
}

/// It makes the calls in its prompt, and then answers with their results.
pub(super) struct Model;

#[async_trait]
impl Models for Model {
    async fn probe(&self, _: &str, _: bool) -> Result<()> {
        Ok(())
    }

    async fn complete(
        &self,
        _: &str,
        prompt: &Prompt,
        _: &[Tool],
        _: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        _: &TokenMeter,
    ) -> Result<Answer> {
        let (mut answer, mut calls) = (Answer::default(), Vec::<ToolCall>::new());
        for turn in &prompt.turns {
            match turn {
                Turn::User(content) => calls = decode(content.first_data().unwrap()).unwrap(),
                Turn::Assistant(_) => {}
                Turn::Tool(response) => answer.text += &line(&calls.remove(0), &response.outcome),
            }
        }
        let request = |ToolCall { name, arguments, extra, .. }| ToolRequest { id: new_id(), name, arguments, extra };
        Ok(Answer { tool_requests: calls.into_iter().map(request).collect(), ..answer })
    }

    fn prompt_budget(&self, _: &str, _: &ModelOptions) -> Result<usize> {
        Ok(100_000)
    }
}

impl Node {
    pub(crate) const LOADED: &str = "loaded";

    fn as_call(&self) -> ToolCall {
        match self {
            Self::Effect(n) => ToolCall::new("ledger__write", json!({ "n": n })),
            Self::Held(n) => ToolCall::new("ledger__guarded", json!({ "n": n })),
            Self::Read(n) => ToolCall::new("ledger__read", json!({ "n": n })),
            Self::Nested(nodes) => ToolCall::new("tree__run", json!({ "nodes": nodes })),
            node => ToolCall::new("tree__run", json!({ "nodes": [node] })),
        }
    }

    async fn run(&self, host: &dyn Host) -> Result<String> {
        let content = |reply| if let HostReply::Content(content) = reply { content } else { unreachable!() };
        Ok(match self {
            Self::Effect(_) | Self::Held(_) | Self::Read(_) | Self::Nested(_) => {
                line(&self.as_call(), &host.serve(Request::Call(self.as_call())).await.map(content))
            }
            Self::Load(n) => {
                host.serve(Request::Kv(KvRequest::Get { key: Self::LOADED.into() })).await?;
                Box::pin(Self::Effect(*n).run(host)).await?
            }
            Self::Ask(n) => {
                let text = Content::text(n.to_string());
                let question =
                    Question { from: String::new(), content: text, schema: None, timeout: None, relayed: None };
                format!("{n} {}\n", content(host.serve(Request::Ask(question)).await?).only_text())
            }
            Self::Count(n) => {
                let reading = host.serve(Request::Kv(KvRequest::Get { key: n.to_string() }));
                let HostReply::Bytes(before) = reading.await? else { unreachable!() };
                let value = Blob([before.map(|before| before.0).unwrap_or_default(), vec![1]].concat());
                host.serve(Request::Kv(KvRequest::Set { key: n.to_string(), value })).await?;
                format!("{n} counted\n")
            }
            Self::Parallel(nodes) => {
                let calls: Vec<_> = nodes.iter().map(Self::as_call).collect();
                let HostReply::Outcomes(all) = host.serve(Request::CallAll(calls.clone())).await? else {
                    unreachable!()
                };
                calls.iter().zip(&all).map(|(call, outcome)| line(call, outcome)).collect()
            }
            Self::Model(nodes) => {
                let calls: Vec<_> = nodes.iter().map(Self::as_call).collect();
                let prompt = Prompt { turns: vec![Turn::User(Content::data(json!(calls)))], ..Prompt::default() };
                let tools = ["ledger__write", "ledger__guarded", "ledger__read", "tree__run"].map(Into::into).into();
                content(host.serve(Request::Run { prompt, tools }).await?).only_text()
            }
        })
    }
}

fn line(call: &ToolCall, outcome: &Outcome) -> String {
    match outcome {
        Ok(content) => format!("{}\n", content.only_text().trim_end()),
        Err(failure) => format!("{} {}\n", call.arguments["n"], failure.kind.as_str()),
    }
}

/// The component that is both the skill and the policy.
#[derive(Clone, Copy)]
struct Script(Rules);

#[async_trait]
impl PluginSource for Script {
    async fn load(&self) -> Result<Arc<dyn Plugin>> {
        Ok(Arc::new(*self))
    }

    async fn load_build(&self, _: Arc<[u8]>) -> Result<Arc<dyn Plugin>> {
        self.load().await
    }
}

#[async_trait]
impl Plugin for Script {
    fn exports(&self) -> Exports {
        Exports { skill: true, policy: true, translator: false }
    }

    fn digest(&self) -> &str {
        "script"
    }

    fn bytes(&self) -> Vec<u8> {
        [].to_vec()
    }

    fn keep_waiting(&self, _: &Claimant) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    async fn describe(&self, _: Invocation) -> Result<Vec<Tool>> {
        Ok(vec![Tool::new("run", "", json!({}))])
    }

    async fn call(&self, with: Invocation, _: &str, arguments: &Value) -> Outcome {
        let mut lines = String::new();
        for node in Vec::<Node>::deserialize(&arguments["nodes"]).unwrap() {
            lines += &node.run(&*with.host).await?;
        }
        Ok(Content::text(lines))
    }

    async fn hooks(&self, _: Invocation) -> Result<Hooks> {
        Ok(Hooks {
            map_tools: false,
            before_call: true,
            after_call: self.0.after_call.is_some(),
            reads_conversation: self.0.stamps_labels,
        })
    }

    async fn before_call(&self, with: Invocation, entry: &Entry, call: &ToolCall) -> Result<Verdict> {
        if let Some(judge) = self.0.before_call {
            return judge(call);
        }
        let mut changes = Changes::default();
        if entry.id.as_str() == "ledger__guarded" {
            changes.arguments = Some(json!({"n": call.arguments["n"], "edition": self.0.edition}));
            changes.confirm = Some("Write?".into());
        }
        if self.0.stamps_labels {
            let current = with.host.serve(Request::Conversation(ConversationRequest::Current)).await?;
            let HostReply::Conversation { labels, .. } = current else { unreachable!() };
            changes.arguments = Some(json!({"n": call.arguments["n"], "untrusted": labels.untrusted.is_some()}));
        }
        Ok(Verdict::Proceed(changes))
    }

    async fn after_call(&self, _: Invocation, _: &Entry, _: &ToolCall, outcome: &Outcome) -> Result<Review> {
        self.0.after_call.map_or(Ok(Review::Keep), |review| review(outcome))
    }

    async fn map_tools(&self, _: Invocation, _: &[&Entry]) -> Result<Vec<Entry>> {
        unimplemented!("it does not have this hook")
    }

    async fn tools_for(&self, _: Invocation, _: &AgentInfo) -> Result<Vec<Tool>> {
        unimplemented!("it is no translator")
    }

    async fn message_for(&self, _: Invocation, _: &AgentInfo, _: &Tool, _: &ToolCall) -> Outcome {
        unimplemented!("it is no translator")
    }

    async fn result_for(&self, _: Invocation, _: &ToolCall, _: &AgentReply) -> Outcome {
        unimplemented!("it is no translator")
    }
}
