//! The `sandgate` command.

use std::{process::ExitCode, thread, time::Duration};

/// A call makes many small allocations, and frees some on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Without this thread, freed memory only stays longer.
    drop(thread::Builder::new().name("tidy".into()).spawn(return_freed_memory));
    sandgate::cli::main()
}

/// The allocator gives memory back only while it is in use, so an idle gateway would stay at its last peak.
fn return_freed_memory() {
    loop {
        thread::sleep(Duration::from_secs(2));
        mimalloc::collect(false);
    }
}
