//! A process's temporary folder. It is locked while in use, so that one left by a killed gateway can be told apart.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use cap_std::fs::Dir;
use sandgate_core::Result;

use crate::{
    confinement::unwritable,
    entries,
    removal::{self, about},
};

const PREFIX: &str = "tmp";

/// How long the end of a process may hold up its thread. What is not deleted by then is abandoned.
const AT_END: Duration = Duration::from_secs(1);

pub(crate) struct Temporary {
    folder: PathBuf,
    _lock: File,
}

impl Temporary {
    /// It also has those removed that were left there, in the background.
    pub(crate) fn new(parent: &Path) -> Result<Self> {
        let swept = parent.to_owned();
        drop(thread::Builder::new().spawn(move || try_remove_abandoned(&swept)));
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
        if let Err(error) = removal::remove(&self.folder, AT_END) {
            tracing::warn!("a server's temporary folder stays until that server next starts: {error}");
        }
    }
}

/// Removes the temporary folders that no process has, from a confinement's folder. Gives the outcome for each.
pub fn remove_abandoned(folder: &Path) -> Vec<io::Result<()>> {
    // One sweep runs at a time, or a folder that another sweep has locked would pass for one in use.
    let turn = File::open(folder).and_then(|turn| turn.lock().map(|()| turn));
    let outcomes = turn.map_err(|error| about(folder, &error)).and_then(|_turn| sweep(folder));
    outcomes.unwrap_or_else(|error| vec![Err(error)])
}

/// The same, unless a sweep is under way.
fn try_remove_abandoned(folder: &Path) -> io::Result<()> {
    let turn = File::open(folder)?;
    turn.try_lock()?;
    sweep(folder).map(drop)
}

fn sweep(folder: &Path) -> io::Result<Vec<io::Result<()>>> {
    let remove = |path: PathBuf| match removal::open(&path).map(Dir::into_std_file) {
        Ok(lock) if lock.try_lock().is_ok() && path.exists() => Some(removal::remove(&path, removal::PATIENCE)),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Some(Err(about(&path, &error))),
        _ => None,
    };
    Ok(entries(folder, PREFIX)?.into_iter().filter_map(remove).collect())
}
