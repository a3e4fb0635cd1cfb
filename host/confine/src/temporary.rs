//! A process's temporary folder. It is locked while in use, so that one left by a killed gateway can be told apart.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use sandgate_core::Result;

use crate::{confinement::unwritable, entries, removal};

const PREFIX: &str = "tmp";

pub(crate) struct Temporary {
    folder: PathBuf,
    _lock: File,
}

impl Temporary {
    /// It also removes those that were left there.
    pub(crate) fn new(parent: &Path) -> Result<Self> {
        drop(remove_abandoned(parent));
        let making = || {
            // It gets the prefix only once it is locked, or another process could take it for abandoned.
            let new = tempfile::Builder::new().prefix("-").tempdir_in(parent)?;
            let lock = File::open(new.path())?;
            lock.lock_shared()?;
            let folder = parent.join(format!("{PREFIX}{}", new.path().file_name().unwrap_or_default().display()));
            fs::rename(new.keep(), &folder).map(|()| Self { folder, _lock: lock })
        };
        making().map_err(|error| unwritable(parent, &error))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // What stays is abandoned.
        drop(removal::remove(&self.folder));
    }
}

/// Removes the temporary folders that no process has, from a confinement's folder. Fails if any of them stays.
pub fn remove_abandoned(folder: &Path) -> io::Result<()> {
    let mut outcome = Ok(());
    for path in entries(folder, PREFIX)? {
        if let Ok(lock) = removal::reclaim(&path).and_then(|()| File::open(&path))
            && lock.try_lock().is_ok()
            && path.exists()
        {
            outcome = outcome.and(removal::remove(&path));
        }
    }
    outcome
}
