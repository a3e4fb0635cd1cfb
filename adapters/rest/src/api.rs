//! One REST API: listing its operations, and calling them.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{Response, StatusCode};
use sandgate_core::{FailureKind, Outcome, Result, Tool, ToolCall, ToolServer, UpstreamCall};
use sandgate_net::{
    GuestWeb, Headers, OriginPattern, Redactor, accepts_connections, answers_requests, client_for, unreachable,
};
use url::Url;

use crate::{Credentials, Description, listing::Listing, operation::Operation, reply, request};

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
    description: Description,
    options: Arc<Options>,
    listing: Mutex<Option<Arc<Listing>>>,
}

impl RestApi {
    /// Nothing is read yet.
    pub fn new(description: Description, options: Options) -> Self {
        Self { description, options: Arc::new(options), listing: Mutex::default() }
    }

    async fn list(&self, redactor: Redactor) -> Result<(Listing, Vec<Tool>)> {
        let (documents, options) = (self.description.load(&self.options).await?, self.options.clone());
        // A large description takes long enough to hold up other calls.
        let listing = tokio::task::spawn_blocking(move || Listing::new(&documents, &options, &redactor));
        listing.await.map_err(|error| FailureKind::Failed.because(error))?
    }

    async fn send(
        &self,
        listing: &Listing,
        operation: &Operation,
        with: UpstreamCall<'_>,
        call: &ToolCall,
        redactor: &mut Redactor,
    ) -> Result<Response> {
        let mut request =
            request::build(&client_for(&operation.server)?, operation, call.arguments.clone(), with.message)?;
        listing.security.attach(&operation.security, with.caller, &mut request, redactor).await?;
        // Last, so that no argument can replace the operator's headers.
        request::set_headers(&mut request, self.options.headers.fill_traced(with.caller)?);
        client_for(&operation.server)?.execute(request).await.map_err(|error| unreachable(&operation.server, &error))
    }

    async fn call(&self, with: UpstreamCall<'_>, call: &ToolCall, redactor: &mut Redactor) -> Outcome {
        let missing = || FailureKind::NotFound.because(format!("its description has no operation {}", call.name));
        let listing = self.listing.lock().clone().ok_or_else(missing)?;
        let operation = listing.operations.get(&call.name).ok_or_else(missing)?;
        let mut response = self.send(&listing, operation, with, call, redactor).await?;
        if response.status() == StatusCode::UNAUTHORIZED && listing.security.forget_token(&operation.security).await {
            response = self.send(&listing, operation, with, call, redactor).await?;
        }
        let private = self.options.downloads.iter().cloned().chain([OriginPattern::Host(operation.server.clone())]);
        reply::read(response, &operation.method, || GuestWeb::for_downloads(private.collect()), redactor).await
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
        let (listing, tools) = self.list(redactor.clone()).await.map_err(|failure| redactor.failure(failure))?;
        *self.listing.lock() = Some(Arc::new(listing));
        Ok(tools)
    }

    fn notes(&self) -> Vec<String> {
        self.listing.lock().as_ref().map(|listing| listing.notes.clone()).unwrap_or_default()
    }

    async fn probe(&self, in_doubt: bool) -> Result<()> {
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
