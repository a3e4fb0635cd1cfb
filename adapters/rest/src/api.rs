//! One REST API: listing its operations, and calling them.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use sandgate_core::{FailureKind, Outcome, Result, Tool, ToolCall, ToolServer, UpstreamCall};
use sandgate_net::{Headers, OriginPattern, Redactor, accepts_connections, answers_requests};
use url::Url;

use crate::{Credentials, Description, listing::Listing, sending::Sending};

/// After this many such calls the API is down, for this long unless a call works, whatever a probe would find.
const OUTAGES: u32 = 3;
const OUTAGE: Duration = Duration::from_secs(5);

/// What the operator says of a REST upstream.
pub struct Options {
    /// With none, the API is at the description's first server.
    pub base_url: Option<Url>,
    /// For every request.
    pub headers: Headers,
    /// For the description's security schemes.
    pub credentials: Credentials,
    /// Patterns for the operations to offer, by name or by tag. With none, all are.
    pub operations: Vec<String>,
    /// The private origins that a redirect may lead to, beside the API's own host.
    pub downloads: Vec<OriginPattern>,
}

/// A REST API.
pub struct RestApi {
    name: String,
    description: Description,
    options: Arc<Options>,
    /// What calls go by.
    listing: Mutex<Option<Arc<Listing>>>,
    /// The last listing, until it is known which of its tools are served.
    listed: Mutex<Option<Listing>>,
    /// The last listing's tools.
    tools: Mutex<Option<Vec<Tool>>>,
    /// Held while a listing is made, which goes on when its caller has stopped waiting.
    listing_turn: Arc<tokio::sync::Mutex<()>>,
    /// How many calls in a row have met 502, 503 or 504, and when the last did.
    outages: Mutex<Option<(u32, Instant)>>,
}

impl RestApi {
    /// Nothing is read yet.
    pub fn new(name: &str, description: Description, options: Options) -> Self {
        Self {
            name: name.into(),
            description,
            options: Arc::new(options),
            listing: Mutex::default(),
            listed: Mutex::default(),
            tools: Mutex::default(),
            listing_turn: Arc::default(),
            outages: Mutex::default(),
        }
    }

    async fn list(&self, redactor: Redactor) -> Result<(Listing, Vec<Tool>)> {
        let turn = self.listing_turn.clone().lock_owned().await;
        let (documents, options) = (self.description.load(&self.options).await?, self.options.clone());
        // A large description takes long enough to hold up other calls.
        let listing = tokio::task::spawn_blocking(move || (Listing::new(&documents, &options, &redactor), turn).0);
        listing.await.map_err(|error| FailureKind::Failed.because(error))?
    }

    async fn call(&self, with: UpstreamCall<'_>, call: &ToolCall, redactor: &mut Redactor) -> Outcome {
        let missing = || FailureKind::NotFound.because(format!("its description has no operation {}", call.name));
        let listing = &*self.listing.lock().clone().ok_or_else(missing)?;
        let operation = listing.operations.get(&call.name).ok_or_else(missing)?;
        let outcome = Sending { options: &self.options, listing, operation, with, call }.run(redactor).await;
        let status = outcome.as_ref().err().and_then(|failure| failure.detail("status")?.as_u64());
        let mut outages = self.outages.lock();
        *outages =
            matches!(status, Some(502..=504)).then(|| (outages.map_or(1, |(count, _)| count + 1), Instant::now()));
        outcome
    }

    fn redactor(&self, caller: &sandgate_core::Caller) -> Redactor {
        let mut redactor = self.options.headers.redactor(caller);
        self.options.credentials.add_to(&mut redactor);
        redactor
    }
}

#[async_trait]
impl ToolServer for RestApi {
    async fn list_tools(&self) -> Result<Vec<Tool>> {
        let redactor = self.redactor(self.options.headers.lister());
        match self.list(redactor.clone()).await.map_err(|failure| redactor.failure(failure)) {
            Ok((listing, tools)) => {
                *self.listed.lock() = Some(listing);
                Ok(self.tools.lock().insert(tools).clone())
            }
            // A description is often on another host, and the API works without it.
            Err(failure) => {
                let earlier = self.tools.lock().clone().ok_or(failure.clone())?;
                tracing::warn!("upstream {}: {failure}; it keeps the tools that it has", self.name);
                Ok(earlier)
            }
        }
    }

    fn serve(&self, tools: &[Tool]) {
        if let Some(mut listing) = self.listed.lock().take() {
            let served: HashSet<_> = tools.iter().map(|tool| &tool.name).collect();
            listing.operations.retain(|name, _| served.contains(name));
            *self.listing.lock() = Some(Arc::new(listing));
        }
    }

    fn notes(&self) -> Vec<String> {
        self.listing.lock().as_ref().map(|listing| listing.notes.clone()).unwrap_or_default()
    }

    async fn probe(&self, in_doubt: bool) -> Result<()> {
        if let Some((count, _)) =
            self.outages.lock().filter(|(count, last)| *count >= OUTAGES && last.elapsed() < OUTAGE)
        {
            return Err(FailureKind::Unavailable.because(format!("its last {count} calls met 502, 503 or 504")));
        }
        let listing = self.listing.lock().clone();
        match listing {
            Some(listing) if in_doubt => answers_requests(&listing.base_url).await,
            Some(listing) => accepts_connections(&listing.base_url).await,
            None => Ok(()),
        }
    }

    async fn call_tool(&self, with: UpstreamCall<'_>, call: ToolCall) -> Outcome {
        let mut redactor = self.redactor(with.caller);
        let outcome = self.call(with, &call, &mut redactor).await;
        outcome.map_err(|failure| redactor.failure(failure))
    }
}
