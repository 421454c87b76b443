//! Weights on a few rows.

use crate::{Result, Rows, ensure};

/// A sparse vector of weights: `weights[i]` belongs to `rows[i]`.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Allocation {
    /// The positive ones among a weight for each of `arms`.
    pub(super) fn of_all(arms: Rows, weights: &[f64]) -> Result<Self> {
        ensure!(weights.len() == arms.len(), "weights must have one entry for each arm");
        let allocation = Self::positive(0..arms.len(), weights);
        ensure!(allocation.len() > 0, "weights must not all be zero");
        Ok(allocation)
    }

    /// The positive entries of `weights`, scaled to sum to one.
    pub(super) fn positive(rows: impl IntoIterator<Item = usize>, weights: &[f64]) -> Self {
        let entries = rows.into_iter().zip(weights.iter().copied());
        let (rows, mut weights): (_, Vec<_>) = entries.filter(|&(_, w)| w > 0.0).unzip();
        normalise(&mut weights);
        Self { rows, weights }
    }

    pub(super) fn uniform(rows: Vec<usize>) -> Self {
        let weights = vec![1.0 / rows.len() as f64; rows.len()];
        Self { rows, weights }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Adds those of `rows` that are absent, each with `weight`, and sorts the entries by row.
    pub(super) fn admit(&mut self, rows: impl IntoIterator<Item = usize>, weight: f64) {
        let present = self.rows.iter().copied().zip(self.weights.iter().copied());
        let mut entries: Vec<_> =
            present.chain(rows.into_iter().map(|row| (row, weight))).collect();
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        (self.rows, self.weights) = entries.into_iter().unzip();
    }

    /// Keeps the entries for which `keep(position, weight)` holds.
    pub(super) fn retain(&mut self, keep: impl Fn(usize, f64) -> bool) {
        (self.rows, self.weights) = (0..self.len())
            .filter(|&i| keep(i, self.weights[i]))
            .map(|i| (self.rows[i], self.weights[i]))
            .unzip();
    }
}

pub(super) fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}
