//! Where the operator's key is kept: in the user's state folder, in a folder for each config.
//!
//! Beside the key, each running gateway holds a lock on a file that is named after its address. So a command can tell
//! that gateway from any other server, also from one that has taken its port since it stopped.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use super::{Operator, digest};
use crate::{Config, config::NATIVE_NAME};

const KEY: &str = "operator.key";

/// Says that a gateway serves at an address, until it is dropped.
pub(crate) struct Presence {
    path: PathBuf,
    _lock: File,
}

/// The config's key, which is made if there is none, for a gateway that is reached at `address`.
pub(crate) fn claim(config: &Config, address: SocketAddr) -> io::Result<(String, Presence)> {
    let folder = made_folder(config)?;
    let file = folder.join(KEY);
    if file.exists() && read(&file).is_none() {
        fs::remove_file(&file)?;
    }
    if !file.exists() {
        // A temporary file is its owner's alone. Of two gateways that start together, the first to name its file wins.
        let mut new = tempfile::NamedTempFile::new_in(&folder)?;
        new.write_all(Operator::new_secret().as_bytes())?;
        drop(new.persist_noclobber(&file));
    }
    let key = read(&file).ok_or_else(|| io::Error::other(format!("{} cannot be made private", file.display())))?;

    let path = presence(&folder, address);
    let lock = crate::private_file::append_to(&path)?;
    lock.lock()?;
    Ok((key, Presence { path, _lock: lock }))
}

/// The config's key, if its gateway serves at `address` now.
pub(crate) fn find(config: &Config, address: SocketAddr) -> Option<String> {
    let folder = folder(config).ok()?;
    let is_held =
        matches!(File::open(presence(&folder, address)).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
    read(&folder.join(KEY)).filter(|_| is_held)
}

/// The config's folder, which is made if it is missing.
pub(crate) fn made_folder(config: &Config) -> io::Result<PathBuf> {
    let (folder, mut builder) = (folder(config)?, fs::DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).map(|()| folder)
}

fn folder(config: &Config) -> io::Result<PathBuf> {
    let user = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    let name = config.file.as_deref().and_then(Path::file_name).unwrap_or(NATIVE_NAME.as_ref());
    let id = digest(&config.directory.canonicalize()?.join(name).to_string_lossy());
    Ok(user.state_dir().unwrap_or_else(|| user.data_dir()).join("sandgate").join(hex::encode(&id[..8])))
}

fn presence(folder: &Path, address: SocketAddr) -> PathBuf {
    folder.join(format!("{}.lock", address.to_string().replace(':', "_")))
}

/// None also for a key that others could have read.
fn read(file: &Path) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        return None;
    }
    Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|key| Operator::is_secret(key))
}

impl Drop for Presence {
    fn drop(&mut self) {
        // One that stays behind has no lock, and so says nothing.
        drop(fs::remove_file(&self.path));
    }
}
