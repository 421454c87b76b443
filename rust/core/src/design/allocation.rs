//! Weights on a few rows.

use crate::Result;
use crate::support::memory::{TryCollect, copied, filled};

/// A sparse vector of weights: `weights[i]` belongs to `rows[i]`.
#[derive(Debug, Default)]
pub struct Allocation {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Allocation {
    /// The positive entries of `weights`, scaled to sum to one.
    pub(super) fn positive(rows: impl IntoIterator<Item = usize>, weights: &[f64]) -> Result<Self> {
        let entries = rows.into_iter().zip(weights.iter().copied());
        let mut positive = Self::of(&entries.filter(|&(_, w)| w > 0.0).try_collect_vec()?)?;
        normalise(&mut positive.weights);
        Ok(positive)
    }

    pub(super) fn uniform(rows: Vec<usize>) -> Result<Self> {
        Ok(Self { weights: filled(1.0 / rows.len() as f64, rows.len())?, rows })
    }

    fn of(entries: &[(usize, f64)]) -> Result<Self> {
        Ok(Self {
            rows: entries.iter().map(|entry| entry.0).try_collect_vec()?,
            weights: entries.iter().map(|entry| entry.1).try_collect_vec()?,
        })
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { rows: copied(&self.rows)?, weights: copied(&self.weights)? })
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Adds those of `rows` that are absent, each with `weight`, and sorts the entries by row.
    pub(super) fn admit(
        &mut self,
        rows: impl IntoIterator<Item = usize>,
        weight: f64,
    ) -> Result<()> {
        let all = self.rows.iter().copied().chain(rows);
        let mut places = all.enumerate().map(|(place, row)| (row, place)).try_collect_vec()?;
        places.sort_unstable();
        places.dedup_by_key(|entry| entry.0);
        let entry = |(row, place)| (row, self.weights.get(place).copied().unwrap_or(weight));
        *self = Self::of(&places.into_iter().map(entry).try_collect_vec()?)?;
        Ok(())
    }

    /// Keeps the entries for which `keep(position, row, weight)` holds.
    pub(super) fn retain(&mut self, keep: impl Fn(usize, usize, f64) -> bool) -> Result<()> {
        let kept = (0..self.len()).filter(|&i| keep(i, self.rows[i], self.weights[i]));
        *self = Self::of(&kept.map(|i| (self.rows[i], self.weights[i])).try_collect_vec()?)?;
        Ok(())
    }
}

pub(super) fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}
