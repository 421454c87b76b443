//! Which rows may be chosen.
//!
//! Rows are never renumbered, so a catalogue that turns over is soon mostly retired. Searches
//! therefore go by [`Slots`], which retired rows give up once there are enough of them.

use std::ops::Range;
use std::sync::Arc;

use crate::error::filled;
use crate::kernels::BLOCK;
use crate::ranking::{Ranking, Ties};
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
    #[inline]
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

    /// The same rows with slots for the active ones alone, if a third of the slots are retired.
    /// That share makes the cost amortised constant for each row retired.
    pub(crate) fn compacted(&self) -> Result<Option<Self>> {
        if self.slots.len - self.active < WORD.max(self.active / 2) {
            return Ok(None);
        }
        let kept = collect(self.allowed().map(|slot| self.slots.row(slot)), self.active)?;
        let dropped = self.rows() - self.active;
        let slots = Slots { len: self.active, kept: Some(Arc::new(kept)), dropped };
        Ok(Some(Self { slots, active: self.active, retired: None }))
    }

    /// The active rows among those given.
    #[inline]
    pub fn eligible(&self, among: Among) -> Result<Eligible> {
        ensure!(self.active > 0, "every arm is retired; add one before choosing");
        let eligible = match among {
            Among::All => return Ok(Eligible { set: self.clone(), few: None }),
            Among::Rows(rows) => self.listed(rows)?,
            Among::Mask(mask) => self.masked(mask)?,
        };
        ensure!(eligible.count() > 0, "every arm in among is retired");
        Ok(eligible)
    }

    /// The slots of those `rows` that are active. Each row is read once, since another thread may
    /// be writing to them.
    fn active_slots(&self, rows: &[i64], name: &str) -> Result<Vec<u32>> {
        let mut slots = Vec::new();
        slots.try_reserve_exact(rows.len())?;
        for (position, &row) in rows.iter().enumerate() {
            let row = self.index(row, name).map_err(|error| error.in_row(position))?;
            slots
                .extend(self.slots.of_row(row).filter(|&slot| self.allows(slot)).map(|s| s as u32));
        }
        Ok(slots)
    }

    fn listed(&self, rows: &[i64]) -> Result<Eligible> {
        ensure!(!rows.is_empty(), "among is empty; give at least one row, or None for all");
        let (mut slots, words) = (self.active_slots(rows, "among")?, self.slots.len.div_ceil(WORD));
        // Unless the rows are very few, marking them in a mask is the quicker way to sort them.
        if words > 4 * slots.len() {
            slots.sort_unstable();
            slots.dedup();
            return Ok(Eligible { set: self.clone(), few: Some(slots) });
        }
        let mut allowed = filled(0, words)?;
        for slot in slots {
            allowed[slot as usize / WORD] |= 1 << (slot as usize % WORD);
        }
        self.restricted(allowed)
    }

    fn masked(&self, mask: &[u8]) -> Result<Eligible> {
        let len = self.rows();
        ensure!(mask.len() == len, "among, as a mask, must have length {len}, not {}", mask.len());
        let mut allowed = filled(0, self.slots.len.div_ceil(WORD))?;
        for (first, allowed) in (0..).step_by(WORD).zip(&mut allowed) {
            let run = first..self.slots.len.min(first + WORD);
            *allowed = match self.slots.consecutive(&run) {
                Some(row) if run.len() == WORD => nonzero_bytes(&mask[row as usize..][..WORD]),
                _ => run.rev().fold(0, |bits, slot| {
                    bits << 1 | u64::from(mask[self.slots.row(slot as u32) as usize] != 0)
                }),
            };
        }
        let eligible = self.restricted(allowed)?;
        let has_any = eligible.count() > 0 || mask.iter().any(|&byte| byte != 0);
        ensure!(has_any, "among is empty: the mask has no true entry");
        Ok(eligible)
    }

    /// The active slots among those whose bit is set in `words`.
    fn restricted(&self, mut words: Vec<u64>) -> Result<Eligible> {
        let mut active = 0;
        for (index, word) in words.iter_mut().enumerate() {
            *word = !*word | self.retired_word(index);
            active += word.count_zeros() as usize;
        }
        let set = Self { slots: self.slots.clone(), active, retired: Some(Arc::new(words)) };
        let few = (active <= self.slots.len / SPARSE).then(|| collect(set.allowed(), active));
        Ok(Eligible { few: few.transpose()?, set })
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

/// `values`, of which there are `len`.
fn collect(values: impl Iterator<Item = u32>, len: usize) -> Result<Vec<u32>> {
    let mut collected = Vec::new();
    collected.try_reserve_exact(len)?;
    values.for_each(|value| collected.push(value));
    Ok(collected)
}

/// Bit `i` is set unless byte `i` is 0.
#[inline]
fn nonzero_bytes(bytes: &[u8]) -> u64 {
    const LOW: u64 = u64::from_ne_bytes([0x7F; 8]);
    bytes.as_chunks().0.iter().rev().fold(0, |bits, &eight| {
        // The sum carries into the top bit of a byte that has any other bit set, and the product
        // moves the eight top bits side by side.
        let eight = u64::from_le_bytes(eight);
        let tops = (((eight & LOW) + LOW) | eight) & !LOW;
        bits << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
    })
}

/// The rows that one choice may return. There is at least one.
#[derive(Debug)]
pub struct Eligible {
    /// Its active rows are the eligible ones, unless those are listed.
    set: ActiveRows,
    /// Their slots in increasing order, if they are few.
    few: Option<Vec<u32>>,
}

impl Eligible {
    #[inline]
    pub fn count(&self) -> usize {
        self.few.as_ref().map_or(self.set.active, Vec::len)
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.set.slots.of_row(row as usize).is_some_and(|slot| self.has_slot(slot as u32))
    }

    /// In increasing order.
    pub fn rows(&self) -> impl Iterator<Item = u32> {
        let many = self.set.allowed().take(if self.few.is_some() { 0 } else { usize::MAX });
        self.few.iter().flatten().copied().chain(many).map(|slot| self.set.slots.row(slot))
    }

    #[inline]
    pub(crate) fn slots(&self) -> &Slots {
        &self.set.slots
    }

    /// Their slots, if they are few enough to be visited one by one.
    #[inline]
    pub(crate) fn few(&self) -> Option<&[u32]> {
        self.few.as_deref()
    }

    #[inline]
    pub(crate) fn has_slot(&self, slot: u32) -> bool {
        match &self.few {
            Some(slots) => slots.binary_search(&slot).is_ok(),
            None => self.set.allows(slot as usize),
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

    fn nth_slot(&self, mut n: usize) -> u32 {
        if let Some(slots) = &self.few {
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
