//! gRPC. On the wire a single reply is a stream of one, so every method is served as a stream.

use std::collections::HashMap;

use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tonic::Status;
use tonic_types::{ErrorDetails, StatusExt};

use super::{MethodResult, Request, RpcError, Visit, methods};
use crate::wire::{
    Method, Version,
    errors::{Code, DOMAIN},
    protobuf::Forms,
};

/// Answers a call to `lf.a2a.v1.A2AService`, whose message may have `max_message` bytes.
pub async fn grpc(visit: Visit, request: axum::extract::Request, max_message: usize) -> Response {
    let Some((Version::V1, method)) = request.uri().path().rsplit('/').next().and_then(Method::named) else {
        return status(&RpcError::new(Code::NoMethod, "there is no such method; try SendMessage")).into_http();
    };
    let mut visit = Some(visit);
    let service = tower::service_fn(move |message: tonic::Request<Value>| {
        let (visit, params) = (visit.take(), message.into_inner());
        async move {
            let visit = visit.ok_or_else(|| Status::internal("a call is served once"))?;
            let reply = methods::serve(Request { visit, version: Version::V1, method, id: Value::Null, params }).await;
            let results = match reply.map_err(|error| status(&error))? {
                MethodResult::One(result) => stream::iter([result]).boxed(),
                MethodResult::Many(results) => results,
            };
            Ok(tonic::Response::new(results.map(Ok)))
        }
    });
    let mut server = tonic::server::Grpc::new(Forms::of_server(method)).max_decoding_message_size(max_message);
    // The gateway may refuse a message while it is read.
    let refusal = |error: axum::Error| match sandgate_core::Failure::behind(&error) {
        Some(failure) => status(&failure.clone().into()),
        None => Status::from_error(error.into()),
    };
    let request = request.map(|body| axum::body::Body::from_stream(body.into_data_stream().map_err(refusal)));
    server.server_streaming(service, request).await.into_response()
}

pub(super) fn status(error: &RpcError) -> Status {
    let details = ErrorDetails::with_error_info(error.names.reason, DOMAIN, HashMap::new());
    let mut status = Status::with_error_details(error.names.grpc, &error.message, details);
    if let Some(seconds) = error.retry_after().and_then(|[(_, seconds)]| seconds.parse().ok()) {
        status.metadata_mut().insert("retry-after", seconds);
    }
    status
}
