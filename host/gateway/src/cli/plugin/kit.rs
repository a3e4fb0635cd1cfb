//! The files that the binary carries for authors: templates, SDKs and the WIT.

use std::{fs, path::Path};

use clap::ValueEnum;

use super::unwritable;
use crate::{
    cli::{Common, Done, Exit, terminal::aside, usage},
    plugins::manifest::{Language, require_name},
};

/// Each file's path and text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kit.rs"));
/// Where a project keeps its copy of the SDK and the WIT.
pub(super) const FOLDER: &str = ".sandgate";

#[derive(clap::Args)]
pub(in crate::cli) struct New {
    /// The plugin's name, and its folder's
    name: String,
    /// The language to write it in
    #[arg(long = "lang", value_name = "LANGUAGE")]
    language: Language,
    /// What it is
    #[arg(long, default_value = "skill")]
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Skill,
    Policy,
    Translator,
}

impl New {
    pub(super) fn run(self, common: &Common) -> Done {
        let Self { name, language, kind } = self;
        require_name(&name).map_err(Exit::Usage)?;
        let project = common.directory().join(&name);
        if project.read_dir().map_or(project.exists(), |mut entries| entries.next().is_some()) {
            return Err(usage(format!("{name} already exists; choose another name")));
        }
        for part in ["common".into(), word(kind)] {
            for (path, text) in below(&format!("sdk/templates/{}/{part}/", word(language))) {
                write(&project.join(path.replace("gitignore", ".gitignore")), &text.replace("plugin-name", &name))?;
            }
        }
        install(&project, language)?;
        let (prepare, file) = match language {
            Language::Javascript => ("", "plugin.js".into()),
            Language::Typescript => ("", "plugin.ts".into()),
            Language::Python => (
                "  python3 -m venv .venv && .venv/bin/pip install componentize-py pytest\n  sandgate plugin build\n",
                format!("{name}.wasm"),
            ),
            Language::Rust | Language::C | Language::Go => ("  sandgate plugin build\n", format!("{name}.wasm")),
        };
        let call = match kind {
            Kind::Skill => r#"count_words '{"text": "one two three"}'"#,
            Kind::Policy => r#"mail__send '{"text": "my password"}'"#,
            Kind::Translator => r#"ask '{"question": "Why?"}'"#,
        };
        aside(&format!("Created {name}. Next:\n  cd {name}\n{prepare}  sandgate plugin run {file} {call}"));
        Ok(())
    }
}

/// Gives a project this binary's SDK and WIT.
pub(super) fn install(project: &Path, language: Language) -> Done {
    let sdk = format!("sdk/{}/", word(if language == Language::Typescript { Language::Javascript } else { language }));
    for (from, to) in [(sdk.as_str(), "sdk"), ("wit/", "wit")] {
        below(from).try_for_each(|(path, text)| write(&project.join(FOLDER).join(to).join(path), text))?;
    }
    Ok(())
}

fn below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?, *text)))
}

fn word(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// Leaves a file that is already right alone, so that build tools see no change.
fn write(path: &Path, text: &str) -> Done {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(|error| unwritable(path, &error))
}
