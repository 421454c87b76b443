//! Lowers an old bound on a width in O(d) for each round since, where a fresh width takes O(d²).
//!
//! Between two searches the covariance falls by some D ⪰ 0. For any probe v, the vector
//! g = D v / √(vᵀ D v) has D ⪰ g gᵀ by Cauchy–Schwarz, so every variance falls by at least ⟨x, g⟩².
//! After one observation D has rank one, and that is the whole fall. D v is the difference of two
//! products with the covariance, so nothing needs to know what was observed, or with what noise.
//!
//! An arm pays for the vectors only when its old bound fails to rule it out.

use super::Widths;
use super::screen::MARGIN;
use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{Simd, dispatch};
use crate::{Result, Rows};

/// D v is a difference, and its rounding grows with the root of V's condition number. It is trusted
/// up to this ratio of V's pivots, and only if the probe's variance fell by this share.
const MAX_CONDITION: f64 = 1e8;
const LEAST_FALL: f64 = 1e-6;

/// The latest vectors g, in the coordinates of scaled rows.
#[derive(Debug, Default)]
pub(super) struct Downdates {
    /// A ring of `capacity` vectors.
    vectors: Aligned,
    capacity: usize,
    /// How many vectors there have been, and for each slot how many its bound allows for.
    count: u32,
    applied: Vec<u32>,
    /// v, and the covariance times v at the last search; or nothing.
    probe: Aligned,
    before: Aligned,
    after: Aligned,
}

impl Downdates {
    /// Sets the probe. An arm that is about to be pulled makes the best one.
    pub fn set_probe(&mut self, widths: &dyn Widths, rows: Rows, row: usize) -> Result<()> {
        self.before.truncate(0);
        if widths.condition() <= MAX_CONDITION {
            widths.read_scaled(rows, row, &mut self.probe)?;
            widths.covariance_times(&self.probe, &mut self.before)?;
        }
        Ok(())
    }

    /// Allows for widths that have grown by up to this factor.
    pub fn widen(&mut self, growth: f64) {
        self.vectors.iter_mut().for_each(|g| *g *= growth);
        self.before.iter_mut().for_each(|product| *product *= growth * growth);
    }

    /// Records the fall since the probe was set, for a set of `slots`.
    pub fn record(&mut self, widths: &dyn Widths, slots: usize) -> Result<()> {
        let len = self.before.len();
        let recorded = if len > 0 { self.push(widths, slots, len) } else { Ok(()) };
        self.before.truncate(0);
        recorded
    }

    fn push(&mut self, widths: &dyn Widths, slots: usize, len: usize) -> Result<()> {
        if widths.condition() > MAX_CONDITION || self.count == u32::MAX {
            return Ok(());
        }
        widths.covariance_times(&self.probe, &mut self.after)?;
        let variance = self.along_probe();
        self.before.iter_mut().zip(self.after.iter()).for_each(|(before, after)| *before -= after);
        let fall = self.along_probe();
        if !(fall.is_normal() && fall >= LEAST_FALL * variance.abs()) {
            return Ok(());
        }
        if self.capacity == 0 {
            // With more vectors than this to go through, a fresh width is as quick.
            (self.vectors, self.capacity) = (Aligned::zeros(len / 4 * len)?, len / 4);
        }
        self.applied.try_reserve(slots - self.applied.len())?;
        self.applied.resize(slots, self.count);
        let (place, root) = (self.count as usize % self.capacity * len, fall.sqrt());
        let vector = self.vectors[place..].iter_mut().zip(self.before.iter());
        vector.for_each(|(g, product)| *g = product / root);
        self.count += 1;
        Ok(())
    }

    fn along_probe(&self) -> f64 {
        self.probe.iter().zip(self.before.iter()).map(|(v, product)| v * product).sum()
    }

    /// Records that the bound in `slot` now allows for every vector.
    pub fn mark_applied(&mut self, slot: u32) {
        if let Some(applied) = self.applied.get_mut(slot as usize) {
            *applied = self.count;
        }
    }

    /// Whether the ring holds every vector that `bound` does not allow for, and there is one.
    #[inline]
    pub fn could_lower(&self, slot: u32, bound: f32) -> bool {
        let pending = self.applied.get(slot as usize).map_or(0, |applied| self.count - applied);
        (1..=self.capacity).contains(&(pending as usize)) && bound.is_finite()
    }

    /// A lower `bound` on the width of `x`, which is in `slot`.
    pub fn lower(&self, slot: u32, bound: f32, x: &[Group]) -> f32 {
        let (first, mut fall) = (self.applied[slot as usize], 0.0);
        let (vectors, mut place) = (self.vectors.groups(), first as usize % self.capacity);
        dispatch!(|simd| for _ in first..self.count {
            fall += dot(simd, x, &vectors[place * x.len()..][..x.len()]).powi(2);
            place = if place + 1 == self.capacity { 0 } else { place + 1 };
        });
        let variance = f64::from(bound).powi(2);
        ((variance - fall).max(0.0) + MARGIN * variance).sqrt() as f32
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[Group], b: &[Group]) -> f64 {
    /// Sums that are kept apart, so that no addition waits for the last.
    const APART: usize = 4;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<APART>(), b.as_chunks::<APART>());
    let mut sums = [simd.splat(0.0); APART];
    for (a, b) in a.iter().zip(b) {
        for i in 0..APART {
            sums[i] = simd.mul_add(simd.load(&a[i]), simd.load(&b[i]), sums[i]);
        }
    }
    let mut sum = simd.add(simd.add(sums[0], sums[1]), simd.add(sums[2], sums[3]));
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = simd.mul_add(simd.load(a), simd.load(b), sum);
    }
    simd.sum(sum)
}
