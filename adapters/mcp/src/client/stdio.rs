//! A server that is our child process.

use std::{collections::VecDeque, io, time::Duration};

use futures::StreamExt;
use sandgate_confine::{Process, Program};
use sandgate_core::{Caller, FailureKind, Result, Template, abridge};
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

/// How long a server has to exit once its stdin is closed.
const GRACE: Duration = Duration::from_secs(1);
/// How long what a server wrote before it exited has to arrive.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
const STDERR_LINES: usize = 5;

/// The program for this caller, with its package fetched.
pub(super) async fn prepare(command: &Command, caller: &Caller) -> Result<Program> {
    let program = program(command, |template| template.fill(caller))?;
    command.confinement.prepare(&program).await.map(|()| program)
}

pub(super) fn program(command: &Command, fill: impl Fn(&Template) -> Result<String>) -> Result<Program> {
    Ok(Program {
        path: command.program.clone(),
        args: command.args.iter().map(&fill).collect::<Result<_>>()?,
        env: command.env.iter().map(|(name, value)| Ok((name.clone(), fill(value)?))).collect::<Result<_>>()?,
        cwd: command.cwd.clone(),
    })
}

pub(super) fn attach(upstream: &str, mut process: Process, redactor: &Redactor) -> Result<Frames> {
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (process.child.stdin.take(), process.child.stdout.take(), process.child.stderr.take())
    else {
        return Err(FailureKind::Unavailable.because("its process has no pipes"));
    };
    let last_words = tokio::spawn(log_stderr(upstream.to_owned(), stderr, redactor.clone()));

    Ok(Frames::pumped_by(upstream, redactor.clone(), |pump| async move {
        let mut exchanging = Box::pin(exchange(pump, stdin, stdout));
        let fault = tokio::select! {
            fault = &mut exchanging => fault,
            // A process that it started may still hold its stdout open.
            _ = process.child.wait() => timeout(LAST_OUTPUT, &mut exchanging).await.ok().flatten(),
        };
        drop(exchanging);
        let status = timeout(GRACE, process.child.wait()).await.ok().and_then(io::Result::ok);
        drop(process);
        let said = timeout(GRACE, last_words).await.ok().and_then(|lines| lines.ok()).filter(|lines| !lines.is_empty());
        let ending = fault.or(status.map(|status| format!("its process ended with {status}")));
        let ending = ending.unwrap_or_else(|| "its process closed its output".into());
        said.into_iter().fold(ending, |ending, said| format!("{ending}, after it wrote: {said}"))
    }))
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
