//! Where a component comes from, and getting its verified bytes from there.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use oci_client::Reference;
use sandgate_core::{FailureKind, Result};
use sandgate_sandbox::{Sandbox, package::digest};
use url::Url;

use super::{
    MAX_COMPONENT,
    download::{self, Downloads},
    oci, script,
    trust::{Evidence, SIGNATURE_SUFFIXES, Trust},
};
use crate::{
    Config,
    config::{native::nearest, text::read_bytes},
};

macro_rules! bundled {
    ($($name:literal),*) => { &[
        ("code", include_bytes!("../../assets/plugins/code.js")),
        $(($name, include_bytes!(concat!("../../assets/plugins/", $name, ".wasm")))),*
    ] };
}

const BUNDLED: &[(&str, &[u8])] = bundled!("calc", "fetch", "flow", "iab", "notes", "rules", "skills", "templates");

/// The one bundled script. It runs programs that its caller wrote.
pub(crate) const CODE: &str = "builtin:code";

pub(crate) enum Source {
    Bundled(&'static str, &'static [u8]),
    File(PathBuf),
    Web(Url),
    Registry(Reference),
}

impl Source {
    pub(crate) fn parse(written: &str, resolve: impl FnOnce(&str) -> PathBuf) -> Result<Self> {
        let invalid = |reason: String| FailureKind::Invalid.because(reason);
        if let Some(name) = written.strip_prefix("builtin:") {
            let found = BUNDLED.iter().find(|(own, _)| *own == name).map(|(name, bytes)| Self::Bundled(name, bytes));
            let nearest = nearest(name, BUNDLED.iter().map(|(name, _)| *name)).unwrap_or_default();
            return found.ok_or_else(|| invalid(format!("there is no {written}; the nearest is builtin:{nearest}")));
        }
        match written.split_once("://") {
            None if written.is_empty() => Err(invalid("it needs a `source`".into())),
            None => Ok(Self::File(resolve(written))),
            Some(("oci", reference)) => reference
                .parse()
                .map(Self::Registry)
                .map_err(|error| invalid(format!("{written}: {error}; write oci://HOST/REPOSITORY:TAG"))),
            Some(_) => sandgate_net::secure_url(written).map(Self::Web).ok_or_else(|| {
                invalid(
                    "a source is a path, https://…, oci://… or builtin:NAME; plain http is for loopback only".into(),
                )
            }),
        }
    }

    /// The component that fetched bytes are, or make if they are a script.
    pub(crate) async fn component(&self, sandbox: &Arc<Sandbox>, fetched: Arc<[u8]>) -> Result<Arc<[u8]>> {
        let Some(file) = self.script() else { return Ok(fetched) };
        let manifest = if let Self::File(path) = self { script::manifest_beside(path)? } else { None };
        let made = script::to_component(sandbox, file, &fetched, manifest.as_deref()).await;
        made.map(Into::into).map_err(|failure| failure.about(self))
    }

    /// The name of its file, if that is a script.
    fn script(&self) -> Option<&str> {
        let file = match self {
            Self::Bundled("code", _) => "code.js",
            Self::File(path) => path.file_name()?.to_str()?,
            Self::Web(url) => url.path_segments()?.next_back()?,
            Self::Bundled(..) | Self::Registry(_) => return None,
        };
        script::is_script(file).then_some(file)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled(name, _) => write!(f, "builtin:{name}"),
            Self::File(path) => path.display().fmt(f),
            Self::Web(url) => sandgate_net::shown(url).fmt(f),
            Self::Registry(reference) => write!(f, "oci://{reference}"),
        }
    }
}

/// The file, and the places where its signature and its manifest may lie.
pub(crate) fn with_companions(file: &Path) -> Vec<PathBuf> {
    let manifests = script::is_script(&file.to_string_lossy()).then(|| script::manifest_places(file));
    [file.to_owned()].into_iter().chain(signature_places(file)).chain(manifests.into_iter().flatten()).collect()
}

fn signature_places(file: &Path) -> impl Iterator<Item = PathBuf> {
    SIGNATURE_SUFFIXES.iter().map(move |suffix| format!("{}{suffix}", file.display()).into())
}

/// A source, with what the operator requires of its bytes.
pub(crate) struct Fetcher {
    pub(crate) source: Source,
    pin: Option<String>,
    trust: Trust,
    downloads: Downloads,
}

impl Fetcher {
    pub(crate) fn new(config: &Config, source: &str, pin: Option<&str>) -> Result<Self> {
        Self::of(config, Source::parse(source, |path| config.path(path))?, pin)
    }

    pub(crate) fn of(config: &Config, source: Source, pin: Option<&str>) -> Result<Self> {
        let pin = pin.map(|pin| pin.trim().trim_start_matches("sha256:").to_lowercase());
        if pin.as_ref().is_some_and(|pin| pin.len() != 64 || hex::decode(pin).is_err()) {
            return Err(FailureKind::Invalid
                .because("its `sha256` must be 64 hexadecimal digits, as `sandgate plugin inspect` shows"));
        }
        let trust = Trust::read(config.settings.trusted_keys.iter().map(|key| config.path(key)).collect())?;
        Ok(Self { source, pin, trust, downloads: Downloads::in_cache(&config.cache()) })
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        match &self.source {
            Source::Bundled(..) => Vec::new(),
            Source::File(file) => [with_companions(file), self.trust.files.clone()].concat(),
            Source::Web(_) | Source::Registry(_) => self.trust.files.clone(),
        }
    }

    pub(super) fn may_move(&self) -> bool {
        self.pin.is_none()
            && match &self.source {
                Source::Bundled(..) | Source::File(_) => false,
                Source::Web(_) => true,
                Source::Registry(reference) => reference.digest().is_none(),
            }
    }

    /// The component or the script, if it has the pinned digest and a trusted signature.
    pub(crate) async fn fetch(&self) -> Result<Arc<[u8]>> {
        let fetching = async {
            match &self.source {
                // It is part of this binary, and needs no other word for it.
                Source::Bundled(_, bytes) => self.check_pin(bytes).map(|()| Arc::from(*bytes)),
                Source::File(file) => {
                    let bytes = read_bytes(file, MAX_COMPONENT)?;
                    let signatures = signature_places(file).filter_map(|file| read_bytes(&file, 1 << 20).ok());
                    self.verify(&bytes, &Evidence::of_files(signatures)).map(|()| bytes.into())
                }
                Source::Web(url) => {
                    self.through_cache(url.as_str(), download::from_web(url, self.trust.is_required())).await
                }
                Source::Registry(reference) => {
                    self.through_cache(&reference.whole(), oci::pull(reference, self.trust.is_required())).await
                }
            }
        };
        fetching.await.map_err(|failure| failure.about(&self.source))
    }

    async fn through_cache(
        &self,
        address: &str,
        download: impl Future<Output = Result<(Vec<u8>, Evidence)>>,
    ) -> Result<Arc<[u8]>> {
        // Checked anew each time, since the keys may have changed.
        let kept = self
            .downloads
            .get(address, self.pin.as_deref())
            .filter(|(bytes, evidence)| self.verify(bytes, evidence).is_ok());
        let (bytes, evidence) = match kept {
            Some((bytes, _)) if !self.may_move() => return Ok(bytes.into()),
            kept => match (download.await, kept) {
                (Err(failure), Some((bytes, _)))
                    if matches!(failure.kind, FailureKind::Unavailable | FailureKind::Timeout) =>
                {
                    tracing::warn!("{}: {failure}; the last download is used", self.source);
                    return Ok(bytes.into());
                }
                (downloaded, _) => downloaded?,
            },
        };
        self.verify(&bytes, &evidence)?;
        if let Err(error) = self.downloads.put(address, &bytes, &evidence) {
            tracing::warn!("{} could not be kept for the next start: {error}", self.source);
        }
        Ok(bytes.into())
    }

    fn verify(&self, bytes: &[u8], evidence: &Evidence) -> Result<()> {
        self.check_pin(bytes)?;
        self.trust.verify(bytes, evidence)
    }

    fn check_pin(&self, bytes: &[u8]) -> Result<()> {
        match self.pin.as_ref().map(|pin| (pin, digest(bytes))) {
            Some((pin, actual)) if *pin != actual => Err(FailureKind::Denied.because(format!(
                "its digest is {actual}, not the pinned sha256 {pin}; if you expect a new version, \
                 `sandgate plugin add SOURCE` pins that"
            ))),
            _ => Ok(()),
        }
    }
}
