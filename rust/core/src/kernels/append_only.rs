//! An array that grows at its end while others read it.

use std::mem::MaybeUninit;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::prefer_huge_pages;
use crate::Result;

const LINE: usize = 64;

/// The first values of a buffer that never moves, and that starts on a cache line. A clone shares
/// the buffer. A value is written once, by the handle that claimed its place, and never changes.
#[derive(Debug)]
pub struct AppendOnly<T> {
    buffer: Arc<Buffer<T>>,
    len: usize,
    /// This handle alone may touch the places from `len` up to here.
    claimed: usize,
}

#[derive(Debug)]
struct Buffer<T> {
    /// Owns the memory, all of which is its spare capacity.
    _allocation: Vec<T>,
    start: *mut T,
    capacity: usize,
    /// No handle has a claim from here on.
    claimed: AtomicUsize,
}

// Safety: threads share only values that no longer change. A place is written under a claim, which
// is granted once, and is visible to others only through a clone that is made afterwards.
unsafe impl<T: Send + Sync> Send for Buffer<T> {}
unsafe impl<T: Send + Sync> Sync for Buffer<T> {}

impl<T: Copy> AppendOnly<T> {
    /// No values yet, a claim on `room` places, and `spare` more if the system grants them. Spare
    /// places take address space, but no memory until they are written.
    pub fn new(room: usize, spare: usize) -> Result<Self> {
        let (mut allocation, slack) = (Vec::<T>::new(), LINE / size_of::<T>());
        if allocation.try_reserve_exact(room + spare + slack).is_err() {
            allocation.try_reserve_exact(room + slack)?;
        }
        prefer_huge_pages(&allocation.spare_capacity_mut()[..room]);
        let skipped = allocation.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        let start = allocation.as_mut_ptr().wrapping_add(skipped);
        let capacity = allocation.capacity() - skipped;
        let buffer = Buffer { _allocation: allocation, start, capacity, claimed: room.into() };
        Ok(Self { buffer: Arc::new(buffer), len: 0, claimed: room })
    }

    /// Claims the next `extra` places. It fails if there is no room, or if a clone has taken them.
    pub fn claim(&mut self, extra: usize) -> bool {
        if let Some(buffer) = Arc::get_mut(&mut self.buffer) {
            (*buffer.claimed.get_mut(), self.claimed) = (self.len, self.len);
        }
        let Buffer { capacity, claimed, .. } = &*self.buffer;
        let (end, order) = (self.len.saturating_add(extra), Ordering::Relaxed);
        if (self.claimed + 1..=*capacity).contains(&end)
            && claimed.compare_exchange(self.claimed, end, order, order).is_ok()
        {
            self.claimed = end;
        }
        end <= self.claimed
    }

    /// Appends `values`, whose places must have been claimed.
    #[inline(always)]
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = T>) {
        // Safety: these places are within the buffer, and no other handle reads or writes them.
        let room: &mut [MaybeUninit<T>] = unsafe {
            slice::from_raw_parts_mut(
                self.buffer.start.add(self.len).cast(),
                self.claimed - self.len,
            )
        };
        let mut written = 0;
        for (place, value) in room[..values.len()].iter_mut().zip(values) {
            place.write(value);
            written += 1;
        }
        self.len += written;
    }

    /// Forgets the values from `len` on. A clone may still read them, so their places stay taken.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.claimed = self.len;
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        // Safety: the first `len` places have been written. They are claimed anew only by a handle
        // that is the last, and has forgotten them.
        unsafe { slice::from_raw_parts(self.buffer.start, self.len) }
    }
}

impl<T> Clone for AppendOnly<T> {
    fn clone(&self) -> Self {
        Self { buffer: self.buffer.clone(), len: self.len, claimed: self.len }
    }
}
