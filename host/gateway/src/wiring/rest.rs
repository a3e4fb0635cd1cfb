//! The REST side of an upstream.

use std::path::PathBuf;

use sandgate_core::Result;
use sandgate_net::{Headers, MAX_REPLY};
use sandgate_rest::{Credentials, Description, Options, RestApi, TokensAt};

use super::Wiring;
use crate::config::{Short, settings, text};

const OPENDIRECT: &str = include_str!("../../assets/opendirect.yaml");

impl Wiring<'_> {
    /// The API, and the file that describes it.
    pub(super) fn rest(
        &self,
        name: &str,
        settings: &settings::Upstream,
        headers: &Headers,
        tokens: Option<TokensAt>,
    ) -> Result<Option<(RestApi, Option<PathBuf>)>> {
        let key = &format!("upstreams.{name}");
        let Some(openapi) = &settings.openapi else {
            let is_for_rest =
                settings.secret.is_some() || !settings.operations.is_empty() || !settings.downloads.is_empty();
            let fault =
                || self.config.fault(key, "`secret`, `operations` and `downloads` are for an upstream with `openapi`");
            return if is_for_rest { Err(fault()) } else { Ok(None) };
        };
        let (description, file) = match openapi.as_str() {
            "builtin:opendirect" => (Description::Bundled(OPENDIRECT), None),
            url if url.contains("://") => (Description::At(self.url(format_args!("{key}.openapi"), url)?), None),
            path => {
                let path = self.config.path(path);
                let text = text::read_bytes(&path, MAX_REPLY).and_then(|bytes| text::decode(&bytes));
                let text = text.map_err(|failure| {
                    self.config.fault(format_args!("{key}.openapi"), failure.about(path.display()))
                })?;
                (Description::File { path: path.clone(), text }, Some(path))
            }
        };
        let downloads = settings.downloads.iter().map(|origin| origin.parse()).collect::<Result<_>>();
        let options = Options {
            base_url: settings
                .base_url
                .as_deref()
                .map(|url| self.url(format_args!("{key}.base_url"), url))
                .transpose()?,
            headers: headers.clone(),
            credentials: self.credentials(settings, tokens),
            operations: settings.operations.clone(),
            downloads: downloads.map_err(|failure| self.config.fault(format_args!("{key}.downloads"), failure))?,
        };
        Ok(Some((RestApi::new(name, description, options), file)))
    }

    fn credentials(&self, settings: &settings::Upstream, oauth: Option<TokensAt>) -> Credentials {
        let (secret, secrets) = match &settings.secret {
            Some(Short::Value(secret)) => (Some(self.template(secret)), Default::default()),
            Some(Short::Table(secrets)) => (None, self.templates(secrets).into_iter().collect()),
            None => Default::default(),
        };
        Credentials { secret, secrets, oauth }
    }
}
