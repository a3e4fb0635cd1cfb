use std::fmt::Debug;

use sandgate_sdk::{Failure, FailureKind, Result, Value, json, tool};
use wasip2::{
    clocks::monotonic_clock,
    filesystem::{
        preopens,
        types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags},
    },
    http::{
        outgoing_handler,
        types::{Fields, OutgoingRequest, Scheme},
    },
};

/// Sleeps on a WASI clock.
#[tool]
pub fn wasi_sleep(millis: u64) -> &'static str {
    monotonic_clock::subscribe_duration(millis * 1_000_000).block();
    "awake"
}

/// Reads a file.
#[tool]
pub fn read_file(path: &str) -> Result<String> {
    let (bytes, _) = open(path, OpenFlags::empty(), DescriptorFlags::READ)?.read(1 << 20, 0).map_err(failed)?;
    Ok(String::from_utf8(bytes)?)
}

/// Writes a file.
#[tool]
pub fn write_file(path: &str, text: &str) -> Result<&'static str> {
    open(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?
        .write(text.as_bytes(), 0)
        .map_err(failed)?;
    Ok("written")
}

/// Returns the environment.
#[tool]
pub fn env() -> Value {
    wasip2::cli::environment::get_environment().into_iter().collect()
}

/// Gets a plain HTTP URL through wasi:http.
#[tool]
pub fn wasi_http(url: &str) -> Result<Value> {
    let address = url.trim_start_matches("http://");
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&Scheme::Http)).map_err(failed)?;
    request.set_authority(Some(authority)).map_err(failed)?;
    request.set_path_with_query(Some(path)).map_err(failed)?;
    let pending = outgoing_handler::handle(request, None).map_err(failed)?;
    pending.subscribe().block();
    let response = pending.get().ok_or("no response")?.map_err(failed)?.map_err(failed)?;
    let body = response.consume().map_err(failed)?;
    let stream = body.stream().map_err(failed)?;
    let bytes: Vec<u8> = std::iter::from_fn(|| stream.blocking_read(1 << 16).ok()).flatten().collect();
    Ok(json!({"status": response.status(), "body": String::from_utf8(bytes)?}))
}

/// Finds the folder as a libc does: by the longest name that the path starts with.
fn open(path: &str, open_flags: OpenFlags, flags: DescriptorFlags) -> Result<Descriptor> {
    let within = |(folder, name): (Descriptor, String)| match name.trim_matches('/') {
        "" => Some((folder, path.trim_start_matches('/'))),
        name => Some((folder, path.trim_start_matches('/').strip_prefix(name)?.strip_prefix('/')?)),
    };
    let nearest = preopens::get_directories().into_iter().filter_map(within).min_by_key(|(_, rest)| rest.len());
    let (folder, rest) = nearest.ok_or("no folder holds that path")?;
    folder.open_at(PathFlags::SYMLINK_FOLLOW, rest, open_flags, flags).map_err(failed)
}

fn failed(error: impl Debug) -> Failure {
    FailureKind::Failed.because(format!("{error:?}"))
}
