use std::{
    hint::black_box,
    sync::atomic::{AtomicU32, Ordering},
};

use sandgate_sdk::{Result, task, tool};

/// Returns the text.
#[tool(read_only)]
pub fn echo(text: String) -> String {
    text
}

/// Loops forever.
#[tool]
pub fn spin() {
    loop {
        black_box(());
    }
}

/// Allocates without end.
#[tool]
pub fn hog() {
    loop {
        black_box(vec![1_u8; 1 << 20]).leak();
    }
}

/// Panics.
#[tool]
pub fn trap() {
    panic!("the probe was told to panic");
}

/// Returns this many bytes.
#[tool]
pub fn flood(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Sleeps in the host.
#[tool]
pub fn sleep(millis: u64) -> Result<&'static str> {
    task::sleep(millis).map(|()| "awake")
}

/// Counts the calls that this instance has had.
#[tool]
pub fn count() -> String {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    (CALLS.fetch_add(1, Ordering::Relaxed) + 1).to_string()
}
