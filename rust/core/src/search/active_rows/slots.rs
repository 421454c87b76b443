//! The places that rows have in a search.

use std::ops::Range;
use std::sync::Arc;

/// Numbers some of the rows from 0, in order. Every active row has a slot.
#[derive(Debug, Clone)]
pub(crate) struct Slots {
    pub(super) len: usize,
    /// The rows in the first slots. Every row that was added since follows them.
    pub(super) kept: Option<Arc<Vec<u32>>>,
    /// How many rows have no slot.
    pub(super) dropped: usize,
}

impl Slots {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Grows whenever the rows are given new slots.
    pub fn dropped(&self) -> usize {
        self.dropped
    }

    #[inline(always)]
    fn kept(&self) -> &[u32] {
        self.kept.as_ref().map_or(&[], |kept| kept)
    }

    #[inline(always)]
    pub fn row(&self, slot: u32) -> u32 {
        self.kept().get(slot as usize).copied().unwrap_or(slot + self.dropped as u32)
    }

    #[inline]
    pub fn of_row(&self, row: usize) -> Option<usize> {
        match row.checked_sub(self.dropped) {
            Some(slot) if slot >= self.kept().len() => (slot < self.len).then_some(slot),
            _ => self.kept().binary_search(&(row as u32)).ok(),
        }
    }

    /// The first row of a run that is not empty, if it skips none.
    #[inline(always)]
    pub fn consecutive(&self, run: &Range<usize>) -> Option<u32> {
        let (first, last) = (self.row(run.start as u32), self.row(run.end as u32 - 1));
        ((last - first) as usize == run.len() - 1).then_some(first)
    }
}
