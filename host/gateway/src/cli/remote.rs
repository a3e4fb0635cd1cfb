//! `--server` and `--key`, of the commands that talk to something that is already running.

use sandgate_core::Failure;
use sandgate_net::web_url;
use url::Url;

use super::{Done, usage};

/// A server's URL, with or without its scheme.
pub(super) fn server_url(written: &str) -> Done<Url> {
    let url = if written.contains("://") { web_url(written) } else { web_url(&format!("http://{written}")) };
    url.ok_or_else(|| usage("--server takes a URL, such as http://127.0.0.1:8080"))
}

pub(super) fn key_or_variable(key: Option<String>) -> Option<String> {
    key.or_else(|| std::env::var("SANDGATE_KEY").ok()).filter(|key| !key.is_empty())
}

/// A server says which header it wants, but at a terminal a key is given in another way.
pub(super) fn with_key_advice(failure: Failure) -> Failure {
    match failure.detail("status").is_some_and(|status| status == 401) {
        true => failure.about("pass a valid key with --key, or in SANDGATE_KEY"),
        false => failure,
    }
}
