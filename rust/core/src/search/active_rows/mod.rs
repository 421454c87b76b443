//! Which rows may be chosen.
//!
//! Rows are never renumbered, so a catalogue that turns over is soon mostly retired. Searches
//! therefore go by [`Slots`], which retired rows give up once there are enough of them.

mod eligible;
mod slots;

use std::sync::Arc;

pub use eligible::Eligible;
use eligible::List;
pub(crate) use slots::Slots;

use crate::kernels::{Simd, dispatch};
use crate::support::memory::filled;
use crate::{Error, Result, ensure};

/// Rows are listed, rather than masked, when they are at most one in this many.
const SPARSE: usize = 16;
/// Bits in a word of a mask.
const WORD: usize = u64::BITS as usize;

/// A caller's restriction of one choice.
#[derive(Debug, Clone, Copy)]
pub enum Among<'a> {
    All,
    Rows(&'a [i64]),
    /// One byte for each row. Any but 0 allows it, as in NumPy.
    Mask(&'a [u8]),
}

/// How many rows there are, and which are retired.
#[derive(Debug, Clone)]
pub struct ActiveRows {
    slots: Slots,
    active: usize,
    /// A bit for each slot. Those past its end are clear, so a set with none retired takes no memory.
    retired: Option<Arc<Vec<u64>>>,
}

impl ActiveRows {
    pub fn new(len: usize) -> Self {
        Self { slots: Slots { len, kept: None, dropped: 0 }, active: len, retired: None }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.slots.len + self.slots.dropped
    }

    #[inline]
    pub(crate) fn slots(&self) -> &Slots {
        &self.slots
    }

    #[inline]
    pub fn is_active(&self, row: usize) -> bool {
        self.slots.of_row(row).is_some_and(|slot| self.allows(slot))
    }

    /// For each row, whether it is active.
    pub fn flags(&self) -> Result<Vec<bool>> {
        let mut flags = filled(false, self.rows())?;
        self.allowed().for_each(|slot| flags[self.slots.row(slot) as usize] = true);
        Ok(flags)
    }

    /// `row` as an index, or an error that calls it `name`.
    #[inline]
    pub fn index(&self, row: i64, name: &str) -> Result<usize> {
        usize::try_from(row).ok().filter(|&index| index < self.rows()).ok_or_else(|| {
            Error::Index(format!("{name} must be from 0 to {}, not {row}", self.rows() - 1))
        })
    }

    pub(crate) fn grown(&self, by: usize) -> Self {
        let slots = Slots { len: self.slots.len + by, ..self.slots.clone() };
        Self { slots, active: self.active + by, retired: self.retired.clone() }
    }

    pub fn retire(&mut self, rows: &[i64]) -> Result<()> {
        let slots = self.active_slots(rows, "rows")?;
        if slots.is_empty() {
            return Ok(());
        }
        let (words, retired) =
            (self.slots.len.div_ceil(WORD), self.retired.get_or_insert_default());
        match Arc::get_mut(retired) {
            Some(own) => {
                own.try_reserve(words - own.len())?;
                own.resize(words, 0);
            }
            None => {
                let mut copy = filled(0, words)?;
                copy[..retired.len()].copy_from_slice(retired);
                *retired = Arc::new(copy);
            }
        }
        let retired = Arc::make_mut(retired);
        for slot in slots {
            let (word, bit) = (&mut retired[slot as usize / WORD], 1 << (slot as usize % WORD));
            self.active -= usize::from(*word & bit == 0);
            *word |= bit;
        }
        Ok(())
    }

    /// Makes a retired row active again. It must still have its slot.
    pub fn restore(&mut self, row: usize) {
        let slot = self.slots.of_row(row).filter(|&slot| !self.allows(slot));
        if let (Some(slot), Some(retired)) = (slot, &mut self.retired) {
            Arc::make_mut(retired)[slot / WORD] &= !(1 << (slot % WORD));
            self.active += 1;
        }
    }

    /// The same rows with slots for the active ones alone, if a third of the slots are retired.
    /// That share makes the cost amortised constant for each row retired.
    pub(crate) fn compacted(&self) -> Result<Option<Self>> {
        if self.slots.len - self.active < WORD.max(self.active / 2) {
            return Ok(None);
        }
        let mut kept = self.list_allowed()?;
        kept.iter_mut().for_each(|slot| *slot = self.slots.row(*slot));
        let dropped = self.rows() - self.active;
        let slots = Slots { len: self.active, kept: Some(Arc::new(kept)), dropped };
        Ok(Some(Self { slots, active: self.active, retired: None }))
    }

    /// The active rows among those given.
    #[inline]
    pub fn eligible(&self, among: Among) -> Result<Eligible> {
        ensure!(self.active > 0, "every arm is retired; add one before choosing");
        let eligible = match among {
            Among::All => return Ok(Eligible { set: self.clone(), list: List::None }),
            Among::Rows(rows) => self.listed(rows)?,
            Among::Mask(mask) => self.masked(mask)?,
        };
        ensure!(eligible.count() > 0, "every arm in among is retired");
        Ok(eligible)
    }

    /// The slots of those `rows` that are active.
    fn active_slots(&self, rows: &[i64], name: &str) -> Result<Vec<u32>> {
        let mut slots = self.checked_rows(rows, name)?;
        if self.active < self.rows() {
            slots.retain_mut(|place| {
                let slot = self.slots.of_row(*place as usize).filter(|&slot| self.allows(slot));
                slot.inspect(|&slot| *place = slot as u32).is_some()
            });
        }
        Ok(slots)
    }

    /// A copy of `rows`, all in range. Another thread may rewrite them, so the copy is checked.
    fn checked_rows(&self, rows: &[i64], name: &str) -> Result<Vec<u32>> {
        let (mut copy, len, mut all_fit) = (filled(0, rows.len())?, self.rows() as u64, true);
        dispatch!(|_simd| for (copy, &row) in copy.iter_mut().zip(rows) {
            (*copy, all_fit) = (row as u32, all_fit & ((row as u64) < len));
        });
        if !all_fit {
            for (position, (copy, &row)) in copy.iter_mut().zip(rows).enumerate() {
                *copy = self.index(row, name).map_err(|error| error.in_row(position))? as u32;
            }
        }
        Ok(copy)
    }

    fn listed(&self, rows: &[i64]) -> Result<Eligible> {
        ensure!(!rows.is_empty(), "among is empty; give at least one row, or None for all");
        let (mut slots, words) = (self.active_slots(rows, "among")?, self.slots.len.div_ceil(WORD));
        if words > 16 * slots.len() {
            slots.sort_unstable();
            slots.dedup();
            return Ok(Eligible { set: self.clone(), list: List::Instead(slots) });
        }
        // Unless the rows are very few, a mask is quicker than a sort at dropping repeats.
        let mut barred = filled(u64::MAX, words)?;
        let mut len = 0;
        for place in 0..slots.len() {
            let slot = slots[place];
            let (word, bit) = (&mut barred[slot as usize / WORD], 1 << (slot as usize % WORD));
            slots[len] = slot;
            len += usize::from(std::mem::replace(word, *word & !bit) & bit != 0);
        }
        slots.truncate(len);
        let set = self.with_only(slots.len(), barred);
        Ok(Eligible { list: if set.is_sparse() { List::Besides(slots) } else { List::None }, set })
    }

    fn masked(&self, mask: &[u8]) -> Result<Eligible> {
        let len = self.rows();
        ensure!(mask.len() == len, "among, as a mask, must have length {len}, not {}", mask.len());
        let (mut barred, mut count) = (filled(0, self.slots.len.div_ceil(WORD))?, 0);
        dispatch!(|simd| for (index, barred) in barred.iter_mut().enumerate() {
            let run = index * WORD..self.slots.len.min((index + 1) * WORD);
            let allowed = match self.slots.consecutive(&run) {
                Some(row) if run.len() == WORD => {
                    simd.nonzero_bytes(&mask[row as usize..].as_chunks().0[0])
                }
                _ => run.rev().fold(0, |bits, slot| {
                    bits << 1 | u64::from(mask[self.slots.row(slot as u32) as usize] != 0)
                }),
            };
            *barred = !allowed | self.retired_word(index);
            count += barred.count_zeros() as usize;
        });
        let set = self.with_only(count, barred);
        let has_any = count > 0 || mask.iter().any(|&byte| byte != 0);
        ensure!(has_any, "among is empty: the mask has no true entry");
        let list = if set.is_sparse() { List::Besides(set.list_allowed()?) } else { List::None };
        Ok(Eligible { set, list })
    }

    /// The same slots, of which the `active` ones are those that are not `barred`.
    fn with_only(&self, active: usize, barred: Vec<u64>) -> Self {
        Self { slots: self.slots.clone(), active, retired: Some(Arc::new(barred)) }
    }

    fn is_sparse(&self) -> bool {
        self.active <= self.slots.len / SPARSE
    }

    #[inline(always)]
    fn retired_word(&self, index: usize) -> u64 {
        self.retired.as_ref().and_then(|retired| retired.get(index)).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn allows(&self, slot: usize) -> bool {
        self.retired_word(slot / WORD) >> (slot % WORD) & 1 == 0
    }

    /// The slots that are not retired, in order.
    fn allowed(&self) -> impl Iterator<Item = u32> {
        let words = 0..self.slots.len.div_ceil(WORD);
        words.flat_map(|index| self.allowed_in(index)).take(self.active)
    }

    /// [`Self::allowed`] in a list.
    fn list_allowed(&self) -> Result<Vec<u32>> {
        let (mut slots, mut len) = (filled(0, self.active + WORD)?, 0);
        dispatch!(|_simd| for index in 0..self.slots.len.div_ceil(WORD) {
            let (mut bits, places) = (!self.retired_word(index), &mut slots[len..][..WORD]);
            let mut write = |place: usize, bits: &mut u64| {
                places[place % WORD] = (index * WORD) as u32 + bits.trailing_zeros();
                *bits &= bits.wrapping_sub(1);
            };
            len += bits.count_ones() as usize;
            // Two places are written whether or not they are needed, since a branch on each of a
            // sparse mask's bits would be mispredicted.
            write(0, &mut bits);
            write(1, &mut bits);
            let mut place = 2;
            while bits != 0 {
                write(place, &mut bits);
                place += 1;
            }
        });
        slots.truncate(self.active);
        Ok(slots)
    }

    /// Those of one word, and perhaps some past the last slot.
    fn allowed_in(&self, index: usize) -> impl Iterator<Item = u32> {
        let mut bits = !self.retired_word(index);
        std::iter::from_fn(move || {
            let slot = (bits != 0).then(|| (index * WORD) as u32 + bits.trailing_zeros());
            bits &= bits.wrapping_sub(1);
            slot
        })
    }
}
