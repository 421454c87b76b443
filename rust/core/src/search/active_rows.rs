//! Which rows may be chosen.
//!
//! Rows are never renumbered, so a catalogue that turns over is soon mostly retired. Searches
//! therefore go by [`Slots`], which retired rows give up once there are enough of them.

use std::ops::Range;
use std::sync::Arc;

use crate::kernels::{BLOCK, Simd, dispatch};
use crate::search::ranking::{Ranking, Ties};
use crate::support::memory::{TryCollect, filled};
use crate::{Error, Interrupt, Random, Result, ensure};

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

/// Numbers some of the rows from 0, in order. Every active row has a slot.
#[derive(Debug, Clone)]
pub(crate) struct Slots {
    len: usize,
    /// The rows in the first slots. Every row that was added since follows them.
    kept: Option<Arc<Vec<u32>>>,
    /// How many rows have no slot.
    dropped: usize,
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

/// The rows that one choice may return. There is at least one.
#[derive(Debug)]
pub struct Eligible {
    set: ActiveRows,
    list: List,
}

/// The eligible slots, if they are few enough to be visited one by one.
#[derive(Debug)]
enum List {
    /// They are many, and are the active ones of the set.
    None,
    /// They are the active ones of the set, and here they are again in any order.
    Besides(Vec<u32>),
    /// They are only listed, in increasing order.
    Instead(Vec<u32>),
}

impl Eligible {
    #[inline]
    pub fn count(&self) -> usize {
        if let List::Instead(slots) = &self.list { slots.len() } else { self.set.active }
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.set.slots.of_row(row as usize).is_some_and(|slot| self.has_slot(slot as u32))
    }

    /// In increasing order.
    pub fn rows(&self) -> impl Iterator<Item = u32> {
        let (listed, marked) = match &self.list {
            List::Instead(slots) => (&slots[..], 0),
            _ => (&[][..], self.set.active),
        };
        let slots = listed.iter().copied().chain(self.set.allowed().take(marked));
        slots.map(|slot| self.set.slots.row(slot))
    }

    #[inline]
    pub(crate) fn slots(&self) -> &Slots {
        &self.set.slots
    }

    /// Their slots, if they are few enough to be visited one by one.
    #[inline]
    pub(crate) fn few(&self) -> Option<&[u32]> {
        match &self.list {
            List::None => None,
            List::Besides(slots) | List::Instead(slots) => Some(slots),
        }
    }

    #[inline]
    pub(crate) fn has_slot(&self, slot: u32) -> bool {
        match &self.list {
            List::Instead(slots) => slots.binary_search(&slot).is_ok(),
            _ => self.set.allows(slot as usize),
        }
    }

    /// A bit for each slot of a block that is not eligible. It holds unless the rows are few.
    #[inline(always)]
    pub(crate) fn barred(&self, block: usize) -> u16 {
        (self.set.retired_word(block * BLOCK / WORD) >> (block * BLOCK % WORD)) as u16
    }

    /// Whether no slot is left out.
    #[inline]
    pub(crate) fn is_everything(&self) -> bool {
        self.count() == self.set.slots.len
    }

    /// Refuses to rank more rows than there are.
    pub(crate) fn check_k(&self, k: usize) -> Result<()> {
        let count = self.count();
        ensure!(
            (1..=count).contains(&k),
            "k must be from 1 to {count}, the number of arms available, not {k}"
        );
        Ok(())
    }

    /// One row, uniformly. It does not depend on the slots, which saving does not keep.
    pub(crate) fn pick(&self, random: &mut Random) -> u32 {
        if self.count() <= self.set.rows() / SPARSE {
            return self.set.slots.row(self.nth_slot(random.below(self.count())));
        }
        loop {
            let row = random.below(self.set.rows()) as u32;
            if self.contains(row) {
                return row;
            }
        }
    }

    /// `k` different rows in random order, uniformly. There are at least `k`.
    pub(crate) fn pick_many(&self, k: usize, random: &mut Random) -> Result<Vec<u32>> {
        if k.saturating_mul(k) <= self.count() {
            // Repeats are rare, and looking for them costs less than listing every row.
            let mut rows = filled(0, k)?;
            for slot in 0..k {
                let mut picks = std::iter::repeat_with(|| self.pick(random));
                rows[slot] = picks.find(|row| !rows[..slot].contains(row)).expect("it is endless");
            }
            return Ok(rows);
        }
        let mut rows = self.rows().try_collect_vec()?;
        (0..k).for_each(|slot| rows.swap(slot, slot + random.below(self.count() - slot)));
        rows.truncate(k);
        Ok(rows)
    }

    fn nth_slot(&self, mut n: usize) -> u32 {
        if let List::Instead(slots) = &self.list {
            return slots[n];
        }
        let mut index = 0;
        while let Some(rest) = n.checked_sub(self.set.retired_word(index).count_zeros() as usize) {
            (n, index) = (rest, index + 1);
        }
        self.set.allowed_in(index).nth(n).expect("this word has more than n slots")
    }

    /// Ranks the rows when all have the same score, without visiting them if it can.
    pub(crate) fn rank_as_equals(
        &self,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        match (ranking.ties(), ranking.k()) {
            (Ties::Lowest, k) => self.rows().take(k).for_each(|row| ranking.offer(row, 0.0)),
            (Ties::Shuffled(key), 1) => {
                ranking.offer(self.pick(&mut Random::from_number(key)), 0.0)
            }
            (Ties::Shuffled(_), _) => {
                for row in self.rows() {
                    interrupt.spend(8)?;
                    ranking.offer(row, 0.0);
                }
            }
        }
        Ok(())
    }
}
