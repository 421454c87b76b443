//! Advice to the system about memory.

use std::mem::MaybeUninit;

/// Asks for 2 MB pages, as NumPy does: they are quicker to fill, and to read at random. Only pages
/// that lie wholly within `room` are asked for, so that none wastes memory.
#[cfg(target_os = "linux")]
pub fn prefer_huge_pages<T>(room: &[MaybeUninit<T>]) {
    const HUGE: usize = 2 << 20;
    let skipped = room.as_ptr().addr().wrapping_neg() % HUGE;
    let whole = size_of_val(room).saturating_sub(skipped) / HUGE * HUGE;
    if whole > 0 {
        let start = room.as_ptr().wrapping_byte_add(skipped).cast_mut().cast();
        // Safety: the range is within `room`, and this advice changes none of its contents.
        unsafe { libc::madvise(start, whole, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_huge_pages<T>(_room: &[MaybeUninit<T>]) {}
