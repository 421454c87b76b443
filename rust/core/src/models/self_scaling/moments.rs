//! What a refit needs to know of the observations, in the caller's units.

use super::symmetric::Symmetric;
use crate::kernels::aligned::Aligned;
use crate::regression::MAX_VALUE;
use crate::support::memory::{TryCollect, filled};
use crate::{Result, ensure};

/// With forgetting, numbers that have faded to nothing are cleared this often, since arithmetic on
/// subnormal ones is very slow.
const CLEAR_EVERY: u64 = 256;

/// The weighted means and scatter of [x, y]. Summing about the running mean (Welford 1962) keeps
/// the accuracy of a column, such as a Unix time, that is far from 0 for its spread.
#[derive(Debug)]
pub(super) struct Moments {
    pub count: u64,
    /// The total faded weight.
    pub weight: f64,
    pub means: Vec<f64>,
    pub scatter: Symmetric,
    /// Each column's least and greatest value, which never fade. Before any, `low` is above `high`.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

/// [`Moments`] as plain numbers, less the count.
#[derive(Debug)]
pub struct SavedMoments {
    pub weight: f64,
    pub means: Vec<f64>,
    /// The upper triangle, row by row.
    pub scatter: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Moments {
    pub fn empty(dim: usize) -> Result<Self> {
        let all = |value| filled(value, dim + 1);
        let (means, scatter) = (all(0.0)?, Symmetric::zeros(dim + 1)?);
        Ok(Self {
            count: 0,
            weight: 0.0,
            means,
            scatter,
            low: all(f64::MAX)?,
            high: all(f64::MIN)?,
        })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let (means, low, high) = (self.means.clone(), self.low.clone(), self.high.clone());
        Ok(Self { means, scatter: self.scatter.try_clone()?, low, high, ..*self })
    }

    /// Multiplies the earlier weights by `fade`, and adds `row`, which is [x, y] and is overwritten.
    #[inline]
    pub fn add(&mut self, row: &mut Aligned, weight: f64, fade: f64) {
        self.count = self.count.saturating_add(1);
        if weight > 0.0 {
            self.widen(row, row);
        }
        self.join(row, weight, fade);
        if fade < 1.0 && self.count.is_multiple_of(CLEAR_EVERY) {
            let clear = |values: &mut [f64], least: f64| {
                values
                    .iter_mut()
                    .filter(|value| value.abs() < least)
                    .for_each(|value| *value = 0.0);
            };
            clear(&mut self.means, 1e-135);
            clear(self.scatter.values_mut(), 1e-280);
        }
    }

    /// Adds the observations behind `other` (Chan, Golub and LeVeque 1979).
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut centre = Aligned::zeros(self.means.len())?;
        centre[..self.means.len()].copy_from_slice(&other.means);
        self.count = self.count.saturating_add(other.count);
        self.widen(&other.low, &other.high);
        self.join(&mut centre, other.weight, 1.0);
        for i in 0..self.means.len() {
            let pairs = self.scatter.upper_mut(i).iter_mut().zip(other.scatter.upper(i));
            pairs.for_each(|(own, others)| *own += others);
        }
        Ok(())
    }

    /// Adds a mass at `point`, which is overwritten.
    #[inline]
    fn join(&mut self, point: &mut Aligned, weight: f64, fade: f64) {
        let earlier = fade * self.weight;
        self.weight = earlier + weight;
        let share = if weight > 0.0 { weight / self.weight } else { 0.0 };
        for (offset, mean) in point.iter_mut().zip(&mut self.means) {
            *offset -= *mean;
            *mean += share * *offset;
        }
        self.scatter.add_outer(fade, earlier * share, point.groups());
    }

    /// Extends the ranges of as many columns as are given.
    #[inline]
    pub fn widen(&mut self, low: &[f64], high: &[f64]) {
        self.low.iter_mut().zip(low).for_each(|(own, &x)| *own = if x < *own { x } else { *own });
        self.high.iter_mut().zip(high).for_each(|(own, &x)| *own = if x > *own { x } else { *own });
    }

    pub fn saved(&self) -> Result<SavedMoments> {
        let scatter =
            (0..self.means.len()).flat_map(|i| self.scatter.upper(i)).copied().try_collect_vec()?;
        let (means, low, high) = (self.means.clone(), self.low.clone(), self.high.clone());
        Ok(SavedMoments { weight: self.weight, means, scatter, low, high })
    }

    pub fn restored(saved: SavedMoments, dim: usize, count: u64) -> Result<Self> {
        let (SavedMoments { weight, means, scatter: upper, low, high }, n) = (saved, dim + 1);
        let lengths = [means.len(), low.len(), high.len(), upper.len()];
        ensure!(lengths == [n, n, n, n * (n + 1) / 2], "the moments' shapes disagree");
        let (mut scatter, mut upper) = (Symmetric::zeros(n)?, upper.iter());
        for i in 0..n {
            scatter.upper_mut(i).iter_mut().zip(&mut upper).for_each(|(to, from)| *to = *from);
        }
        let fits = |j: usize| scatter.upper(j)[0] >= 0.0 && means[j].abs() <= 2.0 * MAX_VALUE;
        ensure!(weight >= 0.0 && (0..n).all(fits), "weight, means or scatter is out of range");
        Ok(Self { count, weight, means, scatter, low, high })
    }
}
