//! MCP on the process's own stdin and stdout.

use rmcp::service::ServerInitializeError;
use sandgate_core::{Caller, FailureKind, Result, new_id};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Front, Session};

type Ends = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Serves one client on stdin and stdout, until it closes them.
pub async fn serve_stdio(front: Front, caller: Caller) -> Result<()> {
    match rmcp::serve_server(Session::new(front, Some((caller, new_id()))), ends()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| FailureKind::Failed.because(error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(FailureKind::Invalid.because(format!("the client did not begin as MCP does: {error}"))),
    }
}

/// Tokio hands each read and write of its stdin and stdout to another thread. Pipes can be polled instead.
#[cfg(unix)]
fn ends() -> Ends {
    use std::os::fd::AsFd;
    use tokio::net::unix::pipe::{Receiver, Sender};

    let (stdin, stdout) = rmcp::transport::stdio();
    (
        match stdin.as_fd().try_clone_to_owned().and_then(Receiver::from_owned_fd) {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(stdin),
        },
        match stdout.as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd) {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(stdout),
        },
    )
}

#[cfg(not(unix))]
fn ends() -> Ends {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
