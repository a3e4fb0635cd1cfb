//! The clock and random numbers, which need no grant.

use sandgate_core::{FailureKind, Reply, Result};

const MAX_RANDOM_BYTES: u32 = 1 << 20;

pub(crate) fn now() -> Reply {
    Reply::Millis(chrono::Utc::now().timestamp_millis().try_into().unwrap_or_default())
}

pub(crate) fn random(count: u32) -> Result<Reply> {
    if count > MAX_RANDOM_BYTES {
        return Err(FailureKind::OverLimit.because("runtime.random-bytes gives at most 1 MiB at a time"));
    }
    let mut bytes = vec![0; count as usize];
    rand::fill(&mut bytes[..]);
    Ok(Reply::Bytes(Some(bytes)))
}
