//! A program to start, and the process that it becomes.

use std::{
    any::Any,
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    path::PathBuf,
    process::Stdio,
};

use sandgate_core::{Failure, FailureKind, Result};
use tokio::process::{Child, Command};

use crate::group::Group;

/// What a program inherits. The rest of our environment holds other upstreams' secrets.
const INHERITED: [&str; 23] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TZ",
    "LANG",
    "LANGUAGE",
    "TMPDIR",
    "TEMP",
    "TMP",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "PATHEXT",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
];

/// It also inherits these, which name files of certificates.
pub(crate) const CERTIFICATES: [&str; 4] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

/// A program to start.
#[derive(Clone)]
pub struct Program {
    /// A path, or a name to look up.
    pub path: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its environment, beyond the few variables that it inherits.
    pub env: Vec<(String, String)>,
    /// Its working directory.
    pub cwd: PathBuf,
}

/// A running program, with pipes for its input and output. Dropping it ends it, and all that it has started.
pub struct Process {
    /// Its first process.
    pub child: Child,
    _group: Group,
    /// What must last as long as it does.
    pub(crate) companions: Vec<Box<dyn Any + Send>>,
}

pub(crate) type Environment = BTreeMap<OsString, OsString>;

pub(crate) fn inherited() -> Environment {
    let is_inherited = |(name, _): &(OsString, _)| {
        let name = name.to_string_lossy().to_uppercase();
        INHERITED.iter().chain(&CERTIFICATES).any(|known| *known == name) || name.starts_with("LC_")
    };
    std::env::vars_os().filter(is_inherited).collect()
}

impl Program {
    /// One of its variables, or else of ours.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let own = self.env.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
        own.or_else(|| std::env::var(name).ok())
    }

    pub(crate) fn look_up(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), &self.cwd).ok()
    }

    pub(crate) fn command(&self, inherited: Environment) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(inherited).envs(self.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Starts the command that was made of it.
    pub(crate) fn spawn(&self, mut command: Command, group: Group) -> Result<Process> {
        group.admit(&mut command);
        let child = command.spawn().map_err(|error| self.not_started(&error))?;
        Ok(Process { child, _group: group, companions: Vec::new() })
    }

    pub(crate) fn not_started(&self, error: &io::Error) -> Failure {
        let program = self.path.display().to_string();
        // A whole command line with a slash in it has been taken for a path below the folder.
        let written = self.path.strip_prefix(&self.cwd).unwrap_or(&self.path).display().to_string();
        FailureKind::Unavailable.because(match error.kind() {
            _ if !self.cwd.is_dir() => format!("its `cwd`, {}, is no folder", self.cwd.display()),
            io::ErrorKind::NotFound if written.contains(' ') => {
                format!(
                    "the command {written:?} was not found; put only the program in `command`, and the rest in `args`"
                )
            }
            io::ErrorKind::NotFound => {
                format!("the command {program:?} was not found; install it, or give its full path")
            }
            _ => format!("the command {program:?} cannot be started: {error}"),
        })
    }
}
