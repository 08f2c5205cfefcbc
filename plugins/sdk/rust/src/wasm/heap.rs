//! Serves the first allocations from memory that the instance starts with.
//!
//! Most decisions then never grow their memory. That would cost two system calls, for which the host's threads wait on each other.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::UnsafeCell,
    mem::MaybeUninit,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

const SIZE: usize = 64 * 1024;

#[global_allocator]
static HEAP: Heap = Heap { first: UnsafeCell::new([MaybeUninit::new(0); SIZE]), used: AtomicUsize::new(0) };

struct Heap {
    /// Nothing in it is freed, since an instance lasts for one decision.
    first: UnsafeCell<[MaybeUninit<u8>; SIZE]>,
    used: AtomicUsize,
}

// SAFETY: `used` hands out each byte of `first` once.
unsafe impl Sync for Heap {}

impl Heap {
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let base = self.first.get().cast::<u8>();
        let start = |used: usize| (base.addr() + used).next_multiple_of(layout.align()) - base.addr();
        let end = |used| start(used).checked_add(layout.size()).filter(|end| *end <= SIZE);
        self.used.fetch_update(Relaxed, Relaxed, end).ok().map(|used| base.wrapping_add(start(used)))
    }

    fn has(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.first.get().addr()) < SIZE
    }
}

// SAFETY: `take` gives aligned blocks that do not overlap, and every other block is the system's from first to last.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.has(block) {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.has(block) {
            return unsafe { System.realloc(block, layout, size) };
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) };
        }
        moved
    }
}
