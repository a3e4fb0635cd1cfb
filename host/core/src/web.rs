//! HTTP on a plugin's behalf.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Caller, Result, content::as_base64};

/// The web as one plugin may see it: its granted origins, with the operator's secrets attached.
#[async_trait]
pub trait Web: Send + Sync {
    /// Sends a request, follows redirects within the grant, and reads the whole response.
    async fn send_for(&self, caller: &Caller, request: HttpRequest) -> Result<HttpResponse>;
}

/// A plugin's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    /// Its method.
    pub method: String,
    /// Its absolute URL.
    pub url: String,
    /// Its headers.
    pub headers: Vec<(String, String)>,
    /// Its body.
    #[serde(with = "as_base64")]
    pub body: Vec<u8>,
    /// A limit below the plugin's own.
    pub timeout: Option<Duration>,
}

/// What a plugin gets back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpResponse {
    /// Its status code.
    pub status: u16,
    /// Its headers.
    pub headers: Vec<(String, String)>,
    /// Its body.
    #[serde(with = "as_base64")]
    pub body: Vec<u8>,
}
