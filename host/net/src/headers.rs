//! The operator's headers for an upstream.

use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use sandgate_core::{Caller, CallerSecrets, FailureKind, Result, Template, trace};

use crate::Redactor;

/// The operator's headers for one upstream.
#[derive(Clone)]
pub struct Headers {
    headers: Arc<[(HeaderName, Template)]>,
    redactor: Redactor,
    lister: Arc<Caller>,
}

impl Headers {
    /// Checks each name and value. `secrets` are those for the requests that no caller makes, such as for the tools.
    pub fn new(headers: impl IntoIterator<Item = (String, Template)>, secrets: CallerSecrets) -> Result<Self> {
        let named = headers.into_iter().map(|(name, value)| Ok((header_name(&name)?, value)));
        let headers: Arc<[_]> = named.collect::<Result<_>>()?;
        let mut redactor = Redactor::default();
        headers.iter().for_each(|(name, value)| redactor.add_setting(name.as_str(), &value.bare()));
        let headers =
            Self { headers, redactor, lister: Arc::new(Caller { secrets, is_lister: true, ..Caller::anonymous() }) };
        headers.fill(headers.lister()).map(|_| headers.clone())
    }

    /// The same headers, for an upstream whose addresses may hold credentials too.
    #[must_use]
    pub fn for_addresses<'a>(mut self, addresses: impl IntoIterator<Item = &'a String>) -> Self {
        addresses.into_iter().for_each(|address| self.redactor.add_setting("", address));
        self
    }

    /// The same headers, and this one unless the operator sets it.
    pub fn with(self, name: &str, value: &str) -> Result<Self> {
        let name = header_name(name)?;
        secret_value(&name, value)?;
        let added = (!self.has(name.as_str())).then(|| (name, Template::new(value)));
        Ok(Self { headers: self.headers.iter().cloned().chain(added).collect(), ..self })
    }

    /// Who the requests are for that no caller makes.
    pub fn lister(&self) -> &Caller {
        &self.lister
    }

    /// Their values.
    pub fn templates(&self) -> impl Iterator<Item = &Template> + Clone {
        self.headers.iter().map(|(_, value)| value)
    }

    /// Whether the operator sets this header.
    pub fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|(own, _)| own.as_str().eq_ignore_ascii_case(name))
    }

    /// What takes their secrets, and the caller's, out of what an upstream says.
    pub fn redactor(&self, caller: &Caller) -> Redactor {
        self.redactor.with_secrets_of(caller)
    }

    /// The headers for a connection of this caller.
    pub fn fill(&self, caller: &Caller) -> Result<HeaderMap> {
        self.headers.iter().map(|(name, value)| Ok((name.clone(), secret_value(name, &value.fill(caller)?)?))).collect()
    }

    /// The same for one request, which carries the current trace.
    pub fn fill_traced(&self, caller: &Caller) -> Result<HeaderMap> {
        self.fill(caller).map(traced)
    }
}

pub(crate) fn traced(mut headers: HeaderMap) -> HeaderMap {
    if let Some(parent) = trace::current().and_then(|parent| parent.parse().ok()) {
        headers.entry(trace::HEADER).or_insert(parent);
    }
    headers
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName> {
    name.trim().parse().map_err(|_| FailureKind::Invalid.because(format!("{name:?} is no valid header name")))
}

pub(crate) fn secret_value(name: &HeaderName, value: &str) -> Result<HeaderValue> {
    let broken = |_| {
        FailureKind::Invalid.because(format!("the value of the header {name} has a line break or control character"))
    };
    let mut value = HeaderValue::from_str(value.trim()).map_err(broken)?;
    value.set_sensitive(true);
    Ok(value)
}
