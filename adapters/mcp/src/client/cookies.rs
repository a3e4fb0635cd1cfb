//! The cookies of one connection, by which a balancer keeps its session on one server.

use std::sync::Arc;

use reqwest::{
    RequestBuilder, Response,
    cookie::{CookieStore, Jar},
    header::{COOKIE, HeaderValue, SET_COOKIE},
};
use sandgate_core::{FailureKind, Result};
use sandgate_net::unreachable;
use url::Url;

/// The most bytes of cookies that a request carries. Beyond that, no new ones are taken.
const MAX_COOKIES: usize = 16 << 10;

#[derive(Clone, Default)]
pub(super) struct Cookies(Arc<Jar>);

impl Cookies {
    /// Sends the request with the cookies, after any of the operator's.
    pub(super) async fn send(&self, url: &Url, request: RequestBuilder) -> Result<Response> {
        let (client, request) = request.build_split();
        let mut request = request.map_err(|error| unreachable(url, &error))?;
        if let Some(kept) = &self.0.cookies(url) {
            let all: Vec<_> =
                request.headers().get(COOKIE).into_iter().chain([kept]).map(HeaderValue::as_bytes).collect();
            let all =
                HeaderValue::from_bytes(&all.join(&b"; "[..])).map_err(|error| FailureKind::Failed.because(error))?;
            request.headers_mut().insert(COOKIE, all);
        }
        client.execute(request).await.map_err(|error| unreachable(url, &error))
    }

    /// Only for a request of the gateway's own. Callers share a connection, and one's cookie is not the next one's.
    pub(super) fn keep(&self, url: &Url, response: &Response) {
        if self.0.cookies(url).is_none_or(|kept| kept.len() < MAX_COOKIES) {
            self.0.set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), url);
        }
    }
}
