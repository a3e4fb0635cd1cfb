//! Following links, except those that a server could have made. Such a one would grant it whatever it chose.

use std::path::{Component, Path, PathBuf};

use crate::plan::real;

const MAX_LINKS: usize = 40;

pub(crate) struct Links {
    /// The folders that any server may write to.
    writable: Vec<PathBuf>,
}

impl Links {
    pub(crate) fn new(writable: &[PathBuf]) -> Self {
        Self { writable: real(writable) }
    }

    pub(crate) fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    /// Where an absolute path leads. None if that does not exist, or the way has a link that a server could have made.
    pub(crate) fn follow(&self, path: &Path) -> Option<PathBuf> {
        self.walk(PathBuf::new(), path, &mut (0..MAX_LINKS))
    }

    pub(crate) fn follow_all(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
        paths.into_iter().filter_map(|path| self.follow(path.as_ref())).collect()
    }

    fn walk(&self, mut here: PathBuf, path: &Path, links: &mut std::ops::Range<usize>) -> Option<PathBuf> {
        for component in path.components() {
            let next = here.join(component);
            here = match component {
                Component::CurDir => here,
                Component::ParentDir => here.parent().unwrap_or(&here).into(),
                _ if !next.symlink_metadata().ok()?.is_symlink() => next,
                _ if self.is_writable(&here) || links.next().is_none() => return None,
                _ => self.walk(here, &next.read_link().ok()?, links)?,
            };
        }
        Some(here)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_link_is_followed_unless_a_server_could_have_made_it() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        ["data", "secret"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        for (link, target) in [("operators", "data"), ("data/planted", "../secret"), ("by-way-of-it", "data/planted")] {
            symlink(target, root.join(link)).unwrap();
        }
        let links = Links::new(&[root.join("operators")]);
        let found = ["operators", "operators/planted", "by-way-of-it", "data/../secret"]
            .map(|path| links.follow(&root.join(path)));
        assert_eq!(found, [Some(root.join("data")), None, None, Some(root.join("secret"))]);
    }
}
