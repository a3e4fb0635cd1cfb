//! The macros that make plain functions a plugin, and what they expand to.
#![allow(missing_docs)]

use std::marker::PhantomData;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Agent, Changes, Content, Entry, Failure, FailureKind, Reply, Result, Review, Tool, ToolCall, Verdict,
    bindings::{
        policy::exports::sandgate::plugin::policy, skill::exports::sandgate::plugin::skill,
        translator::exports::sandgate::plugin::translator,
    },
    runtime,
};

/// Exports these [`#[tool]`](macro@crate::tool) functions as a skill.
#[macro_export]
macro_rules! skill {
    ($($tool:ty),+ $(,)?) => {
        const _: () = {
            use $crate::__private as sdk;
            struct Listed;
            impl sdk::Skill for Listed {
                const TOOLS: &[sdk::Row] = &[$(sdk::Row::of::<$tool>()),+];
            }
            type Plugin = sdk::Exported<Listed>;
            sdk::skill::export_skill!(Plugin with_types_in $crate::__private::skill);
        };
    };
}

/// Exports functions as a policy. Name the hooks that it has:
///
/// - `fn map_tools(entries: Vec<Entry>) -> Result<Vec<Entry>>`
/// - `fn before_call(entry: &Entry, call: &ToolCall) -> Result<Verdict>`; an error denies the call
/// - `fn after_call(entry: &Entry, call: &ToolCall, outcome: Result<Content>) -> Result<Review>`; an error fails it
/// - `fn check() -> Result<()>`, which runs at load, so that a wrong config is found then
#[macro_export]
macro_rules! policy {
    ($($hook:ident),+ $(,)?) => {
        const _: () = {
            use $crate::__private as sdk;
            struct Listed;
            impl sdk::Policy for Listed {
                #[allow(clippy::needless_update)]
                const HOOKS: sdk::Hooks = sdk::Hooks { $($hook: Some($hook),)+ ..sdk::Hooks::NONE };
            }
            type Plugin = sdk::Exported<Listed>;
            sdk::policy::export_policy!(Plugin with_types_in $crate::__private::policy);
        };
    };
}

/// Exports functions as a translator, in this order:
///
/// - `fn tools_for(agent: &Agent) -> Result<Vec<Tool>>`
/// - `fn message_for(agent: &Agent, tool: &Tool, call: &ToolCall) -> Result<Content>`
/// - optionally `fn result_for(call: &ToolCall, reply: Reply) -> Result<Content>`; the default is
///   [`Reply::into_result`](crate::Reply::into_result)
#[macro_export]
macro_rules! translator {
    ($tools_for:expr, $message_for:expr $(,)?) => {
        $crate::translator!($tools_for, $message_for, |_, reply| reply.into_result());
    };
    ($tools_for:expr, $message_for:expr, $result_for:expr $(,)?) => {
        const _: () = {
            use $crate::__private as sdk;
            struct Listed;
            impl sdk::Translator for Listed {
                const TOOLS_FOR: fn(&$crate::Agent) -> $crate::Result<Vec<$crate::Tool>> = $tools_for;
                const MESSAGE_FOR: sdk::MessageFor = $message_for;
                const RESULT_FOR: fn(&$crate::ToolCall, $crate::Reply) -> $crate::Result<$crate::Content> = $result_for;
            }
            type Plugin = sdk::Exported<Listed>;
    sdk::translator::export_translator!(Plugin with_types_in $crate::__private::translator);
        };
    };
}

pub struct Exported<T>(PhantomData<T>);

/// Without WASI a panic has nowhere to print, so it goes to the host's log.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| runtime::log(runtime::Level::Error, &panic.to_string())));
}

pub trait ToolFunction {
    const NAME: &str;
    fn describe() -> Tool;
    fn call(arguments: &str) -> Result<Content>;
}

pub struct Row(&'static str, fn() -> Tool, fn(&str) -> Result<Content>);

impl Row {
    pub const fn of<T: ToolFunction>() -> Self {
        Self(T::NAME, T::describe, T::call)
    }
}

pub trait Skill {
    const TOOLS: &[Row];
}

impl<T: Skill> skill::Guest for Exported<T> {
    fn describe() -> Result<Vec<Tool>> {
        log_panics();
        Ok(T::TOOLS.iter().map(|Row(_, describe, _)| describe()).collect())
    }

    fn call(name: String, arguments: String) -> Result<Content> {
        log_panics();
        let row = T::TOOLS.iter().find(|Row(own, ..)| *own == name);
        let Row(.., call) = row.ok_or_else(|| FailureKind::NotFound.because(format!("there is no tool {name}")))?;
        call(&arguments)
    }
}

pub fn describe<Arguments: JsonSchema>(name: &str, description: &str, hints: &[&str]) -> Tool {
    hints.iter().fold(Tool::new(name, description, schema_of::<Arguments>()), |tool, hint| tool.with_hint(hint))
}

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    // Several providers refuse `$ref`.
    let settings =
        SchemaSettings::default().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}

pub fn parse_arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    // A peer that passes data through protobuf writes 2 as 2.0.
    fn whole(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(whole),
            Value::Object(fields) => fields.values_mut().for_each(whole),
            _ if value.is_f64() => {
                let float = value.as_f64().unwrap_or_default();
                if float.fract() == 0.0 && float.abs() < 2f64.powi(53) {
                    *value = (float as i64).into();
                }
            }
            _ => {}
        }
    }
    let parsed = serde_json::from_str(json).or_else(|_| {
        let mut value = serde_json::from_str(json)?;
        whole(&mut value);
        serde_json::from_str(&value.to_string())
    });
    let arguments =
        parsed.map_err(|error| FailureKind::Invalid.because(format!("the arguments are wrong: {error}")))?;
    match crate::numbers::rounded_argument::<T>(json) {
        Some(name) => Err(FailureKind::Invalid.because(format!("`{name}` has an integer too large to take exactly"))),
        None => Ok(arguments),
    }
}

pub trait IntoContent {
    fn into_content(self) -> Result<Content>;
}

impl IntoContent for Content {
    fn into_content(self) -> Result<Content> {
        Ok(self)
    }
}

impl<T: Serialize> IntoContent for T {
    fn into_content(self) -> Result<Content> {
        Ok(match serde_json::to_value(self)? {
            Value::String(text) => Content::text(text),
            value => Content::data(value),
        })
    }
}

type MapTools = fn(Vec<Entry>) -> Result<Vec<Entry>>;
type BeforeCall = fn(&Entry, &ToolCall) -> Result<Verdict>;
type AfterCall = fn(&Entry, &ToolCall, Result<Content>) -> Result<Review>;

pub struct Hooks {
    pub check: Option<fn() -> Result<()>>,
    pub map_tools: Option<MapTools>,
    pub before_call: Option<BeforeCall>,
    pub after_call: Option<AfterCall>,
}

impl Hooks {
    pub const NONE: Self = Self { check: None, map_tools: None, before_call: None, after_call: None };
}

pub trait Policy {
    const HOOKS: Hooks;
}

impl<T: Policy> policy::Guest for Exported<T> {
    fn hooks() -> Result<policy::HookSet> {
        log_panics();
        T::HOOKS.check.map_or(Ok(()), |check| check())?;
        let mut set = policy::HookSet::empty();
        set.set(policy::HookSet::MAP_TOOLS, T::HOOKS.map_tools.is_some());
        set.set(policy::HookSet::BEFORE_CALL, T::HOOKS.before_call.is_some());
        set.set(policy::HookSet::AFTER_CALL, T::HOOKS.after_call.is_some());
        Ok(set)
    }

    fn map_tools(entries: Vec<Entry>) -> Result<Vec<Entry>> {
        log_panics();
        T::HOOKS.map_tools.unwrap_or(Ok)(entries)
    }

    fn before_call(entry: Entry, call: ToolCall) -> Verdict {
        log_panics();
        let verdict = T::HOOKS.before_call.map_or(Ok(Verdict::Proceed(Changes::default())), |hook| hook(&entry, &call));
        verdict.unwrap_or_else(|failure: Failure| Verdict::Deny(failure.message))
    }

    fn after_call(entry: Entry, call: ToolCall, outcome: Result<Content>) -> Review {
        log_panics();
        T::HOOKS.after_call.map_or(Ok(Review::Keep), |hook| hook(&entry, &call, outcome)).unwrap_or_else(Review::Fail)
    }
}

pub type MessageFor = fn(&Agent, &Tool, &ToolCall) -> Result<Content>;

pub trait Translator {
    const TOOLS_FOR: fn(&Agent) -> Result<Vec<Tool>>;
    const MESSAGE_FOR: MessageFor;
    const RESULT_FOR: fn(&ToolCall, Reply) -> Result<Content>;
}

impl<T: Translator> translator::Guest for Exported<T> {
    fn tools_for(agent: Agent) -> Result<Vec<Tool>> {
        log_panics();
        T::TOOLS_FOR(&agent)
    }

    fn message_for(agent: Agent, tool: Tool, call: ToolCall) -> Result<Content> {
        log_panics();
        T::MESSAGE_FOR(&agent, &tool, &call)
    }

    fn result_for(call: ToolCall, reply: Reply) -> Result<Content> {
        log_panics();
        T::RESULT_FOR(&call, reply)
    }
}
