//! A least-squares problem in triangular form, updated by rotations without square roots
//! (Gentleman 1973). Neither XᵀX nor an inverse is ever formed, so rounding cannot make a variance
//! negative or swallow the ridge.

use crate::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::{Result, ensure};

/// V = Uᵀ D U with U unit upper triangular, and the solution θ̂ of U θ̂ = `target`.
///
/// All is padded to whole [`Group`]s with the identity, and so are the vectors passed in, with zeros.
#[derive(Debug)]
pub(crate) struct Factor {
    dim: usize,
    upper: Aligned<f64>,
    pub diagonal: Aligned<f64>,
    pub target: Aligned<f64>,
}

impl Factor {
    /// V = `ridge` · I and θ̂ = `mean`.
    pub fn new(ridge: f64, mean: &[f64]) -> Result<Self> {
        let dim = mean.len();
        let padded = dim.next_multiple_of(LANES);
        let mut upper = Aligned::zeros(padded * padded)?;
        let (mut diagonal, mut target) = (Aligned::zeros(dim)?, Aligned::zeros(dim)?);
        upper.iter_mut().step_by(padded + 1).for_each(|one| *one = 1.0);
        diagonal.fill(1.0);
        diagonal[..dim].fill(ridge);
        target[..dim].copy_from_slice(mean);
        Ok(Self { dim, upper, diagonal, target })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let copy = |values: &[f64]| Aligned::copy_of(values, values.len());
        let (upper, diagonal) = (copy(&self.upper)?, copy(&self.diagonal)?);
        Ok(Self { dim: self.dim, upper, diagonal, target: copy(&self.target)? })
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.upper.copy_from_slice(&other.upper);
        self.diagonal.copy_from_slice(&other.diagonal);
        self.target.copy_from_slice(&other.target);
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Row `i` of U.
    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        let padded = self.target.len();
        &self.upper[i * padded..][..padded]
    }

    /// The part of row `i` of U that lies right of the diagonal.
    pub fn free_part(&mut self, i: usize) -> &mut [f64] {
        &mut self.upper[i * self.target.len()..][i + 1..self.dim]
    }

    pub fn check(&self) -> Result<()> {
        let finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        ensure!(
            [&self.upper, &self.diagonal, &self.target].iter().all(|values| finite(values))
                && self.diagonal.iter().all(|&pivot| pivot >= f64::MIN_POSITIVE),
            "the posterior's precision must be finite and positive definite"
        );
        Ok(())
    }

    /// Multiplies the weight of everything added so far.
    pub fn scale(&mut self, by: f64) {
        self.diagonal[..self.dim].iter_mut().for_each(|pivot| *pivot *= by);
    }

    /// Adds the observation ⟨x, θ⟩ = y. This overwrites `x`.
    ///
    /// Returns the square of the error with which y was predicted, over its variance at unit noise.
    pub fn add(&mut self, x: &mut [Group], y: f64, weight: f64) -> f64 {
        // A smaller weight has no reciprocal, and could change nothing.
        if weight.is_normal() { dispatch!(|simd| self.rotate(simd, x, y, weight)) } else { 0.0 }
    }

    #[inline(always)]
    fn rotate<S: Simd>(&mut self, simd: S, x: &mut [Group], mut y: f64, mut weight: f64) -> f64 {
        // Summing 1 / weight leaves no division between one row and the next (Gill, Golub, Murray
        // and Saunders 1974).
        let mut variance = weight.recip();
        let rows = self.upper.groups_mut().chunks_exact_mut(x.len());
        let pivots = self.diagonal[..self.dim].iter_mut().zip(self.target.iter_mut());
        for (i, (row, (pivot, target))) in rows.zip(pivots).enumerate() {
            let (group, lane) = (i / LANES, i % LANES);
            let lead = x[group][lane];
            if lead == 0.0 {
                continue;
            }
            let (gain, before) = (lead / *pivot, variance);
            *pivot += weight * lead * lead;
            variance += gain * lead;
            weight = variance.recip();
            let (keep, take) = (before * weight, gain * weight);
            let pairs = row[group..].iter_mut().zip(&mut x[group..]);
            let (by_lead, by_take) = (simd.splat(lead), simd.splat(take));
            // The two forms are equal. Adding a correction rounds less, which tells over millions of
            // updates, but it cancels when the new row outweighs the old.
            if keep > 0.5 {
                y -= lead * *target;
                *target += take * y;
                for (u, x) in pairs {
                    let rest = simd.sub(simd.load(x), simd.mul(by_lead, simd.load(u)));
                    *x = simd.array(rest);
                    *u = simd.array(simd.add(simd.load(u), simd.mul(by_take, rest)));
                }
                continue;
            }
            (*target, y) = (keep * *target + take * y, y - lead * *target);
            for (u, x) in pairs {
                let (old_u, old_x) = (simd.load(u), simd.load(x));
                *x = simd.array(simd.sub(old_x, simd.mul(by_lead, old_u)));
                *u = simd
                    .array(simd.add(simd.mul(simd.splat(keep), old_u), simd.mul(by_take, old_x)));
            }
            row[group][lane] = 1.0;
        }
        weight * y * y
    }

    /// Replaces v by U⁻¹ v.
    #[inline(always)]
    pub fn solve<S: Simd>(&self, simd: S, v: &mut [Group]) {
        let n = v.len();
        for group in (0..n).rev() {
            let rows = &self.upper.groups()[group * LANES * n..][..LANES * n];
            let mut dots = [simd.splat(0.0); LANES];
            for (later, solved) in v.iter().enumerate().skip(group + 1) {
                for (i, dot) in dots.iter_mut().enumerate() {
                    let product = simd.mul(simd.load(&rows[i * n + later]), simd.load(solved));
                    *dot = simd.add(*dot, product);
                }
            }
            let mut part = simd.array(simd.sub(simd.load(&v[group]), simd.sums(dots)));
            for i in (0..LANES).rev() {
                let row = &rows[i * n + group];
                for j in (i + 1..LANES).rev() {
                    part[i] -= row[j] * part[j];
                }
            }
            v[group] = part;
        }
    }

    /// Replaces x by U⁻ᵀ x, and returns xᵀ V⁻¹ x.
    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, x: &mut [Group]) -> f64 {
        let (n, mut total) = (x.len(), 0.0);
        for group in 0..n {
            let rows = &self.upper.groups()[group * LANES * n..][..LANES * n];
            let mut part = x[group];
            for (i, pivot) in self.diagonal.groups()[group].iter().enumerate() {
                let row = &rows[i * n + group];
                for j in i + 1..LANES {
                    part[j] -= part[i] * row[j];
                }
                total += part[i] * pivot.recip() * part[i];
            }
            x[group] = part;
            for (later, x) in x.iter_mut().enumerate().skip(group + 1) {
                let mut rest = simd.load(x);
                for (i, &lead) in part.iter().enumerate() {
                    let row = simd.load(&rows[i * n + later]);
                    rest = simd.sub(rest, simd.mul(simd.splat(lead), row));
                }
                *x = simd.array(rest);
            }
        }
        total
    }

    /// [`Self::whiten`], with the same rounding, for one vector in each lane. `columns[j]` holds
    /// their feature `j`.
    #[inline(always)]
    pub fn whiten_lanes<S: Simd>(&self, simd: S, columns: &mut [Group]) -> S::Vector {
        // Rows of U applied in one pass over the columns; more would not fit in AVX2's registers.
        const STEP: usize = 4;
        let mut total = simd.splat(0.0);
        for first in (0..self.dim).step_by(STEP) {
            let (head, tail) = columns[first..].split_at_mut(STEP);
            let mut leads = [simd.splat(0.0); STEP];
            let mut rows: [&[f64]; STEP] = [&[]; STEP];
            for i in 0..STEP {
                rows[i] = &self.row(first + i)[first..][..STEP + tail.len()];
                let mut lead = simd.load(&head[i]);
                for j in 0..i {
                    lead = simd.sub(lead, simd.mul(leads[j], simd.splat(rows[j][i])));
                }
                (leads[i], head[i]) = (lead, simd.array(lead));
                let scaled = simd.mul(lead, simd.splat(self.diagonal[first + i].recip()));
                total = simd.add(total, simd.mul(scaled, lead));
            }
            for (k, column) in tail.iter_mut().enumerate() {
                let mut rest = simd.load(column);
                for i in 0..STEP {
                    rest = simd.sub(rest, simd.mul(leads[i], simd.splat(rows[i][STEP + k])));
                }
                *column = simd.array(rest);
            }
        }
        total
    }
}
