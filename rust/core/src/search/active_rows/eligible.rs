//! The rows that one choice is among.

use super::{ActiveRows, SPARSE, Slots, WORD};
use crate::kernels::BLOCK;
use crate::search::ranking::{Ranking, Ties};
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Random, Result, ensure};

/// The rows that one choice may return. There is at least one.
#[derive(Debug)]
pub struct Eligible {
    pub(super) set: ActiveRows,
    pub(super) list: List,
}

/// The eligible slots, if they are few enough to be visited one by one.
#[derive(Debug)]
pub(super) enum List {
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
