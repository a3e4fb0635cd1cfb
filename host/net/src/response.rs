//! Getting a response, and reading it within a limit.

use reqwest::{RequestBuilder, Response};
use sandgate_core::{Failure, FailureKind, Result};
use url::Url;

use crate::{refusal, unreachable};

/// The most that one reply or event of an upstream may hold.
pub const MAX_REPLY: usize = 32 << 20;

/// Sends a request, and fails unless its status is a success. `url` is what a broken connection is blamed on.
pub async fn fetch(url: &Url, request: RequestBuilder) -> Result<Response> {
    successful(request.send().await.map_err(|error| unreachable(url, &error))?).await
}

/// The response, or its [`refusal()`] if its status is no success.
pub async fn successful(response: Response) -> Result<Response> {
    if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
}

/// The whole body, unless it is over `limit`.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let url = response.url().clone();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&url, &error))? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(crate) fn too_large(limit: usize) -> Failure {
    FailureKind::OverLimit.because(format!("the response is over the limit of {limit} bytes"))
}
