//! The `sandgate` command.

/// A call makes many small allocations, and frees some on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sandgate::cli::main()
}
