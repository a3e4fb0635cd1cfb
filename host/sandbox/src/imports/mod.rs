//! The interfaces that a guest imports, one to a file. Each turns a WIT call into a `Request`, and its `HostReply` back.

/// Makes a request that may itself be a failure, and maps the one reply that fits it.
macro_rules! serve {
    ($guest:expr, $request:expr, $reply:pat => $value:expr) => {{
        let request: sandgate_core::Result<sandgate_core::Request> = $request;
        let reply = match request {
            Ok(request) => $guest.request(request).await,
            Err(failure) => Err(failure),
        };
        match reply {
            Ok($reply) => Ok(Ok($value)),
            Ok(_) => Err(wasmtime::format_err!("the host's reply does not fit the request")),
            Err(failure) => Ok::<_, wasmtime::Error>(Err(failure.into())),
        }
    }};
}

/// The same for a function that has no way to fail, so that a failure ends the guest.
macro_rules! serve_or_trap {
    ($guest:expr, $request:expr, $reply:pat => $value:expr) => {
        serve!($guest, Ok($request), $reply => $value)?.map_err(|failure: sandgate_core::Failure| failure.into())
    };
}

mod a2a;
mod http;
mod kv;
mod llm;
mod mcp;
mod runtime;
mod task;
mod tools;

use crate::{bindings::types, guest::Guest};

/// The outer error ends the guest; the inner one is the guest's to handle.
type Served<T> = wasmtime::Result<Result<T, types::Failure>>;

impl types::Host for Guest {}
