//! Buffers that start on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

use crate::Result;
use crate::kernels::{LANES, prefer_huge_pages};

/// One vector's worth of numbers, which is one cache line.
pub(crate) type Group = [f64; LANES];

/// A growable array of numbers.
#[derive(Debug, Default)]
pub struct Aligned {
    storage: Vec<f64>,
    start: usize,
}

impl Aligned {
    /// A copy of `values`, with room for `capacity` in all.
    pub fn copy_of(values: &[f64], capacity: usize) -> Result<Self> {
        let mut storage = Vec::<f64>::new();
        storage.try_reserve_exact(capacity.saturating_add(LANES))?;
        prefer_huge_pages(storage.spare_capacity_mut());
        let start = storage.as_ptr().addr().wrapping_neg() % size_of::<Group>() / size_of::<f64>();
        storage.resize(start, 0.0);
        storage.extend_from_slice(values);
        Ok(Self { storage, start })
    }

    fn capacity(&self) -> usize {
        self.storage.capacity() - self.start
    }

    /// Appends `values`, for which there should be room.
    pub fn extend(&mut self, values: impl IntoIterator<Item = f64>) {
        self.storage.extend(values);
    }

    pub fn truncate(&mut self, len: usize) {
        self.storage.truncate(self.start + len);
    }

    /// `len` zeros, and more to fill the last [`Group`].
    pub fn zeros(len: usize) -> Result<Self> {
        let len = len.next_multiple_of(LANES);
        let mut zeros = Self::copy_of(&[], len)?;
        zeros.storage.resize(zeros.start + len, 0.0);
        Ok(zeros)
    }

    /// Makes this [`Self::zeros`] of `len`, allocating only to grow.
    #[inline(always)]
    pub fn clear_to(&mut self, len: usize) -> Result<()> {
        let len = len.next_multiple_of(LANES);
        if self.capacity() < len {
            *self = Self::zeros(len)?;
        }
        self.truncate(0);
        self.storage.resize(self.start + len, 0.0);
        Ok(())
    }

    #[inline(always)]
    pub fn groups(&self) -> &[Group] {
        self.as_chunks().0
    }

    #[inline(always)]
    pub fn groups_mut(&mut self) -> &mut [Group] {
        self.as_chunks_mut().0
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}
