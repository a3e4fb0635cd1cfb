//! The WIT's values in JavaScript, in jco's forms: a record is an object, a variant `{tag, val}`, an enum a string.

use std::collections::BTreeMap;

use rquickjs::{Array, BigInt, Ctx, Exception, IntoJs, Object, Result, TypedArray, Value};

use crate::bindings::{a2a, conversation, http, llm, policy, runtime, task, translator, types};

pub trait Js: Sized {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>>;
    fn lower(value: Value<'_>) -> Result<Self>;
}

pub fn expected(what: &str, value: &Value<'_>) -> rquickjs::Error {
    Exception::throw_type(value.ctx(), &format!("expected {what}, and got {}", value.type_name()))
}

macro_rules! plain {
    ($($kind:ty),*) => {$(
        impl Js for $kind {
            fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
                self.into_js(ctx)
            }

            fn lower(value: Value<'_>) -> Result<Self> {
                value.get()
            }
        }
    )*};
}

plain!((), bool, u16, u32);

impl Js for String {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.into_js(ctx)
    }

    /// Half a surrogate pair becomes U+FFFD.
    fn lower(value: Value<'_>) -> Result<Self> {
        value.as_string().ok_or_else(|| expected("a string", &value))?.to_string_lossy()
    }
}

impl Js for u64 {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        BigInt::from_u64(ctx.clone(), self).map(BigInt::into_value)
    }

    fn lower(value: Value<'_>) -> Result<Self> {
        value.get::<BigInt>()?.to_i64().map(i64::cast_unsigned)
    }
}

impl Js for Vec<u8> {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        TypedArray::new_copy(ctx.clone(), self).map(TypedArray::into_value)
    }

    fn lower(value: Value<'_>) -> Result<Self> {
        let array = value.as_object().and_then(Object::as_typed_array::<u8>);
        let array = array.ok_or_else(|| expected("a Uint8Array", &value))?;
        // SAFETY: no JavaScript runs before the bytes are copied.
        Ok(unsafe { array.as_bytes() }.unwrap_or_default().to_vec())
    }
}

impl<T: Js> Js for Vec<T> {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.into_iter().map(|item| item.lift(ctx)).collect::<Result<Vec<_>>>()?.into_js(ctx)
    }

    fn lower(value: Value<'_>) -> Result<Self> {
        value.get::<Array>()?.iter().map(|item| T::lower(item?)).collect()
    }
}

impl<T: Js> Js for Option<T> {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.map_or_else(|| ().lift(ctx), |value| value.lift(ctx))
    }

    fn lower(value: Value<'_>) -> Result<Self> {
        if value.type_of().is_void() { Ok(None) } else { T::lower(value).map(Some) }
    }
}

macro_rules! tuple {
    ($($item:ident $place:tt),*) => {
        impl<$($item: Js),*> Js for ($($item),*) {
            fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
                vec![$(self.$place.lift(ctx)?),*].into_js(ctx)
            }

            fn lower(value: Value<'_>) -> Result<Self> {
                let items = value.get::<Array>()?;
                Ok(($($item::lower(items.get($place)?)?),*))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);

/// A field is written `name`, or `rust_name as javascriptName`.
macro_rules! record {
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:ident) => { stringify!($key) };
    ($kind:ty { $($field:ident $(as $key:ident)?),* }) => {
        impl $crate::values::Js for $kind {
            fn lift<'js>(self, ctx: &rquickjs::Ctx<'js>) -> rquickjs::Result<rquickjs::Value<'js>> {
                let object = rquickjs::Object::new(ctx.clone())?;
                $(object.set(record!(@key $field $($key)?), self.$field.lift(ctx)?)?;)*
                Ok(object.into_value())
            }

            fn lower(value: rquickjs::Value<'_>) -> rquickjs::Result<Self> {
                let object = value.as_object().ok_or_else(|| $crate::values::expected("an object", &value))?;
                Ok(Self { $($field: $crate::values::Js::lower(object.get(record!(@key $field $($key)?))?)?),* })
            }
        }
    };
}

pub(crate) use record;

/// A case that has a value is written `"tag" => Case(value)`.
macro_rules! variant {
    ($(<$parameter:ident> for)? [$kind:ty] { $($tag:literal => $case:ident $(($value:ident))?),* }) => {
        impl$(<$parameter: Js>)? Js for $kind {
            fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
                let object = Object::new(ctx.clone())?;
                match self {
                    $(Self::$case $(($value))? => {
                        object.set("tag", $tag)?;
                        $(object.set("val", $value.lift(ctx)?)?;)?
                    })*
                }
                Ok(object.into_value())
            }

            fn lower(value: Value<'_>) -> Result<Self> {
                let object = value.get::<Object>()?;
                match object.get::<_, String>("tag")?.as_str() {
                    $($tag => {
                        $(let $value = Js::lower(object.get("val")?)?;)?
                        Ok(Self::$case $(($value))?)
                    })*
                    _ => Err(expected(concat!("one of", $(" ", $tag),*), &value)),
                }
            }
        }
    };
}

macro_rules! enumeration {
    ($kind:ty { $($name:literal => $case:ident),* }) => {
        impl Js for $kind {
            fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
                match self { $(Self::$case => $name),* }.into_js(ctx)
            }

            fn lower(value: Value<'_>) -> Result<Self> {
                match value.get::<String>()?.as_str() {
                    $($name => Ok(Self::$case),)*
                    _ => Err(expected(concat!("one of", $(" ", $name),*), &value)),
                }
            }
        }
    };
}

impl Js for policy::HookSet {
    fn lift<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        HOOKS.map(|(name, hook)| (name, self.contains(hook))).into_iter().collect::<BTreeMap<_, _>>().into_js(ctx)
    }

    fn lower(value: Value<'_>) -> Result<Self> {
        let object = value.get::<Object>()?;
        HOOKS
            .into_iter()
            .try_fold(Self::empty(), |set, (name, hook)| Ok(if object.get(name)? { set | hook } else { set }))
    }
}

const HOOKS: [(&str, policy::HookSet); 3] = [
    ("mapTools", policy::HookSet::MAP_TOOLS),
    ("beforeCall", policy::HookSet::BEFORE_CALL),
    ("afterCall", policy::HookSet::AFTER_CALL),
];

record!(types::Tool { name, description, input_schema as inputSchema, extra });
record!(types::ToolCall { name, arguments, protocol, extra });
record!(types::Content { parts, metadata });
record!(types::File { name, media_type as mediaType, source, extra });
record!(types::Reply { state, content, task_id as taskId, context_id as contextId, extra });
record!(types::Failure { kind, message, extra });
record!(a2a::Message { content, task_id as taskId, context_id as contextId, extra });
record!(conversation::EarlierCall { tool, arguments, extra });
record!(conversation::Source { description, call, extra });
record!(conversation::State { id, untrusted, private, extra });
record!(conversation::Reach { has_effect as hasEffect, outward, destinations, extra });
record!(llm::ToolRequest { id, name, arguments, extra });
record!(llm::ToolResponse { id, outcome });
record!(llm::Answer { text, tool_requests as toolRequests, extra });
record!(llm::Prompt { instructions, turns, options });
record!(task::Caller { id, scope, roles, agent_id as agentId, extra });
record!(task::Origin { task_id as taskId, context_id as contextId, message_id as messageId, content, extra });
record!(task::Question { parts, schema, timeout_millis as timeoutMillis, extra });
record!(http::Request { method, url, headers, body, timeout_millis as timeoutMillis, extra });
record!(http::Response { status, headers, body });
record!(policy::Entry { id, tool });
record!(policy::Changes { arguments, protocol, confirm, extra });
record!(translator::Agent { name, card });

variant!(<T> for [std::result::Result<T, types::Failure>] { "ok" => Ok(value), "err" => Err(failure) });
variant!([types::Part] { "text" => Text(text), "data" => Data(json), "file" => File(file), "other" => Other(json) });
variant!([types::FileSource] { "bytes" => Bytes(bytes), "url" => Url(url) });
variant!([llm::Turn] { "user" => User(content), "assistant" => Assistant(answer), "tool" => Tool(response) });
variant!([policy::Verdict] { "proceed" => Proceed(changes), "answer" => Answer(content), "deny" => Deny(reason) });
variant!([policy::Review] { "keep" => Keep, "replace" => Replace(content), "fail" => Fail(failure) });

enumeration!(runtime::Level { "debug" => Debug, "info" => Info, "warn" => Warn, "error" => Error });
enumeration!(types::TaskState {
    "working" => Working, "input-required" => InputRequired, "auth-required" => AuthRequired,
    "completed" => Completed, "canceled" => Canceled, "failed" => Failed, "rejected" => Rejected
});
enumeration!(types::FailureKind {
    "invalid" => Invalid, "denied" => Denied, "not-found" => NotFound, "unavailable" => Unavailable,
    "timeout" => Timeout, "over-limit" => OverLimit, "canceled" => Canceled, "input-required" => InputRequired,
    "outcome-unknown" => OutcomeUnknown, "failed" => Failed
});
