//! Sending one call's request, and following redirects within the API's origin.
//!
//! The HTTP client would follow them unseen: it would make a POST a GET, and hide that an effect has happened.

use reqwest::{Method, Request, Response, StatusCode, header::LOCATION};
use sandgate_core::{Effect, Failure, FailureKind, Outcome, Result, ToolCall, UpstreamCall};
use sandgate_net::{GuestWeb, OriginPattern, Redactor, one_hop_client_for, shown, unreachable};
use url::Url;

use crate::{Options, listing::Listing, operation::Operation, reply, request};

const MAX_REDIRECTS: usize = 10;

pub(crate) struct Sending<'a> {
    pub(crate) options: &'a Options,
    pub(crate) listing: &'a Listing,
    pub(crate) operation: &'a Operation,
    pub(crate) with: UpstreamCall<'a>,
    pub(crate) call: &'a ToolCall,
}

impl Sending<'_> {
    pub(crate) async fn run(&self, redactor: &mut Redactor) -> Outcome {
        let Operation { method, security, .. } = self.operation;
        let mut response = self.send(self.request()?, redactor).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.listing.security.forget_token(security).await {
            response = self.send(self.request()?, redactor).await?;
        }
        for _ in 0..MAX_REDIRECTS {
            match (response.status().as_u16(), location(&response)) {
                (307 | 308, Some(url)) if self.is_own(&url) => {
                    let mut request = self.request()?;
                    *request.url_mut() = url;
                    response = self.send(request, redactor).await?;
                }
                (301..=303 | 307 | 308, Some(url)) if method.is_safe() => {
                    return self.fetch(url, method, redactor).await;
                }
                (303, Some(url)) => return self.fetch(url, &Method::GET, redactor).await.map_err(after_effect),
                (302, Some(url)) => {
                    let reason = format!(
                        "it answered 302 and points to {}, which does not say whether it did the work",
                        shown(&url)
                    );
                    return Err(FailureKind::OutcomeUnknown.because(reason));
                }
                _ => break,
            }
        }
        reply::read(response, redactor).await
    }

    /// Gets what a redirect points to. Another origin gets none of the upstream's secrets.
    async fn fetch(&self, mut url: Url, method: &Method, redactor: &mut Redactor) -> Outcome {
        for _ in 0..MAX_REDIRECTS {
            if !self.is_own(&url) {
                let private =
                    self.options.downloads.iter().cloned().chain([OriginPattern::Host(self.operation.server.clone())]);
                return reply::download(&GuestWeb::for_downloads(private.collect()), &url, redactor).await;
            }
            let mut request = Request::new(method.clone(), url);
            *request.headers_mut() = self.request()?.headers().clone();
            for name in ["content-type", "content-length"] {
                request.headers_mut().remove(name);
            }
            let response = self.send(request, redactor).await?;
            match location(&response).filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return reply::read(response, redactor).await,
            }
        }
        Err(FailureKind::OverLimit.because(format!("the request was redirected more than {MAX_REDIRECTS} times")))
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.operation.server.origin()
    }

    fn request(&self) -> Result<Request> {
        let Self { operation, call, with, .. } = self;
        request::build(&one_hop_client_for(&operation.server)?, operation, call.arguments.clone(), with.message)
    }

    async fn send(&self, mut request: Request, redactor: &mut Redactor) -> Result<Response> {
        let (Operation { server, security, .. }, caller) = (self.operation, self.with.caller);
        self.listing.security.attach(security, caller, &mut request, redactor).await?;
        // Last, so that no argument can replace the operator's headers.
        request::set_headers(&mut request, self.options.headers.fill_traced(caller)?);
        one_hop_client_for(server)?.execute(request).await.map_err(|error| unreachable(server, &error))
    }
}

fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

fn after_effect(failure: Failure) -> Failure {
    let reason =
        format!("it answered 303, and what that leads to cannot be fetched: {failure}; do not repeat the call");
    FailureKind::Failed.because(reason).with_effect(Effect::Yes)
}
