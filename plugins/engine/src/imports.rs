//! The modules that the prelude imports. Those of the WIT are as jco presents them, so one SDK serves both engines.

use rquickjs::{Ctx, Exception, Function, Object, Result, Value, function::Rest};

use crate::{
    bindings::{a2a, conversation, http, kv, llm, mcp, runtime, script, task, tools, types::Failure},
    native,
    values::Js,
};

/// Adds a module of functions, each written as a closure over WIT values.
macro_rules! module {
    ($modules:ident[$module:literal] { $($name:literal($($argument:ident: $kind:ty),*) => $body:expr,)* }) => {
        let module = Object::new($modules.ctx().clone())?;
        $(
            #[allow(unused_mut, unused_variables, reason = "some take no argument")]
            let function = |ctx: Ctx<'js>, Rest(given): Rest<Value<'js>>| -> Result<Value<'js>> {
                let mut given = given.into_iter();
                $(let $argument = <$kind>::lower(given.next().unwrap_or_else(|| Value::new_undefined(ctx.clone())))?;)*
                $body.give(&ctx)
            };
            module.set($name, Function::new($modules.ctx().clone(), function)?)?;
        )*
        $modules.set($module, module)?;
    };
}

pub fn modules<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let modules = Object::new(ctx.clone())?;
    module!(modules["sandgate:plugin/tools@0.1.0"] {
        "listTools"() => tools::list_tools(),
        "call"(call: tools::ToolCall) => Throwing(tools::call(&call)),
        "callAll"(calls: Vec<tools::ToolCall>) => tools::call_all(&calls),
    });
    module!(modules["sandgate:plugin/mcp@0.1.0"] {
        "listTools"(upstream: String) => Throwing(mcp::list_tools(&upstream)),
        "callTool"(upstream: String, name: String, json: String) => Throwing(mcp::call_tool(&upstream, &name, &json)),
        "listResources"(upstream: String) => Throwing(mcp::list_resources(&upstream)),
        "readResource"(upstream: String, uri: String) => Throwing(mcp::read_resource(&upstream, &uri)),
        "listPrompts"(upstream: String) => Throwing(mcp::list_prompts(&upstream)),
        "getPrompt"(upstream: String, name: String, json: String) => Throwing(mcp::get_prompt(&upstream, &name, &json)),
    });
    module!(modules["sandgate:plugin/a2a@0.1.0"] {
        "card"(upstream: String) => Throwing(a2a::card(&upstream)),
        "send"(upstream: String, message: a2a::Message) => Throwing(a2a::send(&upstream, &message)),
        "start"(upstream: String, message: a2a::Message) => Throwing(a2a::start(&upstream, &message)),
        "getTask"(upstream: String, id: String) => Throwing(a2a::get_task(&upstream, &id)),
        "cancelTask"(upstream: String, id: String) => Throwing(a2a::cancel_task(&upstream, &id)),
    });
    module!(modules["sandgate:plugin/llm@0.1.0"] {
        "complete"(prompt: llm::Prompt, tools: Vec<llm::Tool>) => Throwing(llm::complete(&prompt, &tools)),
        "run"(prompt: llm::Prompt, tools: Vec<String>) => Throwing(llm::run(&prompt, &tools)),
    });
    module!(modules["sandgate:plugin/task@0.1.0"] {
        "currentCaller"() => task::current_caller(),
        "currentOrigin"() => task::current_origin(),
        "progress"(text: String) => task::progress(&text),
        "emit"(part: task::Part) => Throwing(task::emit(&part)),
        "ask"(question: task::Question) => Throwing(task::ask(&question)),
        "sleep"(millis: u64) => Throwing(task::sleep(millis)),
    });
    module!(modules["sandgate:plugin/conversation@0.1.0"] {
        "current"() => Throwing(conversation::current()),
        "words"() => Throwing(conversation::words()),
        "calls"() => Throwing(conversation::calls()),
        "findUntrusted"(texts: Vec<String>) => Throwing(conversation::find_untrusted(&texts)),
        "currentReach"() => Throwing(conversation::current_reach()),
    });
    module!(modules["sandgate:plugin/runtime@0.1.0"] {
        "config"() => runtime::config(),
        "log"(level: runtime::Level, text: String) => runtime::log(level, &text),
        "unixMillis"() => runtime::unix_millis(),
        "randomBytes"(count: u32) => runtime::random_bytes(count),
    });
    module!(modules["sandgate:plugin/kv@0.1.0"] {
        "get"(key: String) => Throwing(kv::get(&key)),
        "set"(key: String, value: Vec<u8>) => Throwing(kv::set(&key, &value)),
        "swap"(key: String, old: Option<Vec<u8>>, new: Vec<u8>) => Throwing(kv::swap(&key, old.as_deref(), &new)),
        "remove"(key: String) => Throwing(kv::remove(&key)),
        "keys"(prefix: String, after: Option<String>, limit: u32) => Throwing(kv::keys(&prefix, after.as_deref(), limit)),
    });
    module!(modules["sandgate:plugin/http@0.1.0"] {
        "send"(request: http::Request) => Throwing(http::send(&request)),
    });
    module!(modules["sandgate:engine/script"] {
        "searchTools"(query: String) => script::search_tools(&query),
        "sendAll"(requests: Vec<http::Request>) => script::send_all(&requests),
    });
    module!(modules["sandgate:engine/native"] {
        "encodeUtf8"(text: String) => text.into_bytes(),
        "decodeUtf8"(bytes: Vec<u8>, fatal: bool) => native::decode_utf8(bytes, fatal),
        "parseUrl"(input: String, base: Option<String>) => native::parse_url(&input, base.as_deref()),
        "changeUrl"(href: String, part: String, value: String) => native::change_url(&href, &part, &value),
    });
    Ok(modules)
}

/// How a function's result reaches JavaScript.
trait Returned {
    fn give<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>>;
}

impl<T: Js> Returned for T {
    fn give<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.lift(ctx)
    }
}

/// A result whose error is thrown, as the `payload` of an `Error`.
struct Throwing<T>(std::result::Result<T, Failure>);

impl<T: Js> Returned for Throwing<T> {
    fn give<'js>(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self.0 {
            Ok(value) => value.lift(ctx),
            Err(failure) => {
                let error = Exception::from_message(ctx.clone(), &failure.message)?;
                error.set("payload", failure.lift(ctx)?)?;
                Err(error.throw())
            }
        }
    }
}
