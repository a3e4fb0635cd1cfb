//! The signals that a command listens for. Only Unix has any but Ctrl-C.

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

use super::Done;

/// One kind of signal, caught from the moment that this is made.
pub(super) struct Signal(#[cfg(unix)] unix::Signal);

#[cfg(unix)]
impl Signal {
    pub(super) fn hangup() -> Done<Self> {
        Self::of(SignalKind::hangup())
    }

    fn terminate() -> Done<Self> {
        Self::of(SignalKind::terminate())
    }

    fn of(kind: SignalKind) -> Done<Self> {
        let deaf =
            |error| sandgate_core::FailureKind::Unavailable.because(format!("signals cannot be received: {error}"));
        Ok(Self(unix::signal(kind).map_err(deaf)?))
    }

    pub(super) async fn next(&mut self) {
        self.0.recv().await;
    }
}

#[cfg(not(unix))]
impl Signal {
    pub(super) fn hangup() -> Done<Self> {
        Ok(Self())
    }

    fn terminate() -> Done<Self> {
        Ok(Self())
    }

    pub(super) async fn next(&mut self) {
        std::future::pending().await
    }
}

/// Ends on Ctrl-C or SIGTERM.
pub(super) fn stop() -> Done<impl Future<Output = ()>> {
    let mut terminations = Signal::terminate()?;
    Ok(async move {
        tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => {}
            () = terminations.next() => {}
        }
    })
}

/// Ends on SIGTERM, or when the terminal is closed.
pub(super) fn dismissal() -> Done<impl Future<Output = ()>> {
    let (mut terminations, mut hangups) = (Signal::terminate()?, Signal::hangup()?);
    Ok(async move {
        tokio::select! {
            () = terminations.next() => {}
            () = hangups.next() => {}
        }
    })
}
