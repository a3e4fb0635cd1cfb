//! Going through a description, for the operations that can be offered and the reason for each that cannot.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use reqwest::Method;
use sandgate_core::{FailureKind, Patterns, Result, Tool, abridge};
use sandgate_net::Redactor;
use serde_json::Value;
use url::Url;

use crate::{
    Options,
    documents::Documents,
    operation::{Operation, Spec, words},
    security::Security,
    servers::Servers,
};

const METHODS: [Method; 8] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
    Method::HEAD,
    Method::OPTIONS,
    Method::TRACE,
];

/// References can make a small description come to any amount of work.
const MAX_BYTES: usize = 96 << 20;
const MAX_TIME: Duration = Duration::from_secs(120);

pub(crate) struct Listing {
    pub(crate) base_url: Url,
    /// By their tools' names.
    pub(crate) operations: HashMap<String, Operation>,
    pub(crate) security: Security,
    pub(crate) notes: Vec<String>,
}

impl Listing {
    pub(crate) fn new(documents: &Documents, options: &Options, redactor: &Redactor) -> Result<(Self, Vec<Tool>)> {
        let servers = Servers::new(documents, options.base_url.as_ref())?;
        let security = Security::new(documents, &options.credentials, &servers.base_url)?;
        let (mut operations, mut tools, mut notes) = (HashMap::new(), Vec::new(), Vec::new());
        let patterns: Vec<_> = options.operations.iter().map(|pattern| (pattern, Patterns::new([pattern]))).collect();
        let (mut names, mut fitted) = (HashSet::new(), HashSet::new());
        let (began, mut bytes) = (Instant::now(), 0);
        for spec in specs(documents, &mut notes) {
            if bytes > MAX_BYTES || began.elapsed() > MAX_TIME {
                let reason =
                    "its tools come to over 96 MiB, or take over 2 minutes to make; pick some with `operations`";
                return Err(FailureKind::OverLimit.because(reason));
            }
            let name = unique_name(&spec, &mut names);
            let tags = spec.operation["tags"].as_array().into_iter().flatten().chain([&spec.operation["operationId"]]);
            let labels: Vec<_> = tags.filter_map(Value::as_str).chain([&*name]).collect();
            let fitting = patterns.iter().filter(|(_, pattern)| labels.iter().any(|label| pattern.matches(label)));
            let fitting: Vec<_> = fitting.map(|(written, _)| *written).collect();
            if fitting.is_empty() && !patterns.is_empty() {
                continue;
            }
            fitted.extend(fitting);
            match Operation::new(&spec, &name, &servers, &security, &options.headers) {
                Ok((operation, tool)) => {
                    bytes += tool.input_schema.to_string().len() + tool.description.len();
                    operations.insert(name, operation);
                    tools.push(without_secrets(tool, redactor));
                }
                Err(reason) => notes.push(format!("{name} ({} {}) is not offered: {reason}", spec.method, spec.path)),
            }
        }
        let idle = options.operations.iter().filter(|pattern| !fitted.contains(pattern));
        notes.extend(idle.map(|pattern| format!("{pattern:?} in `operations` fits no operation's name or tag")));
        let notes = notes.iter().map(|note| abridge(&redactor.text(note), 500)).collect();
        Ok((Self { base_url: servers.base_url, operations, security, notes }, tools))
    }
}

fn specs<'a>(documents: &'a Documents, notes: &mut Vec<String>) -> Vec<Spec<'a>> {
    let mut specs = Vec::new();
    let paths = documents
        .resolve(&documents.root()["paths"])
        .inspect_err(|reason| notes.push(format!("no path is offered: {reason}")));
    for (path, item) in
        paths.ok().and_then(Value::as_object).into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"))
    {
        let item = match documents.resolve(item) {
            Ok(item) => item,
            Err(reason) => {
                notes.push(format!("{path} is not offered: {reason}"));
                continue;
            }
        };
        for method in METHODS {
            match item.get(method.as_str().to_lowercase()).map(|operation| documents.resolve(operation)) {
                Some(Ok(operation)) => specs.push(Spec { documents, path, item, method, operation }),
                Some(Err(reason)) => notes.push(format!("{method} {path} is not offered: {reason}")),
                None => {}
            }
        }
    }
    specs
}

/// It does not depend on which operations are offered.
fn unique_name(spec: &Spec<'_>, taken: &mut HashSet<String>) -> String {
    let by_route = || words(&format!("{} {}", spec.method, spec.path).to_lowercase());
    let mut name =
        spec.operation["operationId"].as_str().map(words).filter(|name| !name.is_empty()).unwrap_or_else(by_route);
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}

/// A description that is made for each request may quote the request's credentials.
fn without_secrets(mut tool: Tool, redactor: &Redactor) -> Tool {
    let mut description = Value::from(tool.description);
    [&mut description, &mut tool.input_schema]
        .into_iter()
        .chain(tool.extra.values_mut())
        .for_each(|part| redactor.result(part));
    Tool { description: description.as_str().unwrap_or_default().into(), ..tool }
}
