//! `wasi:http`, served as the same request as `http.send`: the same grant, secrets, limits and journal.

use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use sandgate_core::{Failure, FailureKind, Host, HostReply, HttpRequest, Request};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::{guest::Guest, log::Log};

const BUFFERED_CHUNKS: usize = 256;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Clone)]
pub(super) struct Outbound {
    host: Arc<dyn Host>,
    log: Log,
    max_body: usize,
    pub(super) is_used: bool,
}

impl Outbound {
    pub(super) fn new(guest: &Guest) -> Self {
        Self {
            host: guest.host.clone(),
            log: guest.log.clone(),
            max_body: guest.confinement.limits.output,
            is_used: false,
        }
    }

    async fn send(
        self,
        place: u32,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<http::Response<WasiBody>, Error> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, self.max_body).collect().await.map_err(|_| Error::HttpRequestBodySize(None))?;
        let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let request = HttpRequest {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers: head.headers.iter().map(header).collect(),
            body: body.to_bytes().into(),
            timeout: options.and_then(|options| options.first_byte_timeout),
        };
        let HostReply::Http(response) =
            self.host.serve_reserved(place, Request::Http(request)).await.map_err(|failure| self.code_for(failure))?
        else {
            return Err(Error::HttpResponseIncomplete);
        };
        let builder = http::Response::builder().status(response.status);
        let builder = response.headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        let body = Full::new(response.body.into()).map_err(|never| match never {}).boxed_unsync();
        builder.body(body).map_err(|_| Error::HttpResponseIncomplete)
    }

    fn code_for(&self, failure: Failure) -> Error {
        self.log.refused(failure.message);
        match failure.kind {
            FailureKind::Denied => Error::HttpRequestDenied,
            FailureKind::Invalid => Error::HttpRequestUriInvalid,
            FailureKind::Timeout => Error::HttpResponseTimeout,
            FailureKind::OverLimit => Error::HttpResponseBodySize(None),
            FailureKind::Unavailable => Error::DestinationUnavailable,
            _ => Error::ConnectionTerminated,
        }
    }
}

impl WasiHttpHooks for Outbound {
    /// A write that had to wait for room would do so in one run and not in its replay. `send` bounds the body.
    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        BUFFERED_CHUNKS
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let sending = tracing::Instrument::in_current_span(self.clone().send(self.host.reserve(), request, options));
        self.is_used = true;
        Box::new(async move { Ok((sending.await?, Box::new(async { Ok(()) }) as Pending<()>)) })
    }
}
