//! The box that holds all the arms.

use crate::aligned::Aligned;
use crate::kernels::dispatch;
use crate::rows::with_values;
use crate::{Result, Rows};

/// The least and greatest value of each feature.
#[derive(Debug, Clone)]
pub(crate) struct Extent {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Extent {
    pub fn empty(dim: usize) -> Self {
        Self { low: vec![f64::INFINITY; dim], high: vec![f64::NEG_INFINITY; dim] }
    }

    /// Grows to hold `rows`, which must be finite. Errors call them `name` and count from `first`.
    pub fn include(&mut self, rows: Rows, name: &str, first: usize) -> Result<()> {
        rows.require_finite(name, first)?;
        with_values!(rows, |values| dispatch!(|_simd| self.stretch(values)));
        Ok(())
    }

    #[inline(always)]
    fn stretch<T: Copy + Into<f64>>(&mut self, values: &[T]) {
        let dim = self.low.len();
        for row in values.chunks_exact(dim) {
            for ((low, high), &x) in self.low.iter_mut().zip(&mut self.high).zip(row) {
                let x: f64 = x.into();
                *low = if x < *low { x } else { *low };
                *high = if x > *high { x } else { *high };
            }
        }
    }

    /// Whether all the arms are the same.
    pub fn is_point(&self) -> bool {
        self.low == self.high
    }

    /// Whether θ ignores every feature that varies, so that all scores are equal.
    #[inline]
    pub fn is_level(&self, theta: &[f64]) -> bool {
        self.low.iter().zip(&self.high).zip(theta).all(|((low, high), &t)| t == 0.0 || low == high)
    }

    /// A bound on Σ |xⱼ θⱼ| over the arms. It is NaN if θ holds one.
    #[inline]
    pub fn reach(&self, theta: &Aligned<f64>) -> f64 {
        let sizes = self.low.iter().zip(&self.high).map(
            |(&low, &high)| {
                if -low > high { -low } else { high }
            },
        );
        sizes.zip(theta.iter()).map(|(size, t)| size * t.abs()).sum()
    }
}

/// A bound, with room to spare, on the rounding error of two scores whose [`Extent::reach`] is this.
pub(crate) fn rounding(reach: f64, dim: usize) -> f64 {
    reach * (2 * dim + 32) as f64 * f64::EPSILON + 1e-290
}
