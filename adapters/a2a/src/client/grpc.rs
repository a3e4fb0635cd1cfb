//! gRPC, over the gateway's one HTTP client.

use std::error::Error;

use axum::http;
use futures::StreamExt;
use http_body_util::BodyExt;
use sandgate_core::{Failure, FailureKind, Result, abridge};
use sandgate_net::{MAX_REPLY, grpc_client_for, unreachable};
use serde_json::Value;
use tonic::Status;
use tonic_types::StatusExt;

use super::endpoint::{Endpoint, Results, reported};
use crate::wire::{
    Method,
    errors::Code,
    protobuf::{Forms, SERVICE, rounded_in},
};

pub(super) async fn call(
    endpoint: &Endpoint,
    token: http::HeaderMap,
    method: Method,
    params: Value,
) -> Result<Results> {
    if let Some(pointer) = params["message"]["parts"].as_array().into_iter().flatten().find_map(rounded_in) {
        let name = abridge(pointer.trim_start_matches('/'), 100);
        let reason = format!("gRPC would round the number `{name}`; send it as text, or set `binding = \"jsonrpc\"`");
        return Err(FailureKind::Invalid.because(reason));
    }
    let (client, mut url) = (grpc_client_for(&endpoint.url)?, endpoint.url.clone());
    url.set_path(&format!("{SERVICE}/{}", endpoint.version.dialect().method(method)));
    let mut own_headers = endpoint.headers.clone();
    own_headers.extend(token);
    let transport = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        let (head, body) = request.into_parts();
        let request =
            client.post(url.clone()).headers(head.headers).header("a2a-version", "1.0").headers(own_headers.clone());
        let url = url.clone();
        async move {
            let body = body.collect().await.map_err(|status| FailureKind::Invalid.because(status.message()))?;
            request
                .body(body.to_bytes())
                .send()
                .await
                .map(http::Response::from)
                .map_err(|error| unreachable(&url, &error))
        }
    });
    let mut client = tonic::client::Grpc::new(transport).max_decoding_message_size(MAX_REPLY);
    let path = http::uri::PathAndQuery::from_static(SERVICE);
    let response = client.server_streaming(tonic::Request::new(params), path, Forms::of_client(method)).await;
    Ok(response.map_err(failure)?.into_inner().map(|result| result.map_err(failure)).boxed())
}

fn failure(status: Status) -> Failure {
    let causes = || std::iter::successors(status.source(), |cause| (*cause).source());
    if let Some(own) = causes().find_map(|cause| cause.downcast_ref::<Failure>()) {
        return own.clone();
    }
    let code = status.get_details_error_info().and_then(|info| Code::with_reason(&info.reason));
    let kind = match (status.code(), code) {
        (tonic::Code::Unauthenticated | tonic::Code::PermissionDenied, _) => FailureKind::Denied,
        (tonic::Code::ResourceExhausted, _) => FailureKind::Unavailable,
        (_, Some(code)) => return reported(Some(code.names().json_rpc), status.message()),
        (tonic::Code::NotFound, _) => return reported(Some(Code::NoTask.names().json_rpc), status.message()),
        (tonic::Code::InvalidArgument, _) => FailureKind::Invalid,
        _ if status.source().is_some() => FailureKind::OutcomeUnknown,
        _ => FailureKind::Failed,
    };
    let failure =
        kind.because(format!("its gRPC call ended with {:?}: {}", status.code(), abridge(status.message(), 600)));
    if status.code() == tonic::Code::Unauthenticated { failure.with("status", 401) } else { failure }
}
