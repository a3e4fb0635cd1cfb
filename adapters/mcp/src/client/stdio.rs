//! A server that is our child process.

use std::{collections::VecDeque, io, process::Stdio, time::Duration};

use futures::StreamExt;
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use sandgate_core::{Caller, FailureKind, Result, abridge};
use sandgate_net::{MAX_REPLY, Redactor};
use tokio::{
    io::{AsyncRead, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::{
    Command,
    frames::{Frames, Pump},
};

/// What a child inherits. The rest of our environment holds other upstreams' secrets.
const INHERITED: [&str; 27] = [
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
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "PATHEXT",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
];
/// How long a server has to exit once its stdin is closed.
const GRACE: Duration = Duration::from_secs(1);
/// How long what a server wrote before it exited has to arrive.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
const STDERR_LINES: usize = 5;

pub(super) fn start(upstream: &str, command: &Command, caller: &Caller, redactor: &Redactor) -> Result<Frames> {
    let inherited = std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        INHERITED.contains(&name.as_str()) || name.starts_with("LC_")
    });
    let env = command.env.iter().map(|(name, value)| Ok((name, value.fill(caller)?))).collect::<Result<Vec<_>>>()?;
    let args = command.args.iter().map(|arg| arg.fill(caller)).collect::<Result<Vec<_>>>()?;

    let mut wrapped = CommandWrap::with_new(&command.program, |process| {
        process.args(args).current_dir(&command.cwd);
        process.env_clear().envs(inherited).envs(env);
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    // The server is often a grandchild, of `npx` or `uvx`, so its whole group is ours to end.
    #[cfg(unix)]
    wrapped.wrap(process_wrap::tokio::ProcessGroup::leader());
    let mut child = Child(wrapped.wrap(KillOnDrop).spawn().map_err(|error| not_started(command, &error))?);
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.0.stdin().take(), child.0.stdout().take(), child.0.stderr().take())
    else {
        return Err(FailureKind::Unavailable.because("its process has no pipes"));
    };
    let last_words = tokio::spawn(log_stderr(upstream.to_owned(), stderr, redactor.clone()));

    Ok(Frames::pumped_by(upstream, redactor.clone(), |pump| async move {
        let mut exchanging = Box::pin(exchange(pump, stdin, stdout));
        let fault = tokio::select! {
            fault = &mut exchanging => fault,
            // A process that it started may still hold its stdout open.
            _ = child.0.inner_mut().wait() => timeout(LAST_OUTPUT, &mut exchanging).await.ok().flatten(),
        };
        drop(exchanging);
        let status = timeout(GRACE, child.0.inner_mut().wait()).await.ok().and_then(io::Result::ok);
        drop(child);
        let said = timeout(GRACE, last_words).await.ok().and_then(|lines| lines.ok()).filter(|lines| !lines.is_empty());
        let ending = fault.or(status.map(|status| format!("its process ended with {status}")));
        let ending = ending.unwrap_or_else(|| "its process closed its output".into());
        said.into_iter().fold(ending, |ending, said| format!("{ending}, after it wrote: {said}"))
    }))
}

fn not_started(command: &Command, error: &io::Error) -> sandgate_core::Failure {
    let program = command.program.display().to_string();
    // A whole command line with a slash in it has been taken for a path below the folder.
    let written = command.program.strip_prefix(&command.cwd).unwrap_or(&command.program).display().to_string();
    FailureKind::Unavailable.because(match error.kind() {
        _ if !command.cwd.is_dir() => format!("its `cwd`, {}, is no folder", command.cwd.display()),
        io::ErrorKind::NotFound if written.contains(' ') => {
            format!("the command {written:?} was not found; put only the program in `command`, and the rest in `args`")
        }
        io::ErrorKind::NotFound => format!("the command {program:?} was not found; install it, or give its full path"),
        _ => format!("the command {program:?} cannot be started: {error}"),
    })
}

/// Moves lines until either side ends. Returns what was wrong, if that is more than the process having ended.
async fn exchange(Pump { mut outgoing, incoming }: Pump, mut stdin: ChildStdin, stdout: ChildStdout) -> Option<String> {
    let writing = async {
        while let Some(frame) = outgoing.recv().await {
            // A process that has gone is noticed by the reader, which first passes on what it wrote.
            drop(stdin.write_all((frame + "\n").as_bytes()).await);
        }
    };
    let reading = async {
        let mut lines = lines(stdout, MAX_REPLY);
        while let Some(line) = lines.next().await {
            let Ok(line) = line else { return Some("it wrote a message over the limit of 32 MiB".into()) };
            incoming.send(String::from_utf8_lossy(&line).into()).await.ok()?;
        }
        None
    };
    tokio::select! {
        () = writing => None,
        fault = reading => fault,
    }
}

/// Logs the server's stderr, and returns its last lines.
async fn log_stderr(upstream: String, stderr: ChildStderr, redactor: Redactor) -> String {
    let (mut lines, mut last, mut after_error) = (lines(stderr, 1 << 20), VecDeque::new(), false);
    loop {
        // After a line that is too long, the stream ends once and then goes on. Were it left, the child would block.
        let line = match (lines.next().await, std::mem::take(&mut after_error)) {
            (Some(Ok(line)), _) => abridge(&redactor.text(&String::from_utf8_lossy(&line)), 300),
            (Some(Err(tokio_util::codec::AnyDelimiterCodecError::MaxChunkLengthExceeded)), _) => {
                after_error = true;
                continue;
            }
            (None, true) => continue,
            _ => return Vec::from(last).join(" "),
        };
        if !line.is_empty() {
            tracing::debug!(upstream, "{line}");
            last.push_back(line);
            last.drain(..last.len().saturating_sub(STDERR_LINES));
        }
    }
}

fn lines<R: AsyncRead>(pipe: R, limit: usize) -> FramedRead<R, AnyDelimiterCodec> {
    FramedRead::new(pipe, AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), limit))
}

struct Child(Box<dyn ChildWrapper>);

impl Drop for Child {
    fn drop(&mut self) {
        // It fails if the group is already empty.
        drop(self.0.start_kill());
    }
}
