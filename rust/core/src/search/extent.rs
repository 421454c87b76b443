//! The box that holds all the arms.

use crate::kernels::aligned::Aligned;
use crate::kernels::{LANES, dispatch};
use crate::linalg::rows::with_values;
use crate::support::memory::filled;
use crate::{Result, Rows};

/// The least and greatest value of each feature.
#[derive(Debug)]
pub(crate) struct Extent {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// The larger of their sizes, padded to whole groups.
    sizes: Aligned,
}

impl Extent {
    pub fn empty(dim: usize) -> Result<Self> {
        let (low, high) = (filled(f64::INFINITY, dim)?, filled(f64::NEG_INFINITY, dim)?);
        Ok(Self { low, high, sizes: Aligned::zeros(dim)? })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::empty(self.low.len())?;
        copy.low.copy_from_slice(&self.low);
        copy.high.copy_from_slice(&self.high);
        copy.sizes.copy_from_slice(&self.sizes);
        Ok(copy)
    }

    /// Grows to hold `rows`, which must be finite. Errors call them `name` and count from `first`.
    pub fn include(&mut self, rows: Rows, name: &str, first: usize) -> Result<()> {
        if !with_values!(rows, |values| dispatch!(|_simd| self.stretch(values))) {
            rows.require_finite(name, first)?;
        }
        for (size, (low, high)) in self.sizes.iter_mut().zip(self.low.iter().zip(&self.high)) {
            *size = high.max(-low);
        }
        Ok(())
    }

    /// Returns false if a value may not be finite.
    #[inline(always)]
    fn stretch<T: Copy + Into<f64>>(&mut self, values: &[T]) -> bool {
        let (dim, mut is_finite) = (self.low.len(), true);
        let (low, high) = (&mut self.low[..dim], &mut self.high[..dim]);
        // Four rows at a time, since each store would hold up the next row's load.
        for rows in values.chunks(4 * dim) {
            let row = |i: usize| &rows[(i * dim).min(rows.len() - dim)..][..dim];
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            for j in 0..dim {
                let four: [f64; 4] = [a[j].into(), b[j].into(), c[j].into(), d[j].into()];
                low[j] = four.into_iter().fold(low[j], |low, x| if x < low { x } else { low });
                high[j] = four.into_iter().fold(high[j], |high, x| if x > high { x } else { high });
                is_finite &= ((four[0] + four[1]) + (four[2] + four[3])).is_finite();
            }
        }
        is_finite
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
    #[inline(always)]
    pub fn reach(&self, theta: &Aligned) -> f64 {
        let mut sums = [0.0; LANES];
        for (sizes, theta) in self.sizes.groups().iter().zip(theta.groups()) {
            for lane in 0..LANES {
                sums[lane] += sizes[lane] * theta[lane].abs();
            }
        }
        sums.iter().sum()
    }
}

/// A bound, with room to spare, on the rounding error of two scores whose [`Extent::reach`] is this.
pub(crate) fn rounding(reach: f64, dim: usize) -> f64 {
    reach * (2 * dim + 32) as f64 * f64::EPSILON + 1e-290
}
