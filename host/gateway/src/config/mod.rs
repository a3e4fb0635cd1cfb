//! The config: finding the file, and reading it in whichever format it has.

mod environment;
mod foreign;
pub(crate) mod native;
pub(crate) mod settings;
mod slips;
pub(crate) mod text;
mod values;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandgate_core::{Failure, FailureKind, Result};

pub(crate) use self::{environment::Environment, settings::Settings, values::Short};

pub(crate) const NATIVE_NAME: &str = "sandgate.toml";
pub(crate) const FOREIGN_NAMES: [&str; 2] = ["cleverchatty_config.json", "hivemind.conf"];
pub(crate) const DEFAULT: &str = include_str!("../../assets/default.toml");

/// A gateway's configuration. `docs/configuration.md` describes its keys.
#[derive(Clone)]
pub struct Config {
    pub(crate) settings: Settings,
    pub(crate) file: Option<PathBuf>,
    /// What its paths are relative to.
    pub(crate) directory: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) is_foreign: bool,
    pub(crate) warnings: Vec<String>,
    /// The servers of a foreign file that cannot run, and why.
    pub(crate) unusable: BTreeMap<String, String>,
}

/// A config in its native form, before variables are expanded.
pub(crate) struct Document {
    pub(crate) toml: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) is_foreign: bool,
    file: Option<PathBuf>,
    directory: PathBuf,
    environment: Environment,
}

impl Config {
    /// Reads a file: `sandgate.toml`, or one of the formats in `docs/migrating.md`.
    pub fn load(file: impl AsRef<Path>) -> Result<Self> {
        Document::read(file.as_ref())?.parse()
    }

    /// Reads the native form from text. Its paths are relative to `directory`.
    pub fn from_toml(toml: &str, directory: impl AsRef<Path>) -> Result<Self> {
        Document::native(toml, directory.as_ref())?.parse()
    }

    pub(crate) fn path(&self, written: impl AsRef<Path>) -> PathBuf {
        let written = written.as_ref();
        let home = written.strip_prefix("~").ok().zip(std::env::home_dir());
        home.map_or_else(|| self.directory.join(written), |(rest, home)| home.join(rest))
    }

    /// Where compiled and downloaded components are kept.
    pub(crate) fn cache(&self) -> PathBuf {
        use etcetera::BaseStrategy;
        let chosen = self.settings.sandbox.cache.as_ref().map(|folder| self.path(folder));
        let users = || etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("sandgate"));
        chosen
            .or_else(|| self.environment.get("SANDGATE_CACHE").map(PathBuf::from))
            .or_else(users)
            .unwrap_or_else(|| self.path(".sandgate-cache"))
    }

    /// Reads it again from where it came.
    pub(crate) fn reread(&self) -> Result<Self> {
        self.file.as_ref().map_or_else(|| Document::find(&self.directory), |file| Document::read(file))?.parse()
    }

    /// What is wrong with a key, and in which file.
    pub(crate) fn fault(&self, key: impl std::fmt::Display, reason: impl std::fmt::Display) -> Failure {
        let file = self.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
        FailureKind::Invalid.because(format!("{file}{key}: {reason}"))
    }
}

impl Document {
    /// The config in a directory: a file of a known name, else the IAB buyer's variables, else the default.
    pub(crate) fn find(directory: &Path) -> Result<Self> {
        if !directory.is_dir() {
            return Err(FailureKind::Invalid.because(format!("{} is no directory", directory.display())));
        }
        let files = [NATIVE_NAME].iter().chain(&FOREIGN_NAMES).map(|name| directory.join(name));
        // In `sandgate config convert > sandgate.toml`, the shell makes an empty file first.
        let is_empty = |file: &PathBuf| file.metadata().is_ok_and(|about| about.len() == 0);
        if let Some(file) = files.filter(|file| file.exists()).min_by_key(is_empty) {
            return Self::read(&file);
        }
        let default = Self::native(DEFAULT, directory)?;
        foreign::buyer_settings(&default.environment)
            .map_or(Ok(default), |converted| Self::native("", directory)?.with(converted))
    }

    pub(crate) fn read(file: &Path) -> Result<Self> {
        let read = || {
            let text = text::read(file)?;
            let directory = file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let document = Self { file: Some(file.into()), ..Self::native(&text, directory)? };
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if name.ends_with(".env") || name.starts_with(".env.") {
                let environment = Environment::with_file(&text)?;
                let missing = || {
                    FailureKind::Invalid
                        .because("it sets none of SELLER_ENDPOINTS, IAB_SERVER_URL and OPENDIRECT_BASE_URL")
                };
                let converted = foreign::buyer_settings(&environment).ok_or_else(missing)?;
                return Self { environment, ..document }.with(converted);
            }
            if name.ends_with(".json")
                || name.ends_with(".jsonc")
                || FOREIGN_NAMES.contains(&name.as_str())
                || foreign::looks_like_json(&text)
            {
                let converted = foreign::from_json(&text, &document.directory)?;
                return document.with(converted);
            }
            Ok(document)
        };
        read().map_err(|failure: Failure| failure.about(file.display()))
    }

    fn native(toml: &str, directory: &Path) -> Result<Self> {
        let directory = std::path::absolute(directory).map_err(|error| FailureKind::Invalid.because(error))?;
        let environment = Environment::of(&directory)?;
        Ok(Self { toml: toml.into(), warnings: Vec::new(), is_foreign: false, file: None, directory, environment })
    }

    fn with(self, converted: foreign::Converted) -> Result<Self> {
        Ok(Self { toml: converted.to_toml()?, warnings: converted.warnings, is_foreign: true, ..self })
    }

    pub(crate) fn parse(mut self) -> Result<Config> {
        let unusable =
            if self.is_foreign { foreign::set_aside(&mut self.toml, &self.environment) } else { BTreeMap::new() };
        let parsed = native::parse_with(slips::advice, &self.toml, Some(&self.environment));
        let settings = parsed.map_err(|fault| self.failure(fault))?;
        let Self { mut warnings, is_foreign, file, directory, environment, .. } = self;
        warnings.extend(settings::Settings::callers_with_no_tools(&settings));
        Ok(Config { settings, file, directory, environment, is_foreign, warnings, unusable })
    }

    /// A fault, with its file and line.
    pub(crate) fn failure(&self, fault: native::Fault) -> Failure {
        // A line of the converted text would mean nothing in the file that was written.
        let line = fault.line.filter(|_| !self.is_foreign).map(|line| format!("line {line}"));
        let place: Vec<_> = self.file.iter().map(|file| file.display().to_string()).chain(line).collect();
        let failure = FailureKind::Invalid.because(fault.reason);
        if place.is_empty() { failure } else { failure.about(place.join(", ")) }
    }

    /// The config for commands that run none of it, and so can do without its secrets.
    pub(crate) fn parse_for_editing(self) -> Result<Config> {
        Self { environment: self.environment.lenient(), ..self }.parse()
    }
}
