//! `sandgate plugin add`.

use std::path::Path;

use serde_json::json;
use toml_edit::Value;

use super::{config_file::ConfigFile, inspect::Report, list::entries, unexpanded, update};
use crate::{
    cli::{
        Common, Done,
        terminal::{aside, put_json},
        usage,
    },
    plugins::manifest::require_name,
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
        let (settings, source) = (&config.settings, as_written(&self.source, &config.directory));
        // A bundled component changes with the binary.
        let pin = (!source.starts_with("builtin:")).then_some(report.sha256.as_str());
        if entries(settings).any(|(own, _, entry)| own == name && entry.source == source) {
            let granted = if self.grant { &report.asks[..] } else { &[] };
            file.save(&update::entry(&file.text, settings, &name, pin, granted)?)?;
            let grants =
                if granted.is_empty() { "its grants are as they were" } else { "it has the grants that it asks for" };
            aside(&format!("Updated {name} in {}; {grants}.", file.path.display()));
            return Ok(());
        }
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
                    "a translator belongs to one upstream; set that upstream's `translator` to this source",
                ));
            }
            None => return Err(usage("it exports nothing that Sandgate can call")),
        };
        // Above `source`, so that these comments are part of this table and go with it.
        if !self.grant && !report.asks.is_empty() {
            lines.push(update::INVITATION.into());
        }
        lines.extend(report.asks.iter().map(|ask| if self.grant { ask.clone() } else { format!("# {ask}") }));
        lines.push(format!("source = {}", Value::from(source.replace("${", "$${"))));
        lines.extend(pin.map(|pin| format!("sha256 = \"{pin}\"")));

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
