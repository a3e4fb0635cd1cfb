//! The interfaces that a guest imports, one to a file. Each turns a WIT call into a `Request`, and its `HostReply` back.

/// Maps the one reply that fits a request.
macro_rules! fit {
    ($served:expr, $reply:pat => $value:expr) => {
        match $served {
            Ok($reply) => Ok(Ok($value)),
            Ok(_) => Err(wasmtime::format_err!("the host's reply does not fit the request")),
            Err::<_, sandgate_core::Failure>(failure) => Ok::<_, wasmtime::Error>(Err(failure.into())),
        }
    };
}

/// Makes a request that may itself be a failure, and maps its reply.
macro_rules! serve {
    ($guest:expr, $request:expr, $reply:pat => $value:expr) => {{
        let request: sandgate_core::Result<sandgate_core::Request> = $request;
        let reply = match request {
            Ok(request) => $guest.request(request).await,
            Err(failure) => Err(failure),
        };
        fit!(reply, $reply => $value)
    }};
}

/// The same for a function that has no way to fail, so that a failure ends the guest.
macro_rules! serve_or_trap {
    ($guest:expr, $request:expr, $reply:pat => $value:expr) => {
        serve!($guest, Ok($request), $reply => $value)?.map_err(|failure: sandgate_core::Failure| failure.into())
    };
}

mod a2a;
mod conversation;
mod http;
mod kv;
mod llm;
mod mcp;
mod runtime;
mod script;
mod task;
mod tools;

use crate::{bindings::types, guest::Guest};

/// The outer error ends the guest; the inner one is the guest's to handle.
type Served<T> = wasmtime::Result<Result<T, types::Failure>>;

impl types::Host for Guest {}
