//! The home folders of confined programs. Each audience has one, named so that its owner's can all be found.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use sandgate_core::Audience;

use crate::{
    confinement::label,
    removal::{self, about},
};

pub(crate) fn name(audience: &Audience) -> String {
    format!("{}{}", prefix(audience.owner()), label(&audience.key()))
}

fn prefix(owner: &str) -> String {
    format!("home-{}-", label(owner))
}

/// A home that has files. It is emptied and never removed, since its program may be running.
pub struct Home(PathBuf);

impl Home {
    /// This [owner's](Audience::owner), in a confinement's folder.
    pub fn all_of(owner: &str, folder: &Path) -> io::Result<Vec<Self>> {
        let mut homes = Vec::new();
        for path in entries(folder, &prefix(owner))? {
            // One that cannot be read has had its mode changed by its program.
            if !entries(&path, "").is_ok_and(|files| files.is_empty()) {
                homes.push(Self(path));
            }
        }
        Ok(homes)
    }

    /// Deletes all that is in it, and follows no link.
    pub fn empty(&self) -> io::Result<()> {
        removal::empty(&self.0, removal::PATIENCE)
    }
}

/// What the folder has whose name starts so. A missing folder has nothing.
pub fn entries(folder: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    let all = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        all => all.map_err(|error| about(folder, &error))?,
    };
    Ok(all
        .iter()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(fs::DirEntry::path)
        .collect())
}
