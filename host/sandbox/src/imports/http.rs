use std::time::Duration;

use sandgate_core::{HostReply, HttpRequest, HttpResponse, Request};

use super::Served;
use crate::{bindings::http, guest::Guest};

impl http::Host for Guest {
    async fn send(&mut self, request: http::Request) -> Served<http::Response> {
        serve!(self, Ok(request.into()), HostReply::Http(response) => response.into())
    }
}

impl From<http::Request> for Request {
    fn from(http::Request { method, url, headers, body, timeout_millis, .. }: http::Request) -> Self {
        Self::Http(HttpRequest { method, url, headers, body, timeout: timeout_millis.map(Duration::from_millis) })
    }
}

impl From<HttpResponse> for http::Response {
    fn from(HttpResponse { status, headers, body }: HttpResponse) -> Self {
        Self { status, headers, body }
    }
}
