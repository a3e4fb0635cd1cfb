//! The config file, for the commands that edit it.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use super::unwritable;
use crate::{
    Config,
    cli::{Done, Exit, usage},
    config::{DEFAULT, NATIVE_NAME, native, text},
};

pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
    uses_crlf: bool,
}

impl ConfigFile {
    pub(super) fn open(config: &Config) -> Done<Self> {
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
    pub(super) fn save(&self, text: &str) -> Done {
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
