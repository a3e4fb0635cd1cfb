//! Hiding files by mounting over them, in a namespace of the program's own. Unlike Landlock, that leaves the folders
//! around them as they were.

use std::{
    ffi::{CStr, CString},
    fs::File,
    io,
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, fs::MetadataExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{CWD, Mode, OFlags},
    io::Errno,
    mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags},
    thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe},
};

use crate::plan::{Protected, with_names};

/// How often the protected files are looked at. One that an editor replaces loses its mask.
const WATCH: Duration = Duration::from_millis(100);

pub(super) struct Masks {
    /// The contents of `uid_map` and `gid_map`.
    maps: [String; 2],
    /// Where the whole tree is mounted a second time, and the folders above the hidden paths as they are seen there.
    /// A folder that is a mount point anywhere cannot be renamed, so no other can be put in its place.
    second_view: CString,
    pins: Vec<CString>,
    hidden: Vec<(CString, bool)>,
}

/// Docker and Ubuntu 24.04 do not allow it.
pub(crate) fn are_possible() -> bool {
    static POSSIBLE: LazyLock<bool> = LazyLock::new(|| {
        let (masks, mut trial) =
            (Masks::new(&["/dev/zero".into()], Path::new("/proc")), std::process::Command::new("/bin/sh"));
        // SAFETY: it makes only system calls.
        unsafe { trial.args(["-c", ":"]).pre_exec(move || masks.enter()) };
        trial.status().is_ok_and(|status| status.success())
    });
    *POSSIBLE
}

fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

/// Each path that exists, and whether it is a folder.
fn hidden(paths: &[PathBuf]) -> Vec<(CString, bool)> {
    let kind = |path: &PathBuf| Some((c_path(path), path.symlink_metadata().ok()?.is_dir()));
    with_names(paths).iter().filter_map(kind).collect()
}

impl Masks {
    /// `spare` is a folder that the program does not need.
    pub(super) fn new(paths: &[PathBuf], spare: &Path) -> Self {
        let targets = with_names(paths);
        let above = targets.iter().flat_map(|path| path.ancestors().skip(1));
        let mut pins: Vec<_> = above
            .filter(|folder| folder.parent().is_some())
            .filter_map(|folder| folder.strip_prefix("/").ok())
            .collect();
        // The deepest first, since each covers those below it.
        pins.sort_by(|a, b| b.cmp(a));
        pins.dedup();
        let ids = [rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()];
        Self {
            maps: ids.map(|id| format!("{id} {id} 1")),
            second_view: c_path(spare),
            pins: pins.into_iter().map(|folder| c_path(&spare.join(folder))).collect(),
            hidden: hidden(paths),
        }
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        // SAFETY: the child has one thread, and its table of files is not among what it unshares.
        if unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_err() {
            // SAFETY: the same.
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            let files = [
                (c"/proc/self/setgroups", "deny"),
                (c"/proc/self/uid_map", &self.maps[0]),
                (c"/proc/self/gid_map", &self.maps[1]),
            ];
            for (file, text) in files {
                rustix::io::write(rustix::fs::open(file, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
            }
        }
        mount::mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        mount::mount_bind_recursive(c"/", &*self.second_view)?;
        self.pins.iter().chain([&self.second_view]).try_for_each(|folder| cover(folder, true))?;
        self.hidden.iter().try_for_each(|(path, is_folder)| cover(path, *is_folder))
    }
}

/// A folder becomes an empty one, and a file or a link a device that cannot be opened.
fn cover(path: &CStr, is_folder: bool) -> io::Result<()> {
    let closed = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NODEV | MountFlags::NOSUID | MountFlags::NOEXEC;
    let covered = match is_folder {
        true => mount::mount(c"tmpfs", path, c"tmpfs", MountFlags::NODEV | MountFlags::NOSUID, c"mode=0700"),
        false => mount::open_tree(CWD, c"/dev/null", OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)
            .and_then(|device| mount::move_mount(device, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH))
            .and_then(|()| mount::mount_remount(path, closed, c"")),
    };
    match covered {
        // It has gone, or lies in a folder that is covered.
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// A path, and what tells the file that it names from one that takes its place.
type Identity = (PathBuf, u64, Option<SystemTime>);

pub(super) fn identities(paths: &[PathBuf]) -> Vec<Identity> {
    paths
        .iter()
        .filter_map(|path| path.metadata().ok().map(|about| (path.clone(), about.ino(), about.created().ok())))
        .collect()
}

/// Masks each protected file that is new since `seen`, for a running process. None if that has ended.
pub(super) fn keep(process: u32, protected: Protected, mut seen: Vec<Identity>) -> Option<impl Future<Output = ()>> {
    let namespace = |kind| File::open(format!("/proc/{process}/ns/{kind}")).ok();
    let namespaces = std::sync::Arc::new((namespace("user")?, namespace("mnt")?));
    Some(async move {
        loop {
            tokio::time::sleep(WATCH).await;
            let now = identities(&protected.lock());
            let new: Vec<_> = now.iter().filter(|file| !seen.contains(file)).map(|(path, ..)| path.clone()).collect();
            seen = now;
            if new.is_empty() {
                continue;
            }
            let (new, namespaces, mut visit) =
                (hidden(&new), namespaces.clone(), tokio::process::Command::new("/bin/sh"));
            let enter = move || {
                // It fails for our own user namespace, in which root has made the other.
                move_into_link_name_space(namespaces.0.as_fd(), None).ok();
                move_into_link_name_space(namespaces.1.as_fd(), None)?;
                new.iter().try_for_each(|(path, is_folder)| cover(path, *is_folder))
            };
            // SAFETY: it makes only system calls.
            if let Err(error) = unsafe { visit.args(["-c", ":"]).env_clear().pre_exec(enter) }.status().await {
                tracing::error!("a file of the gateway cannot be hidden from a server: {error}; restart the gateway");
            }
        }
    })
}
