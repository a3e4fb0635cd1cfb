//! Which files a writer has changed and not yet closed. Only Linux tells; elsewhere a file that has stopped changing
//! is taken to be whole.

#[cfg(not(target_os = "linux"))]
pub(super) use self::elsewhere::Writers;
#[cfg(target_os = "linux")]
pub(super) use self::linux::Writers;

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashSet,
        ffi::{OsStr, OsString},
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
    };

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };

    const EVENTS: WatchFlags = WatchFlags::MODIFY
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::MOVED_TO)
        .union(WatchFlags::DELETE);

    pub(in crate::reload) struct Writers {
        inotify: Result<OwnedFd, Errno>,
        watched: HashSet<Watched>,
        open: HashSet<PathBuf>,
        /// Why an event may have been missed.
        missed: Option<String>,
    }

    /// A file, and the watch and the name under which its events come.
    #[derive(PartialEq, Eq, Hash)]
    struct Watched {
        file: PathBuf,
        watch: i32,
        name: Option<OsString>,
    }

    impl Writers {
        pub(in crate::reload) fn new() -> Self {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
            Self { inotify, watched: HashSet::new(), open: HashSet::new(), missed: None }
        }

        /// Takes in what has happened since the last time, and from now on watches these files.
        pub(in crate::reload) fn update<'a>(&mut self, files: impl Iterator<Item = &'a PathBuf>) {
            self.read_events();
            let Ok(inotify) = &self.inotify else { return };
            self.watched.clear();
            for file in files {
                // Its folder tells of a file that is new, and only the file itself of one that is mounted singly.
                let real = file.canonicalize().or_else(|_| std::path::absolute(file)).unwrap_or_default();
                let in_folder = real.parent().map(|folder| (folder, real.file_name()));
                for (path, name) in in_folder.into_iter().chain(real.is_file().then_some((&*real, None))) {
                    match inotify::add_watch(inotify, path, EVENTS) {
                        Ok(watch) => {
                            self.watched.insert(Watched { file: file.clone(), watch, name: name.map(Into::into) });
                        }
                        Err(error @ (Errno::NOSPC | Errno::NOMEM)) => self.missed = Some(format!("inotify: {error}")),
                        Err(_) => {}
                    }
                }
            }
        }

        fn read_events(&mut self) {
            let Ok(inotify) = &self.inotify else { return };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = events.next() {
                let (kind, name) = (event.events(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
                if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.missed = Some("its folder is too busy to watch".into());
                    self.open.clear();
                }
                for Watched { file, .. } in
                    self.watched.iter().filter(|own| own.watch == event.wd() && own.name.as_deref() == name)
                {
                    // A link that is made has no writer to close it.
                    let is_begun =
                        kind.contains(ReadFlags::CREATE) && file.metadata().is_ok_and(|about| about.len() == 0);
                    if is_begun || kind.contains(ReadFlags::MODIFY) {
                        self.open.insert(file.clone());
                    } else if !kind.contains(ReadFlags::IGNORED) {
                        self.open.remove(file);
                    }
                }
            }
        }

        pub(in crate::reload) fn has_open(&self, file: &Path) -> bool {
            self.open.contains(file)
        }

        /// Why a file may be open without our knowing.
        pub(in crate::reload) fn blindness(&self) -> Option<String> {
            self.inotify.as_ref().err().map(|error| format!("inotify: {error}")).or_else(|| self.missed.clone())
        }

        /// For when no file has changed, so that no event which was missed was about one.
        pub(in crate::reload) fn forget_missed(&mut self) {
            self.missed = None;
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::path::{Path, PathBuf};

    pub(in crate::reload) struct Writers;

    impl Writers {
        pub(in crate::reload) fn new() -> Self {
            Self
        }

        pub(in crate::reload) fn update<'a>(&mut self, _: impl Iterator<Item = &'a PathBuf>) {}

        pub(in crate::reload) fn has_open(&self, _: &Path) -> bool {
            false
        }

        pub(in crate::reload) fn blindness(&self) -> Option<String> {
            None
        }

        pub(in crate::reload) fn forget_missed(&mut self) {}
    }
}
