//! `skill`, `policy` and `translator`: the core's `Plugin`, over a component's exports.

use async_trait::async_trait;
use sandgate_core::{
    AgentInfo, AgentReply, Changes, Claimant, Entry, Exports, FailureKind, Hooks, Invocation, Outcome, Plugin, Result,
    Review, Tool, ToolCall, Verdict, abridge,
};
use serde_json::Value;
use wasmtime::Store;

use crate::{
    Component, Kind,
    bindings::{policy, translator, types},
    convert::{self, Lift},
    guest::Guest,
};

/// Runs one function of an exported interface in a fresh instance, and reads what it returns.
macro_rules! call_export {
    ($component:expr, $with:expr, $interface:ident . $function:ident ($($argument:expr),*), $read:expr) => {{
        let missing = || FailureKind::Invalid.because(concat!("it does not export `", stringify!($interface), "`"));
        let indices = $component.linked.$interface.clone().ok_or_else(missing)?;
        $component.run($with, move |store, instance| {
            Box::pin(async move {
                let returned = indices.load(&mut *store, &instance)?.$function(&mut *store, $($argument),*).await?;
                Ok($read(store, returned))
            })
        })
        .await
    }};
}

#[async_trait]
impl Plugin for Component {
    fn exports(&self) -> Exports {
        let linked = &self.linked;
        let may_be = |kind| self.script.as_ref().is_none_or(|script| script.kind == kind);
        Exports {
            skill: may_be(Kind::Skill) && (linked.skill.is_some() || !linked.plain.is_empty()),
            policy: may_be(Kind::Policy) && linked.policy.is_some(),
            translator: may_be(Kind::Translator) && linked.translator.is_some(),
        }
    }

    fn digest(&self) -> &str {
        self.script.as_ref().map_or(&self.linked.digest, |script| &script.digest)
    }

    fn bytes(&self) -> Vec<u8> {
        [&self.linked.bytes[..], self.script.as_ref().map_or(&[], |script| &script.rest)].concat()
    }

    fn keep_waiting(&self, claimant: &Claimant) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(self.sandbox.admit_waiting(claimant)?))
    }

    async fn describe(&self, with: Invocation) -> Result<Vec<Tool>> {
        if self.linked.skill.is_none() {
            return Ok(self.linked.plain.tools());
        }
        call_export!(self, with, skill.call_describe(), tools)
    }

    async fn call(&self, with: Invocation, name: &str, arguments: &Value) -> Outcome {
        if self.linked.skill.is_none() {
            return self.linked.plain.call(self, with, name, arguments).await;
        }
        let (name, arguments) = (name.to_owned(), arguments.to_string());
        call_export!(self, with, skill.call_call(&name, &arguments), outcome)
    }

    async fn hooks(&self, with: Invocation) -> Result<Hooks> {
        let reads_conversation = self.may_use("conversation");
        let read = move |_: &mut Store<Guest>, returned: Result<policy::HookSet, types::Failure>| {
            let set = returned.map_err(convert::failure)?;
            Ok(Hooks {
                map_tools: set.contains(policy::HookSet::MAP_TOOLS),
                before_call: set.contains(policy::HookSet::BEFORE_CALL),
                after_call: set.contains(policy::HookSet::AFTER_CALL),
                reads_conversation,
            })
        };
        call_export!(self, with, policy.call_hooks(), read)
    }

    async fn map_tools(&self, with: Invocation, entries: &[&Entry]) -> Result<Vec<Entry>> {
        let entries: Vec<policy::Entry> = entries.iter().map(|entry| (*entry).into()).collect();
        let read = |_: &mut Store<Guest>, returned: Result<Vec<policy::Entry>, types::Failure>| {
            returned.map_err(convert::failure)?.lift()
        };
        call_export!(self, with, policy.call_map_tools(&entries), read)
    }

    async fn before_call(&self, with: Invocation, entry: &Entry, call: &ToolCall) -> Result<Verdict> {
        let (entry, call) = (entry.into(), call.into());
        call_export!(self, with, policy.call_before_call(&entry, &call), verdict)
    }

    async fn after_call(&self, with: Invocation, entry: &Entry, call: &ToolCall, ended: &Outcome) -> Result<Review> {
        let (entry, call, ended) = (entry.into(), call.into(), convert::lower_outcome(ended.clone()));
        call_export!(self, with, policy.call_after_call(&entry, &call, ended.as_ref()), review)
    }

    async fn tools_for(&self, with: Invocation, agent: &AgentInfo) -> Result<Vec<Tool>> {
        let agent = translator::Agent::from(agent);
        call_export!(self, with, translator.call_tools_for(&agent), tools)
    }

    async fn message_for(&self, with: Invocation, agent: &AgentInfo, tool: &Tool, call: &ToolCall) -> Outcome {
        let (agent, tool, call) = (agent.into(), tool.into(), call.into());
        call_export!(self, with, translator.call_message_for(&agent, &tool, &call), outcome)
    }

    async fn result_for(&self, with: Invocation, call: &ToolCall, reply: &AgentReply) -> Outcome {
        let (call, reply) = (call.into(), reply.clone().into());
        call_export!(self, with, translator.call_result_for(&call, &reply), outcome)
    }
}

fn tools(store: &mut Store<Guest>, returned: Result<Vec<types::Tool>, types::Failure>) -> Result<Vec<Tool>> {
    let tools = returned.map_err(convert::failure)?;
    store
        .data_mut()
        .count_output(tools.iter().map(|tool| 64 + tool.description.len() + tool.input_schema.len()).sum())?;
    tools.lift()
}

fn outcome(store: &mut Store<Guest>, returned: Result<types::Content, types::Failure>) -> Outcome {
    let content = returned.map_err(convert::failure)?;
    store
        .data_mut()
        .count_output(convert::weight(&content.parts) + content.metadata.as_ref().map_or(0, String::len))?;
    content.lift()
}

fn verdict(store: &mut Store<Guest>, verdict: policy::Verdict) -> Result<Verdict> {
    Ok(match verdict {
        policy::Verdict::Proceed(changes) => Verdict::Proceed(Changes {
            arguments: changes
                .arguments
                .as_deref()
                .map(|arguments| convert::json("`arguments`", arguments))
                .transpose()?,
            protocol: changes.protocol.as_deref().map(str::parse).transpose()?,
            confirm: changes.confirm.map(convert::sentence),
            note: convert::lift_extra(changes.extra)?
                .get("note")
                .and_then(Value::as_str)
                .map(|note| abridge(note, 2000)),
        }),
        policy::Verdict::Answer(content) => Verdict::Answer(outcome(store, Ok(content))?),
        policy::Verdict::Deny(reason) => Verdict::Deny(convert::sentence(reason)),
    })
}

fn review(store: &mut Store<Guest>, review: policy::Review) -> Result<Review> {
    Ok(match review {
        policy::Review::Keep => Review::Keep,
        policy::Review::Replace(content) => Review::Replace(outcome(store, Ok(content))?),
        policy::Review::Fail(failure) => Review::Fail(convert::failure(failure)),
    })
}
