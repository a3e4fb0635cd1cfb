//! What one process may reach, in terms that any system can enforce.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::relay::Relay;

/// The gateway's own files and folders. A reload may change them.
pub(crate) type Protected = Arc<Mutex<Vec<PathBuf>>>;

/// The system's programs and libraries, and what they read to work. The rest of `/etc` may hold secrets.
pub(crate) const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /System /Library /opt/homebrew \
    /etc/alternatives /etc/ca-certificates /etc/crypto-policies /etc/fonts /etc/gai.conf /etc/gitattributes /etc/gitconfig \
    /etc/group /etc/host.conf /etc/hosts /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/nsswitch.conf \
    /etc/os-release /etc/passwd /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/protocols \
    /etc/resolv.conf /etc/services /etc/ssl/cert.pem /etc/ssl/certs /etc/ssl/openssl.cnf /etc/timezone \
    /dev/random /dev/urandom /proc/cpuinfo /proc/loadavg /proc/meminfo /proc/stat /proc/uptime /proc/version \
    /sys/devices/system/cpu /sys/fs/cgroup";

/// The devices that it may write to.
pub(crate) const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// The reach of a process under `allow`. Each path is real.
pub(crate) struct Plan {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    /// Left out of those two.
    pub(crate) protected: Vec<PathBuf>,
    /// Its package and its private folders, which lie in a protected one.
    pub(crate) own_read: Vec<PathBuf>,
    pub(crate) own_write: Vec<PathBuf>,
    pub(crate) relay: Arc<Relay>,
}

/// Those of the paths that exist, with their links followed.
pub(crate) fn real(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect()
}

/// Each path where it leads, and where its own name is, which may be a link or not yet taken.
pub(crate) fn with_names(paths: &[PathBuf]) -> Vec<PathBuf> {
    let name = |path: &PathBuf| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let mut all: Vec<_> = paths.iter().filter_map(name).chain(real(paths)).collect();
    all.sort();
    all.dedup();
    all
}
