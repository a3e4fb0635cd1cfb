//! Where requests go. They carry the operator's secrets, so a description can name a path but no further origin.

use sandgate_core::{FailureKind, Result};
use sandgate_net::{shown, web_url};
use serde_json::Value;
use url::Url;

use crate::{documents::Documents, swagger};

const MAX_VARIABLES: usize = 32;

pub(crate) struct Servers {
    pub(crate) base_url: Url,
    /// The description's own main servers, as far as it gives them in full.
    described: Vec<Url>,
}

impl Servers {
    pub(crate) fn new(documents: &Documents, base_url: Option<&Url>) -> Result<Self> {
        let listed = documents.root()["servers"].as_array().into_iter().flatten();
        let addresses =
            if documents.is_swagger() { vec![swagger::server(documents)] } else { listed.map(address).collect() };
        let described = addresses.iter().filter_map(|address| web_url(address)).collect();
        let base_url =
            base_url.cloned().map_or_else(|| first(documents, addresses.first().map_or("/", String::as_str)), Ok)?;
        Ok(Self { base_url, described })
    }

    /// The server of an operation that may have a list of its own.
    pub(crate) fn of(&self, own: &[Value]) -> Result<Url, String> {
        let own: Vec<_> = own.iter().filter_map(|server| self.base_url.join(&address(server)).ok()).collect();
        let Some(first) = own.first() else { return Ok(self.base_url.clone()) };
        let is_at_base = |url: &&Url| url.origin() == self.base_url.origin();
        match own.iter().find(is_at_base) {
            Some(url) => Ok(url.clone()),
            None if self.described.iter().any(|url| is_at_base(&url)) || self.described.is_empty() => Err(format!(
                "it has a server at another origin, {}; give that one an upstream of its own",
                shown(first)
            )),
            // The operator has put the whole API elsewhere, such as behind a proxy.
            None => {
                let main = self
                    .described
                    .iter()
                    .find(|url| url.origin() == first.origin())
                    .map(|url| url.path().trim_end_matches('/'));
                let (mut url, path) = (self.base_url.clone(), first.path());
                match main.and_then(|main| path.strip_prefix(main)) {
                    Some(below) => url.set_path(&format!("{}{below}", self.base_url.path().trim_end_matches('/'))),
                    None if path == "/" => {}
                    None => url.set_path(path),
                }
                Ok(url)
            }
        }
    }
}

fn first(documents: &Documents, address: &str) -> Result<Url> {
    let own = &documents.url;
    let fault = match (documents.is_fetched(), web_url(address)) {
        (false, Some(url)) => return Ok(url),
        (false, None) => "names no server".into(),
        (true, _) => match own.join(address) {
            Ok(url) if url.origin() == own.origin() => return Ok(url),
            Ok(url) => format!("names a server at another origin, {}", shown(&url)),
            Err(_) => "names no valid server".into(),
        },
    };
    Err(FailureKind::Invalid.because(format!("its description {fault}; set `base_url` to where the API is")))
}

/// A server's URL, with its variables at their defaults.
fn address(server: &Value) -> String {
    let mut pieces = server["url"].as_str().unwrap_or("/").split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.take(MAX_VARIABLES).fold(start, |address, piece| {
        let filled = piece.split_once('}').and_then(|(name, rest)| Some((server["variables"].get(name)?, rest)));
        address
            + &filled.map_or(format!("{{{piece}"), |(variable, rest)| crate::style::text(&variable["default"]) + rest)
    })
}
