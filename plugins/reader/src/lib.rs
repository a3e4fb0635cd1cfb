//! Reads a script as the gateway loads it: its kind, its tools' schemas, and its code without types.
//!
//! It is a component so that a stranger's source is parsed in the sandbox. `sdk/javascript/build` does the same with the
//! TypeScript compiler, which knows every type; this knows those that a script commonly has, and refuses the rest.

mod erase;
mod exports;
mod jsdoc;
mod schema;
mod tools;
mod types;

use std::fmt::Display;

use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_span::SourceType;
use sandgate_sdk::{FailureKind, Result, Value, json, skill, tool};

/// What is wrong with a script, and at which byte.
struct Fault {
    at: Option<u32>,
    reason: String,
}

impl Fault {
    fn at(offset: u32, reason: impl Display) -> Self {
        Self { at: Some(offset), reason: reason.to_string() }
    }

    fn of_all(reason: impl Display) -> Self {
        Self { at: None, reason: reason.to_string() }
    }
}

/// Gives `{kind, tools, code}`, as `build.mjs --engine quickjs` does.
#[tool(read_only)]
fn read(source: &str, typescript: bool) -> Result<Value> {
    analyse(source, typescript).map_err(|Fault { at, reason }| {
        let line = at.map(|at| source.bytes().take(at as usize).filter(|byte| *byte == b'\n').count() + 1);
        FailureKind::Invalid.because(line.map_or_else(|| reason.clone(), |line| format!("line {line}: {reason}")))
    })
}

skill!(read);

fn analyse(source: &str, typescript: bool) -> Result<Value, Fault> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::mjs().with_typescript(typescript)).parse();
    if let Some(error) = parsed.diagnostics.errors().next() {
        return Err(Fault { at: error.labels.first().map(|label| label.offset()), reason: error.message.to_string() });
    }
    let code = erase::to_javascript(&parsed.program)?;
    let (kind, tools) = tools::describe(&parsed.program)?;
    Ok(json!({"kind": kind, "tools": tools, "code": code}))
}
