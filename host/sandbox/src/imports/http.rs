use std::time::Duration;

use sandgate_core::{HostReply, HttpRequest, HttpResponse, Request};

use super::Served;
use crate::{bindings::http, guest::Guest};

impl http::Host for Guest {
    async fn send(&mut self, request: http::Request) -> Served<http::Response> {
        let http::Request { method, url, headers, body, timeout_millis, .. } = request;
        let request = HttpRequest { method, url, headers, body, timeout: timeout_millis.map(Duration::from_millis) };
        serve!(self, Ok(Request::Http(request)), HostReply::Http(HttpResponse { status, headers, body }) => {
            http::Response { status, headers, body }
        })
    }
}
