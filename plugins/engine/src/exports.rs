//! The component's exports. The host calls only those of the script's own kind.

use crate::{
    Engine,
    bindings::{
        compiler,
        policy::{self, Entry, HookSet, Review, Verdict},
        skill,
        translator::{self, Agent},
        types::{Content, Failure, Reply, Tool, ToolCall},
    },
    machine::{self, call},
};

impl compiler::Guest for Engine {
    fn compile(name: String, source: String) -> Result<Vec<u8>, Failure> {
        machine::compile(&name, &source)
    }
}

impl skill::Guest for Engine {
    fn describe() -> Result<Vec<Tool>, Failure> {
        call("skill", "describe", Vec::<()>::new())?
    }

    fn call(name: String, arguments: String) -> Result<Content, Failure> {
        call("skill", "call", (name, arguments))?
    }
}

impl policy::Guest for Engine {
    fn hooks() -> Result<HookSet, Failure> {
        call("policy", "hooks", Vec::<()>::new())
    }

    fn map_tools(entries: Vec<Entry>) -> Result<Vec<Entry>, Failure> {
        call("policy", "mapTools", vec![entries])?
    }

    fn before_call(entry: Entry, tool_call: ToolCall) -> Verdict {
        call("policy", "beforeCall", (entry, tool_call)).unwrap_or_else(|failure| Verdict::Deny(failure.message))
    }

    fn after_call(entry: Entry, tool_call: ToolCall, outcome: Result<Content, Failure>) -> Review {
        call("policy", "afterCall", (entry, tool_call, outcome)).unwrap_or_else(Review::Fail)
    }
}

impl translator::Guest for Engine {
    fn tools_for(agent: Agent) -> Result<Vec<Tool>, Failure> {
        call("translator", "toolsFor", vec![agent])?
    }

    fn message_for(agent: Agent, tool: Tool, tool_call: ToolCall) -> Result<Content, Failure> {
        call("translator", "messageFor", (agent, tool, tool_call))?
    }

    fn result_for(tool_call: ToolCall, reply: Reply) -> Result<Content, Failure> {
        call("translator", "resultFor", (tool_call, reply))?
    }
}
