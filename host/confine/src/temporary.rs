//! A process's temporary folder. It is locked while in use, so that one left by a killed gateway can be told apart.

use std::{
    fs::{self, File},
    path::Path,
    time::Duration,
};

use sandgate_core::Result;

use crate::confinement::unwritable;

const PREFIX: &str = "tmp-";

/// A younger one may be about to be locked.
const YOUNG: Duration = Duration::from_secs(60);

pub(crate) struct Temporary {
    folder: tempfile::TempDir,
    _lock: File,
}

impl Temporary {
    /// It also removes those that were left there.
    pub(crate) fn new(parent: &Path) -> Result<Self> {
        let is_left = |path: &Path| {
            let age = path.metadata().and_then(|about| about.modified()).ok().and_then(|at| at.elapsed().ok());
            age > Some(YOUNG) && File::open(path).is_ok_and(|folder| folder.try_lock().is_ok())
        };
        for entry in parent.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_left(&entry.path()) {
                drop(fs::remove_dir_all(entry.path()));
            }
        }
        let making = || {
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            let lock = File::open(folder.path())?;
            lock.lock_shared().map(|()| Self { folder, _lock: lock })
        };
        making().map_err(|error| unwritable(parent, &error))
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}
