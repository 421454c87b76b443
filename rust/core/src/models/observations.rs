//! What a model learns from.

use std::ops::Range;

use crate::support::memory::TryCollect;
use crate::{Result, Rows};

/// Row `row` of some matrix paid `reward`.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub part: usize,
    pub row: usize,
    pub reward: f64,
    pub weight: f64,
}

/// The part that each observation of a batch is about.
#[derive(Debug, Clone, Copy)]
pub enum PartOf<'a> {
    All(usize),
    Each(&'a [u32]),
}

/// One observation for each reward. Every list is as long as `rewards`, and its indices in range.
#[derive(Debug, Clone, Copy)]
pub struct Observations<'a> {
    pub part: PartOf<'a>,
    pub rows: Rows<'a>,
    /// The row behind each reward; without it, the rows in order.
    pub picks: Option<&'a [u32]>,
    pub rewards: &'a [f64],
    /// Without them, 1.
    pub weights: Option<&'a [f64]>,
}

impl Observations<'_> {
    /// The observations in `range`.
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        let part = match self.part {
            PartOf::Each(parts) => PartOf::Each(&parts[range.clone()]),
            all => all,
        };
        let (rows, picks) = match self.picks {
            Some(picks) => (self.rows, Some(&picks[range.clone()])),
            None => (self.rows.slice(range.clone()), None),
        };
        let weights = self.weights.map(|weights| &weights[range.clone()]);
        Self { part, rows, picks, rewards: &self.rewards[range], weights }
    }

    /// Calls `take` with each part that occurs, and its own observations in their order.
    pub(super) fn for_each_part(
        &self,
        mut take: impl FnMut(usize, &Observations) -> Result<()>,
    ) -> Result<()> {
        let parts = match self.part {
            PartOf::All(part) => return take(part, self),
            PartOf::Each(parts) => parts,
        };
        let mut order = (0..parts.len()).try_collect_vec()?;
        order.sort_unstable_by_key(|&i| (parts[i], i));
        for share in order.chunk_by(|&i, &j| parts[i] == parts[j]) {
            let (part, own) = (parts[share[0]] as usize, share.iter().map(|&i| self.get(i)));
            let picks = own.clone().map(|seen| seen.row as u32).try_collect_vec()?;
            let rewards = own.clone().map(|seen| seen.reward).try_collect_vec()?;
            let weights = own.map(|seen| seen.weight).try_collect_vec()?;
            let (picks, weights) = (Some(&*picks), Some(&*weights));
            let own = Observations {
                part: PartOf::All(part),
                rows: self.rows,
                picks,
                rewards: &rewards,
                weights,
            };
            take(part, &own)?;
        }
        Ok(())
    }

    /// Each one's row, reward and weight.
    pub(super) fn triples(&self) -> impl ExactSizeIterator<Item = (usize, f64, f64)> + Clone {
        self.iter().map(|seen| (seen.row, seen.reward, seen.weight))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Observation> + Clone {
        (0..self.rewards.len()).map(|i| self.get(i))
    }

    #[inline]
    pub fn get(&self, i: usize) -> Observation {
        Observation {
            part: match self.part {
                PartOf::All(part) => part,
                PartOf::Each(parts) => parts[i] as usize,
            },
            row: self.picks.map_or(i, |picks| picks[i] as usize),
            reward: self.rewards[i],
            weight: self.weights.map_or(1.0, |weights| weights[i]),
        }
    }
}
