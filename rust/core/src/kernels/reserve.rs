//! An allocator that holds some memory back, so that a small allocation does not end the process.
//!
//! Whatever grows with the input is allocated fallibly, but a clone of one row is not. If such an
//! allocation is refused, the reserve is given up, which lets the call finish or fail cleanly.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

const RESERVE: Layout = Layout::new::<[u8; 1 << 20]>();
/// More than a row of the most features.
const SMALL: usize = 1 << 16;

static HELD: AtomicPtr<u8> = AtomicPtr::new(null_mut());

pub struct Reserving;

impl Reserving {
    /// Takes the reserve, unless it is already held. Returns false if there is no room for it.
    #[inline(always)]
    pub fn hold() -> bool {
        !HELD.load(Ordering::Relaxed).is_null() || {
            // SAFETY: the layout is not empty.
            let block = unsafe { System.alloc(RESERVE) };
            !block.is_null() && {
                replace(block);
                true
            }
        }
    }
}

/// Holds `block`, and frees what was held before.
#[cold]
fn replace(block: *mut u8) {
    let old = HELD.swap(block, Ordering::AcqRel);
    if !old.is_null() {
        // SAFETY: it came from `hold`, and the swap gave it to this thread alone.
        unsafe { System.dealloc(old, RESERVE) }
    }
}

#[inline(always)]
fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() && size <= SMALL {
        replace(null_mut());
        return allocate();
    }
    block
}

// SAFETY: every call goes to `System` unchanged. One that failed changed nothing, so may be repeated.
unsafe impl GlobalAlloc for Reserving {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_reserve(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
