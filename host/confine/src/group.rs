//! A process group that ends with its owner, even if that is killed.
//!
//! Its leader is a shell that waits for a pipe of ours to close, and then kills the group. The kernel's own signal for a
//! parent's death would reach only the first process, and a server is often the grandchild of `npx` or `uvx`.

use std::process::Stdio;

use sandgate_core::{FailureKind, Result};
use tokio::process::{Child, Command};

const WATCH: &str = "trap '' HUP INT TERM; read _; kill -s KILL 0";

/// It has no leader on a system without process groups.
pub(crate) struct Group(Option<Child>);

impl Group {
    pub(crate) fn new() -> Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", WATCH]).env_clear().current_dir("/");
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        leader.process_group(0);
        let leader = cfg!(unix).then(|| leader.spawn()).transpose();
        leader
            .map(Self)
            .map_err(|error| FailureKind::Unavailable.because(format!("/bin/sh cannot be started: {error}")))
    }

    /// That of its leader too.
    pub(crate) fn id(&self) -> i32 {
        self.0.as_ref().and_then(Child::id).map_or(0, u32::cast_signed)
    }

    pub(crate) fn admit(&self, command: &mut Command) {
        #[cfg(unix)]
        command.process_group(self.id());
    }
}
