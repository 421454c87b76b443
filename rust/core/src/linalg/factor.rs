//! Cholesky factors, and the change of coordinates that whitens a design.

use super::blocks::for_each_block;
use super::dense::Dense;
use super::product::{Part, Strided, add_product};
use super::vectors::{add_scaled, dot};
use crate::kernels::LANES;
use crate::support::memory::TryCollect;
use crate::{Interrupt, Result};

/// Rows that are eliminated together by one matrix product.
const PANEL: usize = LANES;
/// Panels are grouped into blocks of this many rows, which read the finished rows only once.
const BLOCK: usize = 6 * PANEL;

/// An upper triangular `U` with `UᵀU = A + D`, where the diagonal `D >= 0` is the shift asked
/// for plus whatever was needed to keep the pivots positive.
pub struct Cholesky {
    pub upper: Dense,
    /// The smallest share of a diagonal entry that was left as its pivot.
    smallest_pivot: f64,
}

impl Cholesky {
    /// Factors a symmetric matrix after adding `shift` times its own diagonal. What lies below the
    /// diagonal is ignored.
    pub fn new(mut matrix: Dense, shift: f64, interrupt: &mut Interrupt) -> Result<Self> {
        let (size, stride) = (matrix.rows(), matrix.stride());
        let diagonal = (0..size).map(|i| matrix.row(i)[i].abs()).try_collect_vec()?;
        let mut smallest_pivot = 1.0_f64;
        for first in (0..size).step_by(PANEL) {
            let end = size.min(first + PANEL);
            // A block's first panel brings all the block up to date; the others add what is new.
            let (from, to) = match first % BLOCK {
                0 => (0, size.min(first + BLOCK)),
                within => (first - within, end),
            };
            let rows = &mut matrix.data_mut()[from * stride..to * stride];
            let (done, panel) = rows.split_at_mut((first - from) * stride);
            if first > 0 {
                interrupt.spend(PANEL * size * size / 4)?;
                let left = Strided::columns(&done[first..], stride);
                add_product(panel, -1.0, left, done, stride, Part::upper_from(first));
            }
            let panel = &mut panel[..(end - first) * stride];
            for i in first..end {
                let (row, below) = panel[(i - first) * stride..].split_at_mut(stride);
                smallest_pivot = smallest_pivot.min(row[i] / diagonal[i].max(f64::MIN_POSITIVE));
                let pivot = row[i] + shift * diagonal[i];
                // A pivot lost to rounding would blow up its row; the diagonal entry cannot.
                let lost = pivot <= f64::EPSILON * diagonal[i];
                row[i] = if lost { diagonal[i].max(1e-200) } else { pivot };
                let scale = 1.0 / row[i].sqrt();
                row[..i].fill(0.0);
                row[i..].iter_mut().for_each(|entry| *entry *= scale);
                for (later, &factor) in below.chunks_exact_mut(stride).zip(&row[i + 1..]) {
                    add_scaled(&mut later[first..], -factor, &row[first..]);
                }
            }
        }
        Ok(Self { upper: matrix, smallest_pivot })
    }

    /// Replaces `b` by the solution of `UᵀU x = b`.
    pub fn solve(&self, b: &mut [f64]) {
        for i in 0..b.len() {
            let row = self.upper.row(i);
            b[i] /= row[i];
            let solved = b[i];
            add_scaled(&mut b[i + 1..], -solved, &row[i + 1..]);
        }
        for i in (0..b.len()).rev() {
            let row = self.upper.row(i);
            b[i] = (b[i] - dot(&row[i + 1..], &b[i + 1..])) / row[i];
        }
    }
}

impl Dense {
    /// The inverse of an upper triangular matrix, by back substitution on the identity.
    pub fn inverse_of_upper(&self, interrupt: &mut Interrupt) -> Result<Dense> {
        let (size, stride) = (self.rows(), self.stride());
        let mut inverse = Dense::identity(size)?;
        for first in (0..size).step_by(PANEL).rev() {
            let end = size.min(first + PANEL);
            let (from, to) = match end % BLOCK {
                0 => (end - BLOCK, size),
                within => (first, size.min(end - within + BLOCK)),
            };
            let rows = &mut inverse.data_mut()[from * stride..to * stride];
            let (panel, done) = rows.split_at_mut((end - from) * stride);
            if end < size {
                interrupt.spend(PANEL * size * size / 4)?;
                let left = Strided::rows(&self.data()[from * stride + end..], stride);
                add_product(panel, -1.0, left, done, stride, Part::columns_from(end));
            }
            let panel = &mut panel[(first - from) * stride..];
            for i in (first..end).rev() {
                let (row, below) = panel[(i - first) * stride..].split_at_mut(stride);
                let factors = &self.row(i)[i..];
                for (later, factor) in below.chunks_exact(stride).zip(&factors[1..]) {
                    add_scaled(&mut row[first..], -factor, &later[first..]);
                }
                let scale = 1.0 / factors[0];
                row[i..].iter_mut().for_each(|entry| *entry *= scale);
            }
        }
        Ok(inverse)
    }

    /// `self · right`, where both are upper triangular.
    pub fn multiply_upper(&self, right: &Self, interrupt: &mut Interrupt) -> Result<Self> {
        let (mut product, stride) = (Self::zeros(self.rows(), self.rows())?, self.stride());
        let work = BLOCK * stride * stride / 6;
        for_each_block(product.data_mut(), BLOCK * stride, work, interrupt, |block, out| {
            let first = block * BLOCK;
            let left = Strided::rows(&self.data()[first * stride + first..], stride);
            add_product(
                out,
                1.0,
                left,
                &right.data()[first * stride..],
                stride,
                Part::upper_from(first),
            );
            Ok(())
        })?;
        Ok(product)
    }
}

/// An upper triangular `W` with `W Wᵀ = A⁻¹`, where `A = Σ weight · x xᵀ` over the rows of
/// `points`. The variance of a direction `y` under that design is `‖y W‖²`.
///
/// Forming `A` squares the condition number. Where that would cost accuracy, the points are
/// whitened roughly by a shifted factor and `A` is formed again from the result.
pub fn whitener(points: &Dense, weights: &[f64], interrupt: &mut Interrupt) -> Result<Dense> {
    const RELIABLE_PIVOT: f64 = 1e-6;
    const SHIFT: f64 = 1e-10;
    const MAX_REPEATS: usize = 6;

    let mut rough: Option<Dense> = None;
    let mut repeats = 0;
    loop {
        let whitened = rough.as_ref().map(|w| points.times(w, interrupt)).transpose()?;
        let points = whitened.as_ref().unwrap_or(points);
        let mut factor = Cholesky::new(points.gram(weights, interrupt)?, 0.0, interrupt)?;
        let reliable = factor.smallest_pivot > RELIABLE_PIVOT;
        if !reliable {
            factor = Cholesky::new(points.gram(weights, interrupt)?, SHIFT, interrupt)?;
        }
        let step = factor.upper.inverse_of_upper(interrupt)?;
        let total = match &rough {
            Some(rough) => rough.times(&step, interrupt)?,
            None => step,
        };
        if reliable || repeats == MAX_REPEATS {
            return Ok(total);
        }
        (rough, repeats) = (Some(total), repeats + 1);
    }
}
