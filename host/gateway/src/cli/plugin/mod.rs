//! `sandgate plugin`: the author's work, and the operator's.

mod add;
mod build;
mod config_file;
mod inspect;
mod kit;
mod list;
mod remove;
mod run;
mod stand_in;
mod update;

use std::path::PathBuf;

use sandgate_core::FailureKind;
use serde_json::json;

use super::{
    Common, Done, Exit, logging,
    terminal::{put_json, put_line},
    usage,
};
use crate::{
    Config,
    config::text::read_bytes,
    plugins::{MAX_COMPONENT, Source, oci},
};

#[derive(clap::Subcommand)]
pub(super) enum PluginCommand {
    /// Start a plugin in a new folder
    New(kit::New),
    /// Build a plugin's folder into NAME.wasm
    Build(build::Build),
    /// Make one call through a skill, a policy or a translator, and show all that it does
    Run(Box<run::Run>),
    /// Show a plugin's tools, its imports, and the grants that it asks for
    Inspect {
        /// A path, https://…, oci://… or builtin:NAME
        source: String,
    },
    /// Add a component to the config, pinned to its digest
    Add(add::Add),
    /// List the config's plugins and policies
    List,
    /// Take a plugin or a policy out of the config
    Remove {
        /// Its name, as `plugin list` shows it
        name: String,
    },
    /// Publish a component to an OCI registry
    Push {
        /// The component
        file: PathBuf,
        /// oci://HOST/REPOSITORY:TAG
        reference: String,
    },
}

impl PluginCommand {
    pub(super) async fn run(self, common: &Common) -> Done {
        match self {
            Self::New(new) => new.run(common),
            Self::Build(build) => build::run(build, common).await,
            Self::Run(run) => run.run(common).await,
            Self::Inspect { source } => inspect::run(&source, common).await,
            Self::Add(add) => add.run(common).await,
            Self::List => list::run(common),
            Self::Remove { name } => remove::run(&name, common),
            Self::Push { file, reference } => push(file, &reference, common).await,
        }
    }
}

async fn push(file: PathBuf, reference: &str, common: &Common) -> Done {
    logging::for_command("");
    let Source::Registry(reference) = Source::parse(reference, |path| path.into()).map_err(Exit::Usage)? else {
        return Err(usage("the destination must be written oci://HOST/REPOSITORY:TAG"));
    };
    let component = read_bytes(&file, MAX_COMPONENT).map_err(|failure| Exit::Usage(failure.about(file.display())))?;
    let digest = oci::push(component, &reference)
        .await
        .map_err(|failure| failure.about(format_args!("{} to oci://{reference}", file.display())))?;
    let pushed = format!("oci://{}/{}@{digest}", reference.registry(), reference.repository());
    if common.json {
        put_json(&json!({"reference": pushed, "digest": digest}))
    } else {
        put_line(&pushed)
    }
    Ok(())
}

/// The config, for the commands that run none of it.
fn unexpanded(common: &Common) -> Done<Config> {
    logging::for_command("");
    common.document()?.parse_for_editing().map_err(Exit::Usage)
}

fn unwritable(path: &std::path::Path, error: &std::io::Error) -> Exit {
    Exit::Failed(FailureKind::Failed.because(format!("{} cannot be written: {error}", path.display())))
}
