//! The affine map between a caller's units and those in which a regression runs.

use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, dispatch};

/// A scaled number is held within this, which keeps the regression's sums finite whatever comes.
/// Only a value some 10⁴⁰ ranges away from all before it is affected, until the next refit.
const LIMIT: f64 = 1e40;

/// A row x becomes z = [(x − `centres`) · `factors`, 1], and a reward (y − `level`) / `unit`.
#[derive(Debug, Clone, PartialEq)]
pub struct Scaling {
    pub centres: Vec<f64>,
    pub factors: Vec<f64>,
    pub level: f64,
    pub unit: f64,
}

impl Scaling {
    pub fn dim(&self) -> usize {
        self.centres.len()
    }

    /// Replaces x by z, for which there is room.
    #[inline]
    pub fn scale_row(&self, x: &mut [f64]) {
        dispatch!(|_simd| {
            for ((x, centre), factor) in x.iter_mut().zip(&self.centres).zip(&self.factors) {
                *x = limited((*x - centre) * factor);
            }
        });
        x[self.dim()] = 1.0;
    }

    /// [`Self::scale_row`] on a copy.
    #[inline(always)]
    pub(super) fn scale_row_into(&self, x: &[f64], z: &mut [f64]) {
        let scales = self.centres.iter().zip(&self.factors);
        for ((z, x), (centre, factor)) in z.iter_mut().zip(x).zip(scales) {
            *z = limited((x - centre) * factor);
        }
        z[self.dim()] = 1.0;
    }

    /// [`Self::scale_row`] for one row in each lane.
    pub(super) fn scale_columns(&self, columns: &mut [Group]) {
        dispatch!(|_simd| {
            for ((x, centre), factor) in columns.iter_mut().zip(&self.centres).zip(&self.factors) {
                x.iter_mut().for_each(|x| *x = limited((*x - centre) * factor));
            }
        });
        columns[self.dim()].fill(1.0);
    }

    pub fn scale_reward(&self, reward: f64) -> f64 {
        limited((reward - self.level) / self.unit)
    }

    /// Replaces the coefficients of z by the slopes in x, followed by 0.
    #[inline]
    pub(super) fn to_slopes(&self, beta: &mut [f64]) {
        beta.iter_mut().zip(&self.factors).for_each(|(beta, factor)| *beta *= factor * self.unit);
        beta[self.dim()] = 0.0;
    }

    /// [`Self::to_slopes`], cut to as many groups as x has.
    #[inline]
    pub(super) fn to_padded_slopes(&self, beta: &mut Aligned) {
        self.to_slopes(beta);
        beta.truncate(self.dim().next_multiple_of(LANES));
    }
}

#[inline(always)]
fn limited(value: f64) -> f64 {
    value.clamp(-LIMIT, LIMIT)
}
