//! The heap, as the snapshot should have it: clean, so that the file is small, and roomy, so that a call is quick.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// A call that needs no more than this does not grow its memory, which would cost the host two system calls.
const ROOM: usize = 256 << 10;

/// Wipes what is freed before the snapshot, which stores no zeros.
struct Heap {
    wipes: AtomicBool,
}

#[global_allocator]
static HEAP: Heap = Heap { wipes: AtomicBool::new(true) };

// SAFETY: every block is `System`'s, and is written only as it is given back.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.wipes.load(Relaxed) {
            (0..layout.size()).for_each(|offset| unsafe { block.add(offset).write_volatile(0) });
        }
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.wipes.load(Relaxed) {
            return unsafe { System.realloc(block, layout, size) };
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

pub fn prepare_for_snapshot() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(ROOM)));
    HEAP.wipes.store(false, Relaxed);
}
