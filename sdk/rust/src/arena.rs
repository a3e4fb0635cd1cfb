//! The feature `arena`: a call's first allocations come from memory that the instance starts with.
//!
//! Rust's own allocator grows the memory for its very first allocation. That costs the host two system calls for each
//! instance, which is more than many a whole call takes.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::UnsafeCell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

const SIZE: usize = 128 << 10;

/// An instance serves one call, so what is freed here is not used again. Once it is full, `System` takes over.
struct Arena {
    bytes: UnsafeCell<[u8; SIZE]>,
    used: AtomicUsize,
}

#[global_allocator]
static ARENA: Arena = Arena { bytes: UnsafeCell::new([0; SIZE]), used: AtomicUsize::new(0) };

// SAFETY: `used` only rises, and atomically, so no byte is given out twice.
unsafe impl Sync for Arena {}

impl Arena {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < SIZE
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let aligned = |used: usize| (self.start().addr() + used).next_multiple_of(layout.align()) - self.start().addr();
        let end = |used| aligned(used).checked_add(layout.size()).filter(|end| *end <= SIZE);
        Some(self.start().wrapping_add(aligned(self.used.fetch_update(Relaxed, Relaxed, end).ok()?)))
    }
}

// SAFETY: a block is either an aligned part of the arena that no other has, or `System`'s, and its address tells which.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.holds(block) {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.holds(block) {
            return unsafe { System.realloc(block, layout, size) };
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) }
        }
        moved
    }
}
