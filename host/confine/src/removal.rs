//! Deleting what a confined program has made. The program chose the modes, the links and the depth, and may still run.

use std::{ffi::OsString, fs, io, path::Path};

use cap_std::{ambient_authority, fs::Dir};
use sandgate_core::new_id;

/// Deletes all that is in the folder, and reaches nothing outside it.
pub(crate) fn empty(folder: &Path) -> io::Result<()> {
    let emptying = || {
        reclaim(folder)?;
        let top = Dir::open_ambient_dir(folder, ambient_authority())?;
        // Inner folders move to the top, so that no depth needs more open files or a longer path.
        let mut pending = remove_all_but_folders(&top)?;
        while let Some(name) = pending.pop() {
            let inner = top.open_dir(&name)?;
            for child in remove_all_but_folders(&inner)? {
                let moved = OsString::from(new_id());
                inner.rename(child, &top, &moved)?;
                pending.push(moved);
            }
            top.remove_dir(name)?;
        }
        Ok(())
    };
    emptying().map_err(|error| about(folder, &error))
}

/// The same for the folder too.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    empty(folder).and_then(|()| fs::remove_dir(folder).map_err(|error| about(folder, &error)))
}

/// Gives a folder that the gateway made its mode back. A program can change that, and cannot replace the folder.
pub(crate) fn reclaim(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// Gives the folders' names, and makes each of them writable.
fn remove_all_but_folders(parent: &Dir) -> io::Result<Vec<OsString>> {
    let mut folders = Vec::new();
    for entry in parent.entries()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            #[cfg(unix)]
            parent.set_permissions(entry.file_name(), cap_std::fs::PermissionsExt::from_mode(0o700))?;
            folders.push(entry.file_name());
        } else {
            entry.remove_file()?;
        }
    }
    Ok(folders)
}

pub(crate) fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
