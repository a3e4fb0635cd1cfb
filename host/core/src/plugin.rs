//! Components, as the agent sees them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentReply, Content, Failure, Host, Outcome, Protocol, Result, Tool, ToolCall, ToolId};

/// Where a plugin comes from. Loading may be slow, may fail, and may be tried again.
#[async_trait]
pub trait PluginSource: Send + Sync {
    /// Fetches, verifies, compiles and links the component.
    async fn load(&self) -> Result<Arc<dyn Plugin>>;

    /// Compiles and links another build of it, which has been verified before.
    async fn load_build(&self, bytes: Arc<[u8]>) -> Result<Arc<dyn Plugin>>;
}

/// A loaded component. Each method runs one export in a fresh instance; `wit/plugins.wit` documents them.
///
/// Dropping a method's future ends the guest, which is how cancellation and wall time reach it.
#[async_trait]
pub trait Plugin: Send + Sync {
    /// The kinds of plugin that it can be.
    fn exports(&self) -> Exports;

    /// The SHA-256 of its bytes, in hex.
    fn digest(&self) -> &str;

    /// The component itself.
    fn bytes(&self) -> Vec<u8>;

    /// The right to keep a running instance while its call waits for a person, for as long as the result is held.
    fn keep_waiting(&self, claimant: &Claimant) -> Result<Box<dyn Send + Sync>>;

    /// `skill.describe`
    async fn describe(&self, with: Invocation) -> Result<Vec<Tool>>;
    /// `skill.call`
    async fn call(&self, with: Invocation, name: &str, arguments: &Value) -> Outcome;

    /// `policy.hooks`
    async fn hooks(&self, with: Invocation) -> Result<Hooks>;
    /// `policy.map-tools`
    async fn map_tools(&self, with: Invocation, entries: &[&Entry]) -> Result<Vec<Entry>>;
    /// `policy.before-call`
    async fn before_call(&self, with: Invocation, entry: &Entry, call: &ToolCall) -> Result<Verdict>;
    /// `policy.after-call`
    async fn after_call(&self, with: Invocation, entry: &Entry, call: &ToolCall, outcome: &Outcome) -> Result<Review>;

    /// `translator.tools-for`
    async fn tools_for(&self, with: Invocation, agent: &AgentInfo) -> Result<Vec<Tool>>;
    /// `translator.message-for`
    async fn message_for(&self, with: Invocation, agent: &AgentInfo, tool: &Tool, call: &ToolCall) -> Outcome;
    /// `translator.result-for`
    async fn result_for(&self, with: Invocation, call: &ToolCall, reply: &AgentReply) -> Outcome;
}

/// What goes with each call into a guest.
pub struct Invocation {
    /// Its way back, which knows the caller and the grants.
    pub host: Arc<dyn Host>,
    /// Who needs its instance.
    pub claimant: Claimant,
}

/// Who needs an instance, and how badly.
#[derive(Clone, Debug)]
pub struct Claimant {
    /// Where the instance comes from.
    pub lane: Lane,
    /// The caller whose share it counts to.
    pub caller: String,
    /// How long it waits in a queue that does not move.
    pub patience: Duration,
}

/// The parts of the pool of instances. Each has its own, so that none can keep another waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    /// A call that no guest waits for. It queues.
    Outermost,
    /// A call that another guest waits for. It never queues, since that guest holds an instance.
    Nested,
    /// A policy's hook that no other policy waits for. It queues, and only behind other policies.
    Policy,
    /// An export that belongs to no call, and can make none. It queues.
    Setup,
}

/// The kinds of plugin that a component can be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exports {
    /// It offers tools.
    pub skill: bool,
    /// It exports `policy`.
    pub policy: bool,
    /// It exports `translator`.
    pub translator: bool,
}

/// What one call into a guest may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Bytes of linear memory and tables.
    pub memory: usize,
    /// Time spent running.
    pub cpu: Duration,
    /// Wall time, less the time spent waiting for a person.
    pub time: Duration,
    /// Bytes of result, streamed parts included.
    pub output: usize,
    /// Tool, model and HTTP calls.
    pub calls: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            cpu: Duration::from_secs(5),
            time: Duration::from_secs(60),
            output: 10 << 20,
            calls: 256,
        }
    }
}

/// A tool as it is shown, with the id that never changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its id.
    pub id: ToolId,
    /// Its name, description and schema.
    pub tool: Tool,
}

/// The hooks that a policy has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hooks {
    /// It changes how tools are shown.
    pub map_tools: bool,
    /// It judges calls.
    pub before_call: bool,
    /// It reviews results.
    pub after_call: bool,
    /// Those two may use the `conversation` interface.
    pub reads_conversation: bool,
}

/// What a policy says before a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Go on, with these changes.
    Proceed(Changes),
    /// This is the result; do not call the tool.
    Answer(Content),
    /// No, for this reason.
    Deny(String),
}

/// What a policy changes about a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// New arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// Another protocol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// Holds the call until an approver agrees to this summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm: Option<String>,
    /// A remark for the call's line in the audit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// What a policy says after a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Review {
    /// The outcome stands.
    Keep,
    /// This is the result instead.
    Replace(Content),
    /// This is the failure instead.
    Fail(Failure),
}

/// An A2A upstream, as a translator sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentInfo {
    /// The upstream's name.
    pub name: String,
    /// Its card, in the A2A 1.0 form.
    pub card: Value,
}
