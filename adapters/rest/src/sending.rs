//! Sending one call's request, and following redirects within the API's origin.
//!
//! The HTTP client would follow them unseen: it would make a POST a GET, and hide that an effect has happened.

use parking_lot::Mutex;
use reqwest::{
    Method, Request, Response,
    header::{AUTHORIZATION, HeaderMap, LOCATION},
};
use sandgate_core::{Effect, Failure, FailureKind, Outcome, Result, ToolCall, UpstreamCall};
use sandgate_net::{Bearer, GuestWeb, MAX_REDIRECTS, OriginPattern, Redactor, one_hop_client_for, shown, unreachable};
use url::Url;

use crate::{Options, listing::Listing, operation::Operation, reply, request};

pub(crate) struct Sending<'a> {
    pub(crate) options: &'a Options,
    pub(crate) listing: &'a Listing,
    pub(crate) operation: &'a Operation,
    pub(crate) with: UpstreamCall<'a>,
    pub(crate) call: &'a ToolCall,
}

impl Sending<'_> {
    pub(crate) async fn run(&self, redactor: &mut Redactor) -> Outcome {
        let method = &self.operation.method;
        let mut response = self.send(|_| (), redactor).await?;
        for _ in 0..MAX_REDIRECTS {
            match (response.status().as_u16(), location(&response)) {
                (307 | 308, Some(url)) if self.is_own(&url) => {
                    response = self.send(|request| request.url_mut().clone_from(&url), redactor).await?;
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
            let redirect = |request: &mut Request| {
                (*request.method_mut(), *request.url_mut(), *request.body_mut()) = (method.clone(), url.clone(), None);
                for name in ["content-type", "content-length"] {
                    request.headers_mut().remove(name);
                }
            };
            let response = self.send(redirect, redactor).await?;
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

    /// Sends the call's request, as `adjust` leaves it.
    async fn send(&self, adjust: impl Fn(&mut Request) + Sync, redactor: &mut Redactor) -> Result<Response> {
        let (Operation { server, security, .. }, caller) = (self.operation, self.with.caller);
        let bearer = Bearer::new(self.listing.security.tokens_for(security), caller, redactor);
        let (client, redactor) = (one_hop_client_for(server)?, Mutex::new(redactor));
        let send = async |authorization: HeaderMap| {
            let mut request = request::build(&client, self.operation, self.call.arguments.clone(), self.with.message)?;
            adjust(&mut request);
            let token = authorization.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
            self.listing.security.attach(security, caller, token, &mut request, &mut redactor.lock())?;
            // Last, so that no argument can replace the operator's headers.
            request::set_headers(&mut request, self.options.headers.fill_traced(caller)?);
            client.execute(request).await.map_err(|error| unreachable(server, &error))
        };
        bearer.send(&send).await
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
