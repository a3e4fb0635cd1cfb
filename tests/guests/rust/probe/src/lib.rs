//! A skill with a tool for each import and each way to misbehave. The host's failures come back unchanged.

mod host;
mod misbehave;
mod steps;
mod wasi;

use host::*;
use misbehave::*;
use steps::*;
use wasi::*;

sandgate_sdk::skill!(
    echo, spin, hog, trap, flood, sleep, count, wasi_sleep, read_file, write_file, env, wasi_http, list_tools, call,
    call_all, mcp, a2a, complete, run, kv, http, ask, stream, whoami, digest, script
);
