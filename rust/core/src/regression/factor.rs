//! A least-squares problem in triangular form, updated by rotations without square roots
//! (Gentleman 1973). XᵀX is never formed, so rounding cannot make a variance negative or swallow
//! the ridge.

use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::linalg::Dense;
use crate::{Interrupt, Result, ensure};

/// Observations that [`Factor::add_all`] takes through U in one pass.
pub(super) const TOGETHER: usize = 4;

/// V = Uᵀ D U with U unit upper triangular, and the solution θ̂ of U θ̂ = `target`.
///
/// All is padded to whole [`Group`]s with the identity, and so are the vectors passed in, with zeros.
#[derive(Debug)]
pub(crate) struct Factor {
    dim: usize,
    upper: Dense,
    pub diagonal: Aligned,
    pub target: Aligned,
    /// True only if U = I, as it is until an observation has two features. It affects only speed.
    is_diagonal: bool,
}

/// What is left of an observation's reward and weight on its way down the rows of U.
#[derive(Clone, Copy, Default)]
struct Remainder {
    y: f64,
    weight: f64,
    /// Summing 1 / weight leaves no division between one row and the next (Gill, Golub, Murray and
    /// Saunders 1974).
    variance: f64,
}

impl Factor {
    /// V = `ridge` · I and θ̂ = `mean`.
    pub fn new(ridge: f64, mean: &[f64]) -> Result<Self> {
        let dim = mean.len();
        let upper = Dense::identity(dim.next_multiple_of(LANES))?;
        let (mut diagonal, mut target) = (Aligned::zeros(dim)?, Aligned::zeros(dim)?);
        diagonal.fill(1.0);
        diagonal[..dim].fill(ridge);
        target[..dim].copy_from_slice(mean);
        Ok(Self { dim, upper, diagonal, target, is_diagonal: true })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let copy = |values: &[f64]| Aligned::copy_of(values, values.len());
        let (upper, diagonal) = (self.upper.try_clone()?, copy(&self.diagonal)?);
        Ok(Self { upper, diagonal, target: copy(&self.target)?, ..*self })
    }

    pub fn copy_from(&mut self, other: &Self) {
        for i in 0..self.dim {
            let first = i - i % LANES;
            self.upper.row_mut(i)[first..].copy_from_slice(&other.upper.row(i)[first..]);
        }
        self.diagonal.copy_from_slice(&other.diagonal);
        self.target.copy_from_slice(&other.target);
        self.is_diagonal = other.is_diagonal;
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    #[inline(always)]
    pub fn upper(&self) -> &Dense {
        &self.upper
    }

    pub fn upper_mut(&mut self) -> &mut Dense {
        self.is_diagonal = false;
        &mut self.upper
    }

    #[inline(always)]
    pub fn is_diagonal(&self) -> bool {
        self.is_diagonal
    }

    /// Sets the entries of U above the diagonal, which come row by row.
    pub fn set_upper(&mut self, mut entries: &[f64]) {
        self.is_diagonal = entries.iter().all(|&entry| entry == 0.0);
        for i in 0..self.dim {
            let row;
            (row, entries) = entries.split_at(self.dim - i - 1);
            self.upper.row_mut(i)[i + 1..self.dim].copy_from_slice(row);
        }
    }

    pub fn check(&self) -> Result<()> {
        let finite = |values: &[f64]| values.iter().fold(true, |all, x| all & x.is_finite());
        ensure!(
            [self.upper.data(), &self.diagonal, &self.target].into_iter().all(finite)
                && self.diagonal.iter().all(|&pivot| pivot >= f64::MIN_POSITIVE),
            "the posterior's precision must be finite and positive definite"
        );
        Ok(())
    }

    /// D⁻¹.
    pub fn reciprocals(&self) -> Result<Aligned> {
        let mut reciprocals = Aligned::copy_of(&self.diagonal, self.diagonal.len())?;
        reciprocals.iter_mut().for_each(|pivot| *pivot = pivot.recip());
        Ok(reciprocals)
    }

    /// Multiplies the weight of everything added so far.
    pub fn scale(&mut self, by: f64) {
        self.diagonal[..self.dim].iter_mut().for_each(|pivot| *pivot *= by);
    }

    /// Adds the observation ⟨x, θ⟩ = y. This overwrites `x`.
    ///
    /// Returns the square of the error with which y was predicted, over its variance at unit noise.
    #[inline]
    pub fn add(&mut self, x: &mut [Group], y: f64, weight: f64) -> f64 {
        let mut left = [self.admit(x.as_flattened_mut(), y, weight)];
        dispatch!(|simd| self.rotate(simd, x, &mut left));
        left[0].squared_error()
    }

    /// As [`Self::add`] for each of `observations`, to the bit, but with fewer passes over U.
    /// `read` fills x and returns y and the weight. `buffer` has room for [`TOGETHER`] rows.
    pub fn add_all<T>(
        &mut self,
        mut observations: impl Iterator<Item = T>,
        mut read: impl FnMut(T, &mut [f64]) -> Result<(f64, f64)>,
        mut report: impl FnMut(f64),
        buffer: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let padded = self.target.len();
        loop {
            let (mut left, mut count) = ([Remainder::default(); TOGETHER], 0);
            for (x, seen) in
                buffer.chunks_exact_mut(padded).take(TOGETHER).zip(observations.by_ref())
            {
                let (y, weight) = read(seen, x)?;
                left[count] = self.admit(x, y, weight);
                count += 1;
            }
            if count == 0 {
                return Ok(());
            }
            self.rotate_several(&mut buffer[..count * padded], &mut left[..count]);
            left[..count].iter().for_each(|left| report(left.squared_error()));
            interrupt.spend(count * (padded + 16) * (padded + 16))?;
        }
    }

    #[inline(never)]
    fn rotate_several(&mut self, xs: &mut [f64], left: &mut [Remainder]) {
        dispatch!(|simd| self.rotate(simd, xs.as_chunks_mut().0, left));
    }

    #[inline]
    fn admit(&mut self, x: &mut [f64], y: f64, weight: f64) -> Remainder {
        // A smaller weight has no reciprocal, and could change nothing.
        if !weight.is_normal() {
            x.fill(0.0);
            return Remainder::default();
        }
        self.is_diagonal = self.is_diagonal && x.iter().filter(|&&x| x != 0.0).count() <= 1;
        Remainder { y, weight, variance: weight.recip() }
    }

    /// Takes one row of `xs` for each of `left` down the rows of U.
    #[inline(always)]
    fn rotate<S: Simd>(&mut self, simd: S, xs: &mut [Group], left: &mut [Remainder]) {
        let n = self.target.len() / LANES;
        let (upper, pivots) =
            (self.upper.data_mut().as_chunks_mut().0, &mut self.diagonal[..self.dim]);
        let targets = &mut self.target[..self.dim];
        for i in 0..pivots.len() {
            let group = i / LANES;
            for (k, left) in left.iter_mut().enumerate() {
                let (row, x) = (
                    &mut upper[i * n + group..][..n - group],
                    &mut xs[k * n + group..][..n - group],
                );
                left.rotate(simd, x, row, i % LANES, &mut pivots[i], &mut targets[i]);
            }
        }
    }
}

impl Remainder {
    fn squared_error(&self) -> f64 {
        self.weight * self.y * self.y
    }

    /// Moves what it can of x into one row of U. Both start at the group that holds the diagonal.
    #[inline(always)]
    fn rotate<S: Simd>(
        &mut self,
        simd: S,
        x: &mut [Group],
        row: &mut [Group],
        lane: usize,
        pivot: &mut f64,
        target: &mut f64,
    ) {
        let lead = x[0][lane];
        if lead == 0.0 {
            return;
        }
        let (gain, before) = (lead / *pivot, self.variance);
        *pivot += self.weight * lead * lead;
        self.variance += gain * lead;
        self.weight = self.variance.recip();
        let (keep, take) = (before * self.weight, gain * self.weight);
        let (by_lead, by_take) = (simd.splat(lead), simd.splat(take));
        // The two forms are equal. Adding a correction rounds less, which tells over millions of
        // updates, but it cancels when the new row outweighs the old.
        if keep > 0.5 {
            self.y -= lead * *target;
            *target += take * self.y;
            for j in 0..row.len() {
                let u = simd.load(&row[j]);
                let rest = simd.sub(simd.load(&x[j]), simd.mul(by_lead, u));
                x[j] = simd.array(rest);
                row[j] = simd.array(simd.add(u, simd.mul(by_take, rest)));
            }
            return;
        }
        (*target, self.y) = (keep * *target + take * self.y, self.y - lead * *target);
        for j in 0..row.len() {
            let (u, old_x) = (simd.load(&row[j]), simd.load(&x[j]));
            x[j] = simd.array(simd.sub(old_x, simd.mul(by_lead, u)));
            row[j] = simd.array(simd.add(simd.mul(simd.splat(keep), u), simd.mul(by_take, old_x)));
        }
        row[0][lane] = 1.0;
    }
}
