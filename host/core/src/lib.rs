//! Sandgate's vocabulary, and the traits that join its parts.
//!
//! This crate does no I/O, knows no protocol version, and depends on no other part of Sandgate.
//! It is internal: its API may change in any release.
//!
//! The traits face three ways:
//! - the agent uses [`ToolServer`], [`RemoteAgent`], [`Models`], [`Web`], [`Courier`], [`Store`] and [`Plugin`];
//! - a guest calls back through [`Host`];
//! - the servers publish an [`Agent`].

mod agent;
mod caller;
mod content;
mod failure;
mod grants;
mod hook;
mod host;
mod journal;
mod json;
mod model;
mod pattern;
mod plugin;
mod schema;
mod store;
mod task;
mod template;
mod tool;
pub mod trace;
mod upstream;
mod watcher;
mod web;

pub use agent::{
    Agent, Announcement, CHAT_SKILL, CallOutcome, Change, Following, Incoming, PlainCall, Profile, SourceStatus,
    UPSTREAM_KEY,
};
pub use caller::{AgentId, Caller, CallerSecrets, Claims, Directory, Identity, Quotas};
pub use content::{Content, File, FileSource, INTERNAL_PREFIX, Object, Part, abridge};
pub use failure::{Failure, FailureKind, Outcome, Result};
pub use grants::{Folder, Grants, LlmGrant};
pub use hook::{Courier, Hook};
pub use host::{A2aRequest, Blob, Host, KvRequest, McpRequest, Origin, Reply, Request};
pub use journal::{Step, StepKind, Usage, Waiting};
pub use json::{decode, find_number};
pub use model::{Answer, ModelOptions, Models, Prompt, TokenMeter, ToolRequest, ToolResponse, Turn};
pub use pattern::Patterns;
pub use plugin::{
    AgentInfo, Changes, Entry, Exports, Hooks, Invocation, Lane, Limits, Plugin, PluginSource, Review, Verdict,
};
pub use schema::inline_refs;
pub use store::{
    Admission, Admitted, ContextKey, Custody, DataStore, Delivery, Guard, HookStore, Lease, Link, News, Save, Saved,
    Signal, Store, TaskFilter, TaskPage, TaskRecord, TaskStore, Unattended, Write, Written,
};
pub use task::{Event, Holds, MAX_ID, Message, Role, Status, Task, TaskState, new_id, new_ordered_id, require_label};
pub use template::Template;
pub use tool::{Protocol, Tool, ToolCall, ToolId, with_prefix};
pub use upstream::{
    AgentReply, HOPS_KEY, Notice, NoticeSink, Outgoing, RemoteAgent, Sampler, Shelf, TOOLS_GONE, ToolServer,
    UpstreamCall,
};
pub use watcher::{Held, Progress, Question, Unwatched, Update, Watcher};
pub use web::{HttpRequest, HttpResponse, Web};
