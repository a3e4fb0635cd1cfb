//! Downloads, and the cache that keeps them by digest.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use futures::{Stream, StreamExt, TryStreamExt};
use sandgate_core::{FailureKind, Result};
use sandgate_net::{download_client, fetch, read_body, shown, unreachable};
use sandgate_sandbox::package::digest;
use url::Url;

use super::{
    MAX_COMPONENT,
    trust::{Evidence, SIGNATURE_SUFFIXES},
};

/// The `tracing` target of a download's progress, which every command shows.
const PROGRESS: &str = "sandgate::progress";

pub(super) struct Downloads(PathBuf);

impl Downloads {
    pub(super) fn in_cache(cache: &Path) -> Self {
        Self(cache.join("downloads"))
    }

    /// The component of this digest, or with none, the one that this address last gave.
    pub(super) fn get(&self, address: &str, pin: Option<&str>) -> Option<(Vec<u8>, Evidence)> {
        let wanted = pin.map(Into::into).or_else(|| fs::read_to_string(self.pointer(address)).ok())?;
        let bytes = fs::read(self.0.join(format!("{wanted}.wasm"))).ok().filter(|bytes| digest(bytes) == wanted)?;
        let evidence =
            fs::read(self.0.join(format!("{wanted}.json"))).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Some((bytes, evidence.unwrap_or_default()))
    }

    pub(super) fn put(&self, address: &str, bytes: &[u8], evidence: &Evidence) -> io::Result<()> {
        let digest = digest(bytes);
        fs::create_dir_all(&self.0)?;
        self.write(self.0.join(format!("{digest}.wasm")), bytes)?;
        if !evidence.is_empty() {
            self.write(self.0.join(format!("{digest}.json")), &serde_json::to_vec(evidence)?)?;
        }
        self.write(self.pointer(address), digest.as_bytes())
    }

    fn pointer(&self, address: &str) -> PathBuf {
        self.0.join(format!("{}.source", digest(address.as_bytes())))
    }

    fn write(&self, path: PathBuf, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(Into::into)
    }
}

pub(super) async fn from_web(url: &Url, with_signatures: bool) -> Result<(Vec<u8>, Evidence)> {
    let get = async |url: &Url| fetch(url, download_client(url)?.get(url.clone())).await;
    let response = get(url).await?;
    let length = response.content_length();
    let bytes = collect(&shown(url), length, response.bytes_stream().map_err(|error| unreachable(url, &error))).await?;

    let mut signatures = Vec::new();
    for suffix in SIGNATURE_SUFFIXES.iter().filter(|_| with_signatures) {
        let mut beside = url.clone();
        beside.set_path(&format!("{}{suffix}", url.path()));
        match get(&beside).await {
            Ok(response) => signatures.push(read_body(response, 1 << 20).await?),
            // Object stores answer 403 for a file that is not there.
            Err(failure) if matches!(failure.kind, FailureKind::NotFound | FailureKind::Denied) => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok((bytes, Evidence::of_files(signatures)))
}

/// Reads a component's bytes, within the limit, and reports on the way.
pub(super) async fn collect(
    name: &str,
    length: Option<u64>,
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>>>,
) -> Result<Vec<u8>> {
    let of = length.map(|length| format!(" of {}", ByteSize(length))).unwrap_or_default();
    tracing::info!(target: PROGRESS, "Downloading {name}");
    let (mut chunks, mut bytes, mut reported) = (std::pin::pin!(chunks), Vec::new(), Instant::now());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(chunk?.as_ref());
        if bytes.len() > MAX_COMPONENT {
            return Err(
                FailureKind::OverLimit.because(format!("it is over the limit of {}", ByteSize(MAX_COMPONENT as u64)))
            );
        }
        if reported.elapsed() > Duration::from_secs(1) {
            reported = Instant::now();
            tracing::info!(target: PROGRESS, "Downloading {name}: {}{of}", ByteSize(bytes.len() as u64));
        }
    }
    tracing::info!(target: PROGRESS, "Downloaded {name}: {}", ByteSize(bytes.len() as u64));
    Ok(bytes)
}
