//! Sandgate's vocabulary, and the traits that join its parts.
//!
//! This crate does no I/O, knows no protocol version, and depends on no other part of Sandgate.
//! It is internal: its API may change in any release.
//!
//! The traits face three ways:
//! - the agent uses [`ToolServer`], [`RemoteAgent`], [`Models`], [`Web`], [`WebhookSender`], [`Store`] and [`Plugin`];
//! - the adapters get tokens from a [`TokenSource`];
//! - a guest calls back through [`Host`];
//! - the servers publish an [`Agent`].

mod agent;
mod attachment;
mod audience;
mod caller;
mod content;
mod conversation;
mod failure;
mod grants;
mod history;
mod hold;
mod hook;
mod host;
mod journal;
mod json;
mod labels;
pub mod lenient;
mod model;
mod pattern;
mod plugin;
mod pool;
mod reading;
mod schema;
mod store;
mod task;
mod template;
mod tokens;
mod tool;
pub mod trace;
mod upstream;
mod watcher;
mod weak;
mod web;

pub use agent::{
    Agent, Announcement, Announcements, CallOutcome, Change, Conversations, Following, Incoming, Joinable, OnUpdate,
    PlainCall, Profile, Repeats, Resources, SourceStatus, Subscription, Tasks, Tools, Webhooks,
};
pub use attachment::{file_from, file_schema, is_file_schema};
pub use audience::Audience;
pub use caller::{AgentId, Caller, CallerSecrets, Claims, Directory, Identity, Quotas, SignIn};
pub use content::{Content, Envelope, File, FileSource, INTERNAL_PREFIX, Object, Part, abridge, space_camel_case};
pub use conversation::{Conversation, ConversationId, Link, LinkId};
pub use failure::{Cause, Effect, Failure, FailureKind, Outcome, Result};
pub use grants::{Folder, Grants, LlmGrant};
pub use history::{Compaction, History, LearnedBudget, StoredTurn, Summary};
pub use hold::{Ending, Hold, HoldEvent, PastHold, Ruling};
pub use hook::{ApprovalHook, Hook, WebhookSender};
pub use host::{
    A2aRequest, Blob, ConversationRequest, Host, HostReply, KvRequest, McpRequest, Origin, Request, some_at_once,
};
pub use journal::{Step, StepKind, Suspension, Usage};
pub use json::{decode, find_number};
pub use labels::{EarlierCall, Holder, LabelSet, LabelSource, Labels, Reach, Sender};
pub use model::{Answer, ModelOptions, Models, Prompt, TokenMeter, ToolRequest, ToolResponse, Turn};
pub use pattern::{Patterns, find_word};
pub use plugin::{
    AgentInfo, Changes, Claimant, Entry, Exports, Hooks, Invocation, Lane, Limits, Plugin, PluginSource, Review,
    Verdict,
};
pub use pool::{Allowance, Pool, Share};
pub use reading::{Media, Piece, Reading, estimate_tokens, within_tokens};
pub use schema::{inline_refs, self_contained};
pub use store::{
    Admission, Admitted, Custody, DataStore, Delivery, Dimension, Guard, HookStore, LabelStore, Lease, News,
    ReplicaStore, Save, Saved, Signal, Store, StoredSession, Tally, TaskFilter, TaskPage, TaskRecord, TaskStore, Trail,
    Unattended, UsageKey, UsageQuery, UsageRow, UsageStore, Write, Written,
};
pub use task::{
    Control, Event, MAX_ID, Message, Role, Status, Task, TaskState, Wait, new_id, new_ordered_id, require_label,
};
pub use template::Template;
pub use tokens::{Consent, Consents, TokenSource};
pub use tool::{CallingClient, Protocol, Tool, ToolCall, ToolId, with_prefix};
pub use upstream::{
    AgentReply, Notice, NoticeSink, Outgoing, Primitive, RemoteAgent, Sampler, ToolServer, UpstreamCall,
};
pub use watcher::{Asked, Held, Progress, Question, Relayed, Unwatched, Update, Watcher};
pub use weak::insert_weak;
pub use web::{HttpRequest, HttpResponse, Web};
