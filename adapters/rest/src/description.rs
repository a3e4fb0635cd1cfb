//! Loading a description, with the files that it refers to. Those stay within its folder, or on its origin.

use std::{
    collections::HashMap,
    io::Read,
    path::{Path, PathBuf},
};

use futures::{StreamExt, stream};
use sandgate_core::{FailureKind, Result};
use sandgate_net::{MAX_REPLY, client_for, fetch, read_body};
use serde_json::Value;
use url::Url;

use crate::{
    Options,
    documents::{Documents, make_absolute},
    syntax,
};

/// The most of one description, in all its files.
const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

const FETCHES_AT_ONCE: usize = 8;

/// Where an OpenAPI description comes from.
pub enum Description {
    /// A server has it.
    At(Url),
    /// The operator has it.
    File {
        /// Its absolute path.
        path: PathBuf,
        /// Its text.
        text: String,
    },
    /// It is this one text.
    Bundled(&'static str),
}

impl Description {
    pub(crate) async fn load(&self, options: &Options) -> Result<Documents> {
        let no_url = || FailureKind::Invalid.because("the path of its description is not absolute");
        let (mut url, bytes) = match self {
            Self::At(url) => (url.clone(), download(url, options).await?),
            Self::File { path, text } => (Url::from_file_path(path).map_err(|()| no_url())?, text.clone().into()),
            Self::Bundled(text) => (Url::parse("file:///bundled.yaml").map_err(|_| no_url())?, (*text).into()),
        };
        url.set_fragment(None);
        let mut size = bytes.len();
        let about = |reason| FailureKind::Invalid.because(format!("its OpenAPI description {reason}"));
        let (root, mut wanted) = read(url.clone(), bytes).await.map_err(about)?;
        let mut files = HashMap::from([(url.to_string(), Ok(root))]);
        loop {
            wanted.retain(|file| {
                !files.contains_key(file.as_str()) && files.insert(file.to_string(), Ok(Value::Null)).is_none()
            });
            if wanted.is_empty() {
                return Documents::new(url, files).map_err(about);
            }
            let fetching = async |file: Url| (self.further(&url, &file, options).await, file);
            let mut fetched = stream::iter(std::mem::take(&mut wanted)).map(fetching).buffered(FETCHES_AT_ONCE).boxed();
            while let Some((bytes, file)) = fetched.next().await {
                size += bytes.as_ref().map_or(0, Vec::len);
                if size > MAX_BYTES || files.len() > MAX_FILES {
                    return Err(
                        FailureKind::OverLimit.because("its description is over the limit of 10,000 files or 64 MiB")
                    );
                }
                let document = match bytes {
                    Ok(bytes) => read(file.clone(), bytes).await,
                    // The whole is tried again, so that an outage does not take some operations away.
                    Err(failure) if failure.kind != FailureKind::Invalid => return Err(failure),
                    Err(failure) => Err(failure.message),
                };
                wanted.extend(document.iter().flat_map(|(_, more)| more.iter().cloned()));
                files.insert(file.into(), document.map(|(document, _)| document));
            }
        }
    }

    /// A failure is `invalid` if it would only come again.
    async fn further(&self, root: &Url, file: &Url, options: &Options) -> Result<Vec<u8>> {
        let refused = |reason: &str| FailureKind::Invalid.because(reason);
        match self {
            Self::At(_) if file.origin() != root.origin() => Err(refused("is at another origin than the description")),
            Self::At(_) => download(file, options).await.map_err(|failure| match failure.kind {
                FailureKind::NotFound | FailureKind::Denied | FailureKind::Invalid => {
                    refused(&format!("cannot be had: {failure}"))
                }
                _ => failure,
            }),
            Self::File { path, .. } => {
                let (folder, file) =
                    (path.with_file_name(""), file.to_file_path().ok().filter(|_| file.scheme() == "file"));
                let within =
                    Url::from_directory_path(&folder).ok().and_then(|url| url.join(".").ok()?.to_file_path().ok());
                let name = file.zip(within).and_then(|(file, folder)| Some(file.strip_prefix(folder).ok()?.to_owned()));
                let name = name.ok_or_else(|| refused("is outside the description's folder"))?;
                let reading = tokio::task::spawn_blocking(move || read_within(&folder, &name));
                reading.await.map_err(|error| FailureKind::Failed.because(error))?.map_err(|reason| refused(&reason))
            }
            Self::Bundled(_) => Err(refused("is not bundled")),
        }
    }
}

/// The document, with its references made absolute, and the files that they lead to.
async fn read(url: Url, bytes: Vec<u8>) -> Result<(Value, Vec<Url>), String> {
    let reading = move || {
        let (mut document, mut files) = (syntax::parse(&bytes)?, Vec::new());
        make_absolute(&mut document, &url, &mut files);
        Ok((document, files))
    };
    tokio::task::spawn_blocking(reading).await.map_err(|error| error.to_string())?
}

async fn download(url: &Url, Options { base_url, headers, .. }: &Options) -> Result<Vec<u8>> {
    let mut request = client_for(url)?.get(url.clone());
    // A description that is hosted apart from its API must not get the API's credentials.
    if base_url.as_ref().is_none_or(|base_url| base_url.origin() == url.origin()) {
        request = request.headers(headers.fill(headers.lister())?);
    }
    read_body(fetch(url, request).await?, MAX_REPLY).await
}

/// The folder is often the config's own, so only what could be part of a description is read.
fn read_within(folder: &Path, name: &Path) -> Result<Vec<u8>, String> {
    let is_hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    let is_described = name
        .extension()
        .is_some_and(|ending| ["json", "yaml", "yml"].iter().any(|known| ending.eq_ignore_ascii_case(known)));
    if is_hidden || !is_described {
        return Err("is hidden, or is no .json, .yaml or .yml file".into());
    }
    let mut bytes = Vec::new();
    let mut reading = || {
        let folder = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        // Opening a pipe would never return.
        if !folder.metadata(name)?.is_file() {
            return Err(std::io::Error::other("it is no plain file"));
        }
        folder.open(name)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    reading().map_err(|error| format!("cannot be read: {error}"))?;
    Ok(bytes)
}
