//! A component with none of our interfaces: each function that it exports is a tool.

mod schema;
mod values;

use sandgate_core::{Content, FailureKind, Invocation, Object, Outcome, Result, Tool};
use serde_json::{Value, json};
use wasmtime::component::{
    ComponentExportIndex, Type, Val,
    types::{ComponentFunc, ComponentItem},
};

use crate::{Component, package};

#[derive(Default)]
pub(crate) struct Functions(Vec<Function>);

struct Function {
    tool: Tool,
    index: ComponentExportIndex,
    signature: ComponentFunc,
}

impl Functions {
    pub(crate) fn of(compiled: &wasmtime::component::Component, bytes: &[u8]) -> Self {
        let exported = exported(compiled);
        // The section is a version byte and then JSON, as `wit-component` writes it.
        let docs =
            package::section(bytes, "package-docs").and_then(|it| serde_json::from_slice(it.data().get(1..)?).ok());
        let docs: Value = docs.unwrap_or_default();
        let function = |(interface, name, index, signature): &Export| {
            let Some(input_schema) = schema::of_function(signature) else {
                tracing::warn!(
                    "the function {name} is no tool, because JSON cannot stand for its resources or streams"
                );
                return None;
            };
            let shared = exported.iter().filter(|(_, other, ..)| other == name).count() > 1;
            let prefix =
                interface.as_ref().filter(|_| shared).map(|interface| format!("{interface}_")).unwrap_or_default();
            let description =
                doc_comment(&docs, interface.as_deref(), name).map_or_else(|| format!("Calls `{name}`."), Into::into);
            let tool = Tool::new(format!("{prefix}{name}").replace('-', "_"), description, input_schema);
            Some(Function { tool, index: *index, signature: signature.clone() })
        };
        Self(exported.iter().filter_map(function).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn tools(&self) -> Vec<Tool> {
        self.0.iter().map(|function| function.tool.clone()).collect()
    }

    pub(crate) async fn call(&self, component: &Component, with: Invocation, name: &str, arguments: &Value) -> Outcome {
        let function = self.0.iter().find(|function| function.tool.name == name);
        let Function { index, signature, .. } =
            function.ok_or_else(|| FailureKind::NotFound.because(format!("it has no {name}")))?;
        let argument = |(name, kind): (&str, Type)| {
            values::from_json(&kind, &arguments[name])
                .ok_or_else(|| FailureKind::Invalid.because(format!("`{name}` does not fit its type")))
        };
        let parameters = signature.params().map(argument).collect::<Result<Vec<_>>>()?;
        let (index, mut results) = (*index, vec![Val::Bool(false); signature.results().len()]);
        let calling = component.run(with, move |store, instance| {
            Box::pin(async move {
                let function =
                    instance.get_func(&mut *store, index).ok_or_else(|| wasmtime::format_err!("the export is gone"))?;
                function.call_async(&mut *store, &parameters, &mut results).await?;
                Ok(outcome(results.pop())
                    .and_then(|content| store.data_mut().count_output(content.size()).map(|()| content)))
            })
        });
        calling.await
    }
}

/// A function's interface, name, place and signature.
type Export = (Option<String>, String, ComponentExportIndex, ComponentFunc);

fn exported(compiled: &wasmtime::component::Component) -> Vec<Export> {
    let (engine, mut found) = (compiled.engine(), Vec::new());
    let mut add = |parent: Option<(&str, ComponentExportIndex)>, name: &str| {
        if let Some((ComponentItem::ComponentFunc(signature), index)) =
            compiled.get_export(parent.as_ref().map(|(_, index)| index), name)
        {
            found.push((
                parent.map(|(interface, _)| short_name(interface).to_owned()),
                name.to_owned(),
                index,
                signature,
            ));
        }
    };
    // What a command or a server exports to WASI is no tool, and nor is componentize-py's own build hook.
    for (name, _) in
        compiled.component_type().exports(engine).filter(|(name, _)| !name.starts_with("wasi:") && *name != "exports")
    {
        match compiled.get_export(None, name) {
            Some((ComponentItem::ComponentInstance(interface), index)) => {
                interface.exports(engine).for_each(|(function, _)| add(Some((name, index)), function));
            }
            _ => add(None, name),
        }
    }
    found
}

/// `b`, of `pkg:a/b@1.0.0`.
fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}

fn doc_comment<'a>(docs: &'a Value, interface: Option<&str>, function: &str) -> Option<&'a str> {
    let worlds = docs["worlds"].as_object().into_iter().flat_map(Object::values);
    let holders: Vec<&Value> = match interface {
        Some(name) => worlds
            .flat_map(|world| [&world["interface_exports"][name], &world["interfaces"][name]])
            .chain([&docs["interfaces"][name]])
            .collect(),
        None => worlds.collect(),
    };
    let mut entries =
        holders.into_iter().flat_map(|holder| [&holder["func_exports"][function], &holder["funcs"][function]]);
    entries.find_map(|entry| entry["docs"].as_str().or(entry.as_str())).map(str::trim)
}

fn outcome(result: Option<Val>) -> Outcome {
    let content = |value: Option<Val>| match value {
        None => Content::default(),
        Some(Val::String(text)) => Content::text(text),
        Some(value) => Content::data(values::to_json(value)),
    };
    match result {
        Some(Val::Result(Ok(value))) => Ok(content(value.map(|value| *value))),
        Some(Val::Result(Err(None))) => Err(FailureKind::Failed.because("it reported an error")),
        Some(Val::Result(Err(Some(error)))) => {
            let content = content(Some(*error));
            let failure = FailureKind::Failed.because(content.to_text());
            Err(content.first_data().into_iter().fold(failure, |failure, error| failure.with("error", json!(error))))
        }
        value => Ok(content(value)),
    }
}
