//! Deleting what a confined program has made. The program chose the modes, the links and the depth, and may still run.

use std::{
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    path::Path,
    time::{Duration, Instant},
};

use cap_std::{ambient_authority, fs::Dir};
#[cfg(unix)]
use rustix::fs::{Mode, OFlags, openat};
use sandgate_core::new_id;

/// How long a deletion goes on, since a program can make files for as long as they are deleted.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

#[cfg(unix)]
const FOLDER_ONLY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Deletes all that is in the folder, and reaches nothing outside it. What is made meanwhile may stay.
pub(crate) fn empty(folder: &Path, patience: Duration) -> io::Result<()> {
    let deadline = Instant::now() + patience;
    let top = open(folder).map_err(|error| about(folder, &error))?;
    loop {
        match remove_all(&top, deadline) {
            // The program has changed something under way.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => {
                check_time(deadline).map_err(|error| about(folder, &error))?;
            }
            outcome => return outcome.map_err(|error| about(folder, &error)),
        }
    }
}

/// Inner folders move to the top, so that no depth needs more open files or a longer path.
fn remove_all(top: &Dir, deadline: Instant) -> io::Result<()> {
    let mut pending = remove_all_but_folders(top, deadline)?;
    while let Some(name) = pending.pop() {
        check_time(deadline)?;
        let inner = enter(top, &name)?;
        for child in remove_all_but_folders(&inner, deadline)? {
            check_time(deadline)?;
            // Only a writable folder can move.
            enter(&inner, &child)?;
            let moved = OsString::from(new_id());
            inner.rename(child, top, &moved)?;
            pending.push(moved);
        }
        top.remove_dir(name)?;
    }
    Ok(())
}

/// The same for the folder too.
pub(crate) fn remove(folder: &Path, patience: Duration) -> io::Result<()> {
    empty(folder, patience)?;
    std::fs::remove_dir(folder).map_err(|error| about(folder, &error))
}

/// [Enters](enter) a folder whose parent no program can change.
pub(crate) fn open(folder: &Path) -> io::Result<Dir> {
    let (parent, name) = folder.parent().zip(folder.file_name()).ok_or(ErrorKind::InvalidInput)?;
    enter(&Dir::open_ambient_dir(parent, ambient_authority())?, name)
}

/// Opens a folder and makes it writable, whatever its mode. Anything else is refused, a link to a folder included.
#[cfg(unix)]
fn enter(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    let open = || openat(parent, name, OFlags::RDONLY | FOLDER_ONLY, Mode::empty());
    let folder = match open() {
        Err(rustix::io::Errno::ACCESS) => make_readable(parent, name).and_then(|()| open()),
        opened => opened,
    }?;
    rustix::fs::fchmod(&folder, Mode::RWXU)?;
    Ok(Dir::from_std_file(folder.into()))
}

#[cfg(not(unix))]
fn enter(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    parent.open_dir(name)
}

/// Linux's `fchmodat` always follows a link.
#[cfg(target_os = "linux")]
fn make_readable(parent: &Dir, name: &OsStr) -> rustix::io::Result<()> {
    use std::os::fd::AsRawFd;
    let folder = openat(parent, name, OFlags::PATH | FOLDER_ONLY, Mode::empty())?;
    rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), Mode::RWXU)
}

#[cfg(all(unix, not(target_os = "linux")))]
fn make_readable(parent: &Dir, name: &OsStr) -> rustix::io::Result<()> {
    rustix::fs::chmodat(parent, name, Mode::RWXU, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)
}

/// Gives the folders' names.
fn remove_all_but_folders(parent: &Dir, deadline: Instant) -> io::Result<Vec<OsString>> {
    let mut folders = Vec::new();
    for entry in parent.entries()? {
        check_time(deadline)?;
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => folders.push(entry.file_name()),
            false => entry.remove_file()?,
        }
    }
    Ok(folders)
}

fn check_time(deadline: Instant) -> io::Result<()> {
    match Instant::now() < deadline {
        true => Ok(()),
        false => Err(io::Error::new(ErrorKind::TimedOut, "time ran out before it was empty")),
    }
}

pub(crate) fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_link_in_place_of_the_folder_is_not_followed() {
        let [outside, parent] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (file, link) = (outside.path().join("file"), parent.path().join("link"));
        fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink(outside.path(), &link).unwrap();
        assert!(remove(&link, PATIENCE).is_err());
        assert!(file.exists());
    }

    #[test]
    fn a_deletion_that_runs_out_of_time_fails_and_the_next_finishes() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("a/b/c")).unwrap();
        assert_eq!(remove(folder.path(), Duration::ZERO).unwrap_err().kind(), ErrorKind::TimedOut);
        remove(folder.path(), PATIENCE).unwrap();
        assert!(!folder.path().exists());
    }

    #[test]
    fn a_folder_is_emptied_while_its_program_makes_and_deletes_files() {
        let folder = tempfile::tempdir().unwrap();
        let files: Vec<_> = (0..200).map(|number| folder.path().join(format!("inner/{number}"))).collect();
        fs::create_dir(folder.path().join("inner")).unwrap();
        for file in &files {
            fs::write(file, "").unwrap();
        }
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for file in &files {
                    drop(fs::remove_file(file));
                    drop(fs::write(file.with_extension("new"), ""));
                }
            });
            empty(folder.path(), PATIENCE).unwrap();
        });
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
