//! A finite stand-in for a policy's randomness, whose probabilities are known exactly.

use crate::search::ranking::Entry;
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Random, Result};

/// Arms that are owed a share of the choices, whatever their scores.
#[derive(Debug)]
pub struct Starved {
    rows: Vec<u32>,
    share: f64,
}

impl Starved {
    /// With probability `share`, one of `rows` at random leads a choice. They are in order.
    pub fn new(rows: Vec<u32>, share: f64) -> Option<Self> {
        (!rows.is_empty()).then_some(Self { rows, share })
    }

    /// One of the arms, if this choice goes to them.
    pub(super) fn turn(&self, random: &mut Random) -> Option<u32> {
        (random.uniform() < self.share).then(|| self.rows[random.below(self.rows.len())])
    }
}

/// `rows`, with `first` moved or added to the front.
pub(super) fn led_by(
    first: Option<u32>,
    rows: impl Iterator<Item = u32>,
) -> impl Iterator<Item = u32> {
    first.into_iter().chain(rows.filter(move |&row| Some(row) != first))
}

/// Equally likely slates of `k` arms, end to end. A starved arm may then take the first slot.
pub(super) struct Lottery {
    pub k: usize,
    pub slates: Vec<u32>,
    pub starved: Option<Starved>,
}

impl Lottery {
    pub fn sample(&self, random: &mut Random) -> Result<Vec<u32>> {
        let first = self.starved.as_ref().and_then(|starved| starved.turn(random));
        let slate = &self.slates[self.k * random.below(self.slates.len() / self.k)..][..self.k];
        led_by(first, slate.iter().copied()).take(self.k).try_collect_vec()
    }

    /// The chance that each of `arms` stands in its slot.
    pub fn chances(&self, arms: &[u32]) -> Result<Vec<f64>> {
        let mut chances = filled(0.0, self.k)?;
        if let (&[arm], None) = (arms, &self.starved) {
            // The usual decision, for which a plain count is many times quicker.
            let tickets = self.slates.iter().filter(|&&row| row == arm).count();
            chances[0] = tickets as f64 / self.slates.len() as f64;
        } else {
            self.add_up(&mut chances, |slot, arm| (arms[slot] == arm).then_some(slot));
        }
        Ok(chances)
    }

    /// Writes the chance that an arm stands in a slot at `place(slot, arm)` of the zeros in `out`.
    pub fn add_up(&self, out: &mut [f64], place: impl Fn(usize, u32) -> Option<usize>) {
        // Whole tickets are counted and divided once, so that a certain arm gets exactly 1.
        let mut add = |slot, arm, tickets| place(slot, arm).map(|place| out[place] += tickets);
        let slates = (self.slates.len() / self.k) as f64;
        let (starved, share) = self.starved.as_ref().map_or((&[][..], 0.0), |s| (&s.rows, s.share));
        let each = share / starved.len().max(1) as f64;
        for slate in self.slates.chunks_exact(self.k) {
            // The chance that the lead goes to a starved arm from this slot on, or from outside,
            // which moves the arm before this slot into it.
            let (mut moved, mut later) = (share, starved.len());
            for (slot, &arm) in slate.iter().enumerate() {
                add(slot, arm, 1.0 - moved);
                if later > 0 {
                    later -= usize::from(starved.binary_search(&arm).is_ok());
                    moved = each * later as f64;
                    (slot + 1 < self.k).then(|| add(slot + 1, arm, moved));
                }
            }
        }
        starved.iter().for_each(|&arm| _ = add(0, arm, each * slates));
        out.iter_mut().for_each(|tickets| *tickets /= slates);
    }
}

/// Slates of `k` in which each run of equal scores is in random order. `contenders` are best first.
/// There are `draws` of them, unless a few can stand for every order.
pub(super) fn break_ties(
    mut contenders: Vec<Entry>,
    k: usize,
    draws: usize,
    random: &mut Random,
    interrupt: &mut Interrupt,
) -> Result<Vec<u32>> {
    if k == 1 || contenders.is_sorted_by(|a, b| a.score > b.score) {
        return contenders.iter().map(|entry| entry.row).try_collect_vec();
    }
    let end_of_run = |own: &Entry| contenders.partition_point(|entry| entry.score >= own.score);
    let ends = contenders[..k].iter().map(end_of_run).try_collect_vec()?;
    let mut slates = filled(0, draws.saturating_mul(k))?;
    for slate in slates.chunks_exact_mut(k) {
        for (slot, (row, end)) in slate.iter_mut().zip(&ends).enumerate() {
            contenders.swap(slot, slot + random.below(end - slot));
            *row = contenders[slot].row;
        }
        interrupt.spend(16 * k)?;
    }
    Ok(slates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chances_are_those_of_every_outcome_listed() {
        let (slates, rows, share) = (vec![0, 1, 2, 3, 1, 0, 4, 2, 1, 1, 4, 3], vec![1, 4, 5], 0.3);
        let mut expected = [0.0; 18];
        for slate in slates.chunks(3) {
            let turns = rows.iter().map(|&arm| (Some(arm), share / 3.0));
            for (first, chance) in turns.chain([(None, 1.0 - share)]) {
                let mut arms = slate.to_vec();
                arms.retain(|&arm| Some(arm) != first);
                arms.splice(..0, first);
                (0..3).for_each(|slot| expected[6 * slot + arms[slot] as usize] += chance / 4.0);
            }
        }
        let (lottery, mut found) =
            (Lottery { k: 3, slates, starved: Starved::new(rows, share) }, [0.0; 18]);
        lottery.add_up(&mut found, |slot, arm| Some(6 * slot + arm as usize));
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-15), "{found:?}");
    }
}
