//! `sandgate plugin inspect`: what a component is, can reach, and asks for.

use sandgate_core::{Plugin, Result, Tool, abridge};
use sandgate_sandbox::{Confinement, package};
use serde::Serialize;
use serde_json::json;

use crate::{
    Config,
    cli::{
        Common, Done, Exit,
        terminal::{put_json, put_table},
    },
    plugins::{Fetcher, Source, manifest::Manifest, stem},
};

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) name: String,
    pub(super) sha256: String,
    bytes: usize,
    /// `skill`, `policy`, `translator`.
    pub(super) kinds: Vec<&'static str>,
    tools: Vec<Tool>,
    /// Why it could not describe its tools. It runs here with no config.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    imports: Vec<String>,
    /// The lines of config that would grant what it asks for.
    pub(super) asks: Vec<String>,
    pub(super) manifest: Option<Manifest>,
}

pub(super) async fn run(source: &str, common: &Common) -> Done {
    let mut config = super::unexpanded(common)?;
    // Looking at a component is how one comes to trust it.
    config.settings.trusted_keys.clear();
    let report = Report::of(&config, source).await?;
    if common.json {
        put_json(&json!(report))
    } else {
        report.print()
    }
    Ok(())
}

/// A path on the command line is relative to the current folder, not to the config's.
pub(super) fn fetcher(config: &Config, source: &str) -> Done<Fetcher> {
    Source::parse(source, |path| path.into()).and_then(|source| Fetcher::of(config, source, None)).map_err(Exit::Usage)
}

impl Report {
    pub(super) async fn of(config: &Config, source: &str) -> Done<Self> {
        let fetcher = fetcher(config, source)?;
        let (fetched, sandbox) = (fetcher.fetch().await?, crate::gateway::sandbox(config).map_err(Exit::Usage)?);
        let bytes = fetcher.source.component(&sandbox, fetched.clone()).await?;
        let manifest = Manifest::embedded_in(&bytes);
        let name = manifest.as_ref().map_or_else(|| stem(source), |manifest| manifest.name.clone());
        let confinement = Confinement { name: name.clone(), config: "{}".into(), ..Confinement::default() };
        let loading = sandbox.load(bytes, confinement).await;
        let component = loading.map_err(|failure| failure.about(&fetcher.source))?;
        let exports = component.exports();
        let described: Result<_> = if exports.skill {
            sandgate_agent::outside_calls(|with| component.describe(with)).await
        } else {
            Ok(Vec::new())
        };
        let kinds = [("skill", exports.skill), ("policy", exports.policy), ("translator", exports.translator)];
        Ok(Self {
            name,
            sha256: package::digest(&fetched),
            bytes: fetched.len(),
            kinds: kinds.into_iter().filter_map(|(kind, is)| is.then_some(kind)).collect(),
            error: described.as_ref().err().map(ToString::to_string),
            tools: described.unwrap_or_default(),
            imports: component.imports().to_vec(),
            asks: manifest
                .iter()
                .flat_map(|manifest| manifest.needs.beyond(&Default::default()))
                .map(|ask| ask.to_string())
                .collect(),
            manifest,
        })
    }

    pub(super) fn print(&self) {
        let about = self.manifest.as_ref();
        let tools = self.tools.iter().map(|tool| {
            let arguments: Vec<_> =
                tool.input_schema["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
            format!("{}({}): {}", tool.name, arguments.join(", "), abridge(&tool.description, 100))
        });
        let asks = match about {
            None => vec!["unknown: it has no manifest".into()],
            Some(_) if self.asks.is_empty() => vec!["nothing".into()],
            Some(_) => self.asks.clone(),
        };
        let keys = about.and_then(|manifest| manifest.config.as_ref()?.get("properties")?.as_object());
        let sections = [
            ("name", vec![format!("{} {}", self.name, about.map_or("", |manifest| &manifest.version))]),
            ("about", about.iter().map(|manifest| abridge(&manifest.description, 200)).collect()),
            ("kind", vec![self.kinds.join(", ")]),
            ("size", vec![bytesize::ByteSize(self.bytes as u64).to_string()]),
            ("sha256", vec![self.sha256.clone()]),
            ("tools", tools.chain(self.error.iter().map(|error| format!("unknown: {error}"))).collect()),
            ("imports", self.imports_by_package()),
            ("asks for", asks),
            (
                "config",
                keys.into_iter()
                    .flatten()
                    .map(|(key, schema)| format!("{key}: {}", schema["description"].as_str().unwrap_or_default()))
                    .collect(),
            ),
        ];
        let rows = sections.into_iter().flat_map(|(label, lines)| {
            lines
                .into_iter()
                .enumerate()
                .map(move |(place, line)| [if place == 0 { label.into() } else { String::new() }, line])
        });
        put_table(rows);
    }

    fn imports_by_package(&self) -> Vec<String> {
        let mut packages = std::collections::BTreeMap::<&str, Vec<&str>>::new();
        for import in &self.imports {
            let unversioned = import.split('@').next().unwrap_or_default();
            let (package, interface) = unversioned.split_once('/').unwrap_or((unversioned, ""));
            packages.entry(package).or_default().push(interface);
        }
        packages.into_iter().map(|(package, interfaces)| format!("{package}: {}", interfaces.join(", "))).collect()
    }
}
