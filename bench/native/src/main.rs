//! What the benchmark holds Sandgate against: the libraries that it is built on, with nothing on top.
//!
//! It depends on no crate of ours, and has the gateway's allocator, so that a difference is the gateway's own.

mod floor;
mod tool;
mod wasi;

use std::{net::Ipv4Addr, path::PathBuf, time::Duration};

use axum::{Json, Router, serve::ListenerExt};
use clap::Parser;
use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Answers each request with its own JSON body
    Echo { port: u16 },
    /// Serves the tool `count_words` at /mcp
    Mcp { port: u16 },
    /// Instantiates and calls a skill again and again, on one thread
    Floor { component: PathBuf, tool: String, arguments: String, seconds: f64 },
}

fn main() -> wasmtime::Result<()> {
    match Command::parse() {
        Command::Echo { port } => serve(port, || Router::new().fallback(async |body: Json<Value>| body)),
        Command::Mcp { port } => serve(port, tool::routes),
        Command::Floor { component, tool, arguments, seconds } => {
            println!("{}", floor::measure(&component, &tool, &arguments, Duration::try_from_secs_f64(seconds)?)?);
            Ok(())
        }
    }
}

#[tokio::main]
async fn serve(port: u16, routes: fn() -> Router) -> wasmtime::Result<()> {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    Ok(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes()).await?)
}
