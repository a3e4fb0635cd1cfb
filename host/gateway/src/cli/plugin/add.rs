//! `sandgate plugin add`, `list` and `remove`: the config's entries, with every comment kept.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use sandgate_core::FailureKind;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::{inspect::Report, unexpanded, unwritable};
use crate::{
    Config,
    cli::{
        Common, Done, Exit,
        terminal::{aside, put_json, put_table},
    },
    config::{DEFAULT, NATIVE_NAME, Settings, native, settings, text},
    plugins::{manifest::require_name, policy_names, stem},
};

#[derive(clap::Args)]
pub(in crate::cli) struct Add {
    /// A path, https://…, oci://… or builtin:NAME
    source: String,
    /// Its name in the config [default: the one in its manifest]
    #[arg(long)]
    name: Option<String>,
    /// Grant what its manifest asks for. Without this, those lines are written as comments
    #[arg(long)]
    grant: bool,
}

impl Add {
    pub(super) async fn run(self, common: &Common) -> Done {
        let config = unexpanded(common)?;
        let file = ConfigFile::open(&config)?;
        let report = Report::of(&config, &self.source).await?;
        if common.json {
            put_json(&json!(report))
        } else {
            report.print()
        }

        let name = self.name.unwrap_or_else(|| report.name.clone());
        require_name(&name).map_err(|failure| usage(format!("{failure}; pass --name")))?;
        let settings = &config.settings;
        if entries(settings).any(|(own, ..)| own == name) || settings.upstreams.contains_key(&name) {
            return Err(usage(format!(
                "the name {name} is taken; pass another with --name, or run `sandgate plugin remove {name}` first"
            )));
        }
        let mut lines = match report.kinds.first().copied() {
            Some("skill") => vec![format!("[plugins.{name}]")],
            Some("policy") => vec!["[[policies]]".into(), format!("name = \"{name}\"")],
            Some(_) => {
                return Err(usage(
                    "a translator belongs to one upstream; set that upstream's `translator` to this source".into(),
                ));
            }
            None => return Err(usage("it exports nothing that Sandgate can call".into())),
        };
        // Above `source`, so that these comments are part of this table and go with it.
        lines.extend(
            (!self.grant && !report.asks.is_empty())
                .then(|| "# It asks for the following. Uncomment what you grant.".into()),
        );
        lines.extend(report.asks.iter().map(|ask| if self.grant { ask.clone() } else { format!("# {ask}") }));
        lines.push(format!(
            "source = {}",
            Value::from(as_written(&self.source, &config.directory).replace("${", "$${"))
        ));
        // A bundled component changes with the binary.
        lines.extend((!self.source.starts_with("builtin:")).then(|| format!("sha256 = \"{}\"", report.sha256)));

        let before = file.text.trim_end();
        file.save(&format!("{before}{}{}\n", if before.is_empty() { "" } else { "\n\n" }, lines.join("\n")))?;
        let grants = match (report.asks.is_empty(), self.grant) {
            (false, true) => "with the grants that it asks for",
            (false, false) => "with no grants; those that it asks for are there as comments",
            (true, _) => "with no grants",
        };
        aside(&format!("Added {name} to {}, {grants}.", file.path.display()));
        Ok(())
    }
}

/// The source as the config must have it: a path from the config's folder where it lies below that, else in full.
fn as_written(source: &str, directory: &Path) -> String {
    let path = Path::new(".").join(source);
    // Only the folder is resolved, so that a link which is moved to each new version stays a link.
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok()).filter(|_| path.is_file());
    let Some(file) = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name)) else { return source.into() };
    let below = directory.canonicalize().ok().and_then(|directory| file.strip_prefix(directory).ok());
    below.unwrap_or(&file).display().to_string()
}

fn entries(settings: &Settings) -> impl Iterator<Item = (String, &'static str, &settings::Plugin)> {
    let policies = policy_names(&settings.policies)
        .into_iter()
        .zip(&settings.policies)
        .map(|(name, policy)| (name, "policy", policy));
    settings.plugins.iter().map(|(name, plugin)| (name.clone(), "plugin", plugin)).chain(policies)
}

pub(super) fn list(common: &Common) -> Done {
    let config = unexpanded(common)?;
    let listed = entries(&config.settings).map(|(name, kind, plugin)| {
        let (mut allow, nothing) = (json!(plugin.allow), json!(settings::Allow::default()));
        // The variables' values may be secrets.
        if !plugin.allow.env.is_empty() {
            allow["env"] = json!(plugin.allow.env.keys().collect::<Vec<_>>());
        }
        allow.as_object_mut().into_iter().for_each(|grants| grants.retain(|key, grant| *grant != nothing[key]));
        json!({"name": name, "kind": kind, "source": plugin.source, "sha256": plugin.sha256, "allow": allow})
    });
    if common.json {
        put_json(&json!({"plugins": listed.collect::<Vec<_>>()}));
        return Ok(());
    }
    put_table(listed.map(|entry| {
        let grants: Vec<_> =
            entry["allow"].as_object().into_iter().flatten().map(|(key, grant)| format!("{key}={grant}")).collect();
        let [name, kind, source, pin] =
            ["name", "kind", "source", "sha256"].map(|key| entry[key].as_str().unwrap_or("unpinned").to_owned());
        [
            name,
            kind,
            source,
            pin.chars().take(12).collect(),
            if grants.is_empty() { "no grants".into() } else { grants.join(" ") },
        ]
    }));
    Ok(())
}

pub(super) fn remove(name: &str, common: &Common) -> Done {
    let config = unexpanded(common)?;
    let file = ConfigFile::open(&config)?;
    let mut document: DocumentMut =
        file.text.parse().map_err(|error: toml_edit::TomlError| usage(error.message().into()))?;
    let settings = &config.settings;
    let plays_role = |agent: &settings::Agent| {
        agent
            .memory
            .iter()
            .chain(agent.knowledge.iter().map(|knowledge| &knowledge.source))
            .any(|source| source == name)
    };
    if settings.agents.values().chain([&settings.agent]).any(plays_role) {
        return Err(usage(format!("an agent has {name} as its `memory` or `knowledge`; take that out first")));
    }
    let names = policy_names(&settings.policies);
    let place = names.iter().position(|own| own == name);
    // A policy's storage goes by its name, so one that is numbered after this one must keep its number.
    let policies = document.get_mut("policies").and_then(Item::as_array_of_tables_mut).filter(|_| place.is_some());
    for (policy, own) in
        policies.into_iter().flat_map(|all| all.iter_mut()).zip(&names).skip(place.map_or(0, |place| place + 1))
    {
        let source = policy.get("source").and_then(Item::as_str).unwrap_or_default();
        if !policy.contains_key("name") && stem(source) != *own {
            policy.insert("name", toml_edit::value(own));
        }
    }
    let has_plugin = document.get("plugins").is_some_and(|plugins| plugins.get(name).is_some());
    match (has_plugin, place, document.get_mut(if has_plugin { "plugins" } else { "policies" })) {
        (true, _, Some(plugins)) => {
            match plugins.get_mut(name).and_then(Item::as_table_mut).filter(|table| !table.is_dotted()) {
                Some(table) => hollow(table),
                None => drop(plugins.as_table_like_mut().and_then(|plugins| plugins.remove(name))),
            }
        }
        (_, Some(place), Some(Item::ArrayOfTables(policies))) => policies.get_mut(place).into_iter().for_each(hollow),
        (_, Some(place), Some(Item::Value(Value::Array(policies)))) => drop(policies.remove(place)),
        _ => {
            return Err(usage(format!(
                "{} has no plugin or policy {name:?}; `sandgate plugin list` shows them",
                file.path.display()
            )));
        }
    }
    let edited: String = document.to_string().split_inclusive('\n').filter(|line| !line.contains(HOLLOW)).collect();
    file.save(&edited)?;
    aside(&format!("Removed {name} from {}.", file.path.display()));
    Ok(())
}

/// Marks the header of an emptied table, for its line to be dropped.
const HOLLOW: &str = "# removed by sandgate plugin remove";

/// Empties a table. The comments right above it go with it; those that a blank line sets apart are another's, and stay.
fn hollow(table: &mut Table) {
    let above = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
    let kept = above.rfind("\n\n").map_or("", |end| &above[..=end]).to_owned();
    table.clear();
    table.set_implicit(false);
    *table.decor_mut() = toml_edit::Decor::new(kept, format!(" {HOLLOW}"));
}

struct ConfigFile {
    path: PathBuf,
    text: String,
    uses_crlf: bool,
}

impl ConfigFile {
    fn open(config: &Config) -> Done<Self> {
        if config.is_foreign {
            return Err(usage(format!(
                "only {NATIVE_NAME} can hold plugins; save what `sandgate config convert` prints under that name"
            )));
        }
        let Some(path) = config.file.clone() else {
            return Ok(Self { path: config.path(NATIVE_NAME), text: DEFAULT.into(), uses_crlf: false });
        };
        let text = text::read(&path).map_err(Exit::Usage)?;
        Ok(Self { uses_crlf: fs::read(&path).is_ok_and(|bytes| bytes.contains(&b'\r')), path, text })
    }

    /// Replaces the file in one step, and only by text that still reads as a config.
    fn save(&self, text: &str) -> Done {
        native::parse::<serde_json::Value>(text, None).map_err(|fault| {
            usage(format!("{} is left as it is; edit it by hand, because {}", self.path.display(), fault.reason))
        })?;
        let saving = || {
            let path = self
                .path
                .canonicalize()
                .or_else(|_| fs::File::create_new(&self.path).and_then(|_| self.path.canonicalize()))?;
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            file.write_all(if self.uses_crlf { text.replace('\n', "\r\n") } else { text.into() }.as_bytes())?;
            file.as_file().set_permissions(path.metadata()?.permissions())?;
            file.persist(path).map(drop).map_err(std::io::Error::from)
        };
        saving().map_err(|error| unwritable(&self.path, &error))
    }
}

fn usage(reason: String) -> Exit {
    Exit::Usage(FailureKind::Invalid.because(reason))
}
