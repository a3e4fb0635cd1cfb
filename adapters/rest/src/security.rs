//! Security schemes: the operator gives a secret, and the description says where it goes.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::*;
use reqwest::{
    Request,
    header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue},
};
use sandgate_core::{Caller, FailureKind, Result, Template, TokenSource};
use sandgate_net::{Redactor, shown, web_url};
use serde_json::Value;
use url::Url;

use crate::{documents::Documents, request::set_headers, style::escape};

/// What the operator gives for an API's security schemes.
#[derive(Default)]
pub struct Credentials {
    /// For an operation that needs one scheme, whichever that is.
    pub secret: Option<Template>,
    /// For the schemes of these names.
    pub secrets: BTreeMap<String, Template>,
    /// For a scheme that takes OAuth tokens.
    pub oauth: Option<TokensAt>,
}

/// Gives the source of tokens. It is told the token URL that the description has for client credentials, or why not.
pub type TokensAt = Box<dyn Fn(Result<Url>) -> Result<Arc<dyn TokenSource>> + Send + Sync>;

impl Credentials {
    pub(crate) fn add_to(&self, redactor: &mut Redactor) {
        self.secret.iter().chain(self.secrets.values()).for_each(|secret| redactor.add(&secret.bare()));
    }
}

/// The schemes that there are credentials for.
pub(crate) struct Security {
    schemes: BTreeMap<String, (Scheme, Source)>,
    /// Whether the schemes share one secret, so that no two can be met together.
    is_shared: bool,
    /// What an operation needs unless it says otherwise.
    usual: Value,
    tokens: Option<Arc<dyn TokenSource>>,
}

enum Scheme {
    /// An API key: `header`, `query` or `cookie`, and its name there.
    Key(String, String),
    Basic,
    /// `Authorization`, with this word before the secret.
    Token(String),
}

enum Source {
    Given(Template),
    /// It is an OAuth token.
    Fetched,
}

impl Security {
    pub(crate) fn new(documents: &Documents, credentials: &Credentials, base_url: &Url) -> Result<Self> {
        let root = documents.root();
        let components = documents.resolve(&root["components"]).unwrap_or(&Value::Null);
        let listed = documents.resolve(root.get("securityDefinitions").unwrap_or(&components["securitySchemes"]));
        let listed = listed.ok().and_then(Value::as_object).into_iter().flatten();
        let described: BTreeMap<_, _> =
            listed.filter_map(|(name, scheme)| Some((name, documents.resolve(scheme).ok()?))).collect();
        let known = || described.keys().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        if described.is_empty() && (credentials.secret.is_some() || !credentials.secrets.is_empty()) {
            return Err(FailureKind::Invalid
                .because("its description has no security scheme to say where `secret` goes; use `headers`"));
        }
        if let Some(name) =
            credentials.secrets.keys().find(|name| described.get(name).and_then(|spec| Scheme::of(spec)).is_none())
        {
            return Err(FailureKind::Invalid.because(format!(
                "`secret` names {name:?}, which is no security scheme that takes one; it has {}",
                known()
            )));
        }

        let has_oauth = described.values().any(|spec| is_oauth(spec));
        let mut schemes = BTreeMap::new();
        for (name, spec) in &described {
            let Some(scheme) = Scheme::of(spec) else { continue };
            let takes_token = is_oauth(spec) || (!has_oauth && matches!(scheme, Scheme::Token(_)));
            let source = match credentials.secrets.get(*name) {
                None if credentials.oauth.is_some() && takes_token => Some(Source::Fetched),
                given => given.or(credentials.secret.as_ref()).cloned().map(Source::Given),
            };
            schemes.extend(source.map(|source| ((*name).clone(), (scheme, source))));
        }
        if credentials.oauth.is_some() && !schemes.values().any(|(_, source)| matches!(source, Source::Fetched)) {
            schemes.insert(String::new(), (Scheme::Token("Bearer".into()), Source::Fetched));
        }
        let tokens =
            credentials.oauth.as_ref().map(|at| at(token_url(documents, described.values().copied(), base_url)));
        Ok(Self {
            schemes,
            is_shared: credentials.secret.is_some(),
            usual: root["security"].clone(),
            tokens: tokens.transpose()?,
        })
    }

    /// The first of an operation's ways in that the credentials open. If the description is silent, any is taken.
    /// Where people have their own tokens, no way is taken that would make the call in the operator's name.
    pub(crate) fn chosen_for(&self, operation: &Value) -> Vec<String> {
        let (mut chosen, is_fetched) =
            (self.first_open(operation), |source: &Source| matches!(source, Source::Fetched));
        let is_personal = self.tokens.as_ref().is_some_and(|tokens| tokens.is_personal());
        if is_personal && !chosen.is_empty() && !self.each(&chosen).any(|(_, source)| is_fetched(source)) {
            let personal = self.schemes.iter().find(|(_, (_, source))| is_fetched(source));
            chosen = personal.map(|(name, _)| name.clone()).into_iter().collect();
        }
        chosen
    }

    fn first_open(&self, operation: &Value) -> Vec<String> {
        let Some(ways) = operation["security"].as_array().or(self.usual.as_array()) else {
            return self.schemes.keys().take(if self.is_shared { 1 } else { usize::MAX }).cloned().collect();
        };
        let ways = ways.iter().filter_map(Value::as_object).filter(|way| !way.is_empty());
        let mut names = ways.map(|way| way.keys().cloned().collect::<Vec<_>>());
        let is_open = |names: &Vec<String>| {
            names.iter().all(|name| self.schemes.contains_key(name)) && (names.len() == 1 || !self.is_shared)
        };
        let unnamed = || self.schemes.contains_key("").then(|| vec![String::new()]);
        // The operator's `headers` may hold the rest of a way that is only partly open.
        let partly =
            names.clone().map(|all| all.into_iter().filter(|name| self.schemes.contains_key(name)).collect::<Vec<_>>());
        let partly = partly.into_iter().find(|some| !some.is_empty() && !self.is_shared);
        names.find(is_open).or(partly).or_else(unnamed).unwrap_or_default()
    }

    /// Whether one of these schemes fills a parameter, which then is no argument.
    pub(crate) fn fills(&self, chosen: &[String], place: &str, name: &str) -> bool {
        self.each(chosen)
            .any(|(scheme, _)| matches!(scheme, Scheme::Key(at, key) if at == place && key.eq_ignore_ascii_case(name)))
    }

    fn each<'a>(&'a self, chosen: &'a [String]) -> impl Iterator<Item = &'a (Scheme, Source)> {
        chosen.iter().filter_map(|name| self.schemes.get(name))
    }

    /// Adds the secrets, in place of whatever the arguments have put under the same names.
    pub(crate) fn attach(
        &self,
        chosen: &[String],
        caller: &Caller,
        token: Option<&str>,
        request: &mut Request,
        redactor: &mut Redactor,
    ) -> Result<()> {
        for (scheme, source) in self.each(chosen) {
            let secret = match (source, token) {
                (Source::Given(secret), _) => secret.fill(caller)?.trim().to_owned(),
                (Source::Fetched, Some(token)) => token.into(),
                (Source::Fetched, None) => continue,
            };
            let broken = || {
                FailureKind::Invalid
                    .because("its secret has a character that a header cannot, or no valid header to go in")
            };
            let (name, value) = match scheme {
                Scheme::Key(place, name) if place == "query" => {
                    redactor.add(&escape(&secret));
                    set_query(request.url_mut(), name, &secret);
                    continue;
                }
                Scheme::Key(place, name) if place == "cookie" => (COOKIE, format!("{name}={secret}")),
                Scheme::Key(_, name) => (name.parse::<HeaderName>().map_err(|_| broken())?, secret),
                Scheme::Basic => {
                    let login = if secret.contains(':') { secret } else { secret + ":" };
                    (AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(login)))
                }
                Scheme::Token(word) => {
                    (AUTHORIZATION, format!("{word} {}", secret.strip_prefix("Bearer ").unwrap_or(&secret)))
                }
            };
            redactor.add(&value);
            let mut value = HeaderValue::from_str(&value).map_err(|_| broken())?;
            value.set_sensitive(true);
            set_headers(request, HeaderMap::from_iter([(name, value)]));
        }
        Ok(())
    }

    /// The source of tokens, if one of these schemes takes one.
    pub(crate) fn tokens_for(&self, chosen: &[String]) -> Option<&Arc<dyn TokenSource>> {
        self.tokens.as_ref().filter(|_| self.each(chosen).any(|(_, source)| matches!(source, Source::Fetched)))
    }
}

impl Scheme {
    fn of(spec: &Value) -> Option<Self> {
        Some(match (spec["type"].as_str()?, spec["scheme"].as_str().map(str::to_lowercase).as_deref()) {
            ("apiKey", _) => Self::Key(spec["in"].as_str()?.into(), spec["name"].as_str()?.into()),
            ("basic", _) | ("http", Some("basic")) => Self::Basic,
            ("oauth2" | "openIdConnect", _) | ("http", Some("bearer")) => Self::Token("Bearer".into()),
            ("http", Some("digest" | "negotiate") | None) => return None,
            ("http", _) => Self::Token(spec["scheme"].as_str()?.into()),
            _ => return None,
        })
    }
}

fn is_oauth(spec: &Value) -> bool {
    spec["type"] == "oauth2" || spec["type"] == "openIdConnect"
}

/// The client's secret goes there, so a fetched description may name only the API's own origin.
fn token_url<'a>(documents: &Documents, mut schemes: impl Iterator<Item = &'a Value>, base_url: &Url) -> Result<Url> {
    let named = |spec: &'a Value| {
        spec["flows"]["clientCredentials"]["tokenUrl"]
            .as_str()
            .or(spec["tokenUrl"].as_str().filter(|_| spec["flow"] == "application"))
    };
    let url = schemes.find_map(named).and_then(|url| web_url(base_url.join(url).ok()?.as_str()));
    let fault = match url {
        Some(url) if !documents.is_fetched() || base_url.origin() == url.origin() => {
            return Ok(url);
        }
        Some(url) => format!("has tokens come from another origin, {}", shown(&url)),
        None => "names no token URL for client credentials".into(),
    };
    Err(FailureKind::Invalid.because(format!("its description {fault}; set `oauth.token_url`")))
}

fn set_query(url: &mut Url, name: &str, secret: &str) {
    let is_other =
        |pair: &&str| !pair.is_empty() && url::form_urlencoded::parse(pair.as_bytes()).all(|(own, _)| own != name);
    let (query, own) = (url.query().unwrap_or_default().to_owned(), format!("{}={}", escape(name), escape(secret)));
    url.set_query(Some(&query.split('&').filter(is_other).chain([&*own]).collect::<Vec<_>>().join("&")));
}
