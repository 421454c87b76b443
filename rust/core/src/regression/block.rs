//! Adding many observations at the speed of a matrix product, with the accuracy of rotations.
//!
//! Summing x xᵀ would square the condition number of the features. So each row is first whitened
//! by the factor so far, z = U⁻ᵀ x, and then V + Σ x xᵀ = Uᵀ (D + Σ z zᵀ) U. The middle matrix is at
//! least D, and its diagonal is held within a small multiple of D, so it loses nothing to rounding.

use super::factor::Factor;
use crate::kernels::aligned::Aligned;
use crate::kernels::{LANES, Simd, dispatch};
use crate::linalg::{Cholesky, Dense, add_scaled, divide_rows, dot};
use crate::{Interrupt, Result};

/// How many times its own size a block may add to a pivot.
const MAX_GROWTH: f64 = 16.0;

/// Observations that are whitened and summed, but not yet part of the factor.
pub(super) struct Block {
    /// Σ z zᵀ, on and above the diagonal.
    squares: Dense,
    /// Σ z · (the error with which the factor predicts y).
    pull: Aligned,
    /// What may still be added to each diagonal entry.
    room: Aligned,
    is_empty: bool,
}

impl Block {
    pub fn new(factor: &Factor) -> Result<Self> {
        let padded = factor.target.len();
        let (squares, pull) = (Dense::zeros(padded, padded)?, Aligned::zeros(padded)?);
        let mut room = Aligned::zeros(padded)?;
        add_scaled(&mut room, MAX_GROWTH, &factor.diagonal);
        Ok(Self { squares, pull, room, is_empty: true })
    }

    /// Takes a padded row of `rows` for each of `ys`, all of weight one, and overwrites them.
    /// Calls `refuse` with the position of each for which there is no room.
    pub fn offer(
        &mut self,
        factor: &Factor,
        rows: &mut [f64],
        ys: &[f64],
        mut refuse: impl FnMut(usize),
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        divide_rows(rows, factor.upper(), interrupt)?;
        let (padded, mut taken) = (self.pull.len(), 0);
        for (position, &y) in ys.iter().enumerate() {
            let z = position * padded..(position + 1) * padded;
            if !self.take(&rows[z.clone()], y, &factor.target) {
                refuse(position);
                continue;
            }
            if taken < position {
                rows.copy_within(z, taken * padded);
            }
            taken += 1;
        }
        self.is_empty &= taken == 0;
        let rows = &rows[..taken * padded];
        self.squares.add_upper_products(rows, rows, interrupt)
    }

    /// Counts a whitened row in all but `squares`, if there is room for it.
    fn take(&mut self, z: &[f64], y: f64, target: &[f64]) -> bool {
        let z = z.as_chunks::<LANES>().0;
        let (room, pull) =
            (&mut self.room.groups_mut()[..z.len()], &mut self.pull.groups_mut()[..z.len()]);
        let target = &target.as_chunks().0[..z.len()];
        dispatch!(|simd| {
            let (mut excess, mut predicted) = (simd.splat(0.0), simd.splat(0.0));
            for j in 0..z.len() {
                let z = simd.load(&z[j]);
                excess = simd.max(excess, simd.sub(simd.mul(z, z), simd.load(&room[j])));
                predicted = simd.mul_add(z, simd.load(&target[j]), predicted);
            }
            let error = y - simd.sum(predicted);
            if !error.is_finite() || simd.largest(excess) > 0.0 {
                return false;
            }
            for j in 0..z.len() {
                let z = simd.load(&z[j]);
                room[j] = simd.array(simd.sub(simd.load(&room[j]), simd.mul(z, z)));
                pull[j] = simd.array(simd.mul_add(simd.splat(error), z, simd.load(&pull[j])));
            }
            true
        })
    }

    /// With D + Σ z zᵀ = Cᵀ D′ C for a unit triangular C, the new factor is C U and D′.
    pub fn merge_into(mut self, factor: &mut Factor, interrupt: &mut Interrupt) -> Result<()> {
        if self.is_empty {
            return Ok(());
        }
        for (i, pivot) in factor.diagonal.iter().enumerate() {
            self.squares.row_mut(i)[i] += pivot;
        }
        let cholesky = Cholesky::new(self.squares, 0.0, interrupt)?;
        cholesky.solve(&mut self.pull);
        add_scaled(&mut factor.target, 1.0, &self.pull);
        // C − I. Adding a correction rounds less than multiplying by C would.
        let mut correction = cholesky.upper;
        for i in 0..factor.dim() {
            let (root, right) = correction.row_mut(i)[i..].split_at_mut(1);
            right.iter_mut().for_each(|entry| *entry /= root[0]);
            (factor.diagonal[i], root[0]) = (root[0] * root[0], 0.0);
            factor.target[i] += dot(right, &factor.target[i + 1..]);
        }
        (factor.dim()..correction.rows()).for_each(|i| correction.row_mut(i)[i] = 0.0);
        let change = correction.multiply_upper(factor.upper(), interrupt)?;
        add_scaled(factor.upper_mut().data_mut(), 1.0, change.data());
        Ok(())
    }
}
