//! The direction's side of the screen.
//!
//! In the [`Frame`] a direction is w = `scale` · θ. Bounds are in some unit u, in which
//! w / u = q + e for integer weights q.

use std::ops::Range;

use super::MARGIN;
use super::frame::Frame;
use crate::Result;
use crate::kernels::aligned::Group;
use crate::kernels::{FOUR_LIMIT, FOURS, LANES, LineWeights, Simd, dispatch};
use crate::support::memory::filled;

/// Adding this to a small number leaves its nearest integer in the low bits.
pub(super) const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// The largest weight.
pub(super) const HEAVIEST: f64 = 127.0;

/// The score that is to be bounded.
#[derive(Clone, Copy)]
pub(crate) struct Direction<'a> {
    pub theta: &'a [Group],
    /// The multiplier of widths.
    pub optimism: f64,
    /// A bound on the rounding error of a score.
    pub rounding: f64,
}

/// A direction θ, rounded for the screen.
#[derive(Debug, Default)]
pub(crate) struct QuantizedTheta {
    /// q.
    pub(super) weights: Vec<[i8; LANES]>,
    /// q again, in the order of the low plane.
    pub(super) lines: Vec<LineWeights>,
    /// For dense arms.
    pub(super) segments: Vec<Terms>,
    /// w / u, for sparse arms.
    pub(super) table: Vec<f32>,
    /// The term that is added to a sparse arm's dot product.
    pub(super) shift: f32,
    /// ‖q‖.
    pub(super) norm: f32,
    /// The multiplier of widths, in units of u.
    pub(super) optimism: f32,
    /// A score is at most `offset` + `unit` · its bound.
    offset: f64,
    pub(super) unit: f64,
}

/// What one segment's weights add to a bound.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Terms {
    /// These are added to the dot products with the high codes and with the low ones.
    pub shift: f32,
    pub low_shift: f32,
    /// ‖q‖.
    pub norm: f32,
}

/// What limits the weights.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// [`HEAVIEST`].
    Each,
    /// [`FOUR_LIMIT`].
    Fours,
}

/// Sums over the weights q and their errors e.
pub(super) struct Norms {
    pub sum: f64,
    pub one: f64,
    pub two: f64,
    pub error_one: f64,
    pub error_two: f64,
}

impl QuantizedTheta {
    /// The least bound of an arm whose score reaches `floor`.
    #[inline]
    pub fn level(&self, floor: f64) -> f32 {
        (((floor - self.offset) / self.unit) as f32).next_down()
    }

    /// Chooses the unit. Returns false if θ is too large or too small to have one.
    #[inline(always)]
    pub(super) fn scale(&mut self, frame: &Frame, direction: Direction, limit: Limit) -> bool {
        let Direction { theta, optimism, rounding } = direction;
        let frame = frame.centre.groups().iter().zip(frame.scale.groups());
        let (largest, offset) = dispatch!(|simd| {
            let zero = simd.splat(0.0);
            let (mut largest, mut offset) = (zero, zero);
            for (theta, (centre, scale)) in theta.iter().zip(frame) {
                let w = simd.mul(simd.load(theta), simd.load(scale));
                largest = simd.max(
                    largest,
                    match limit {
                        Limit::Each => simd.max(w, simd.sub(zero, w)),
                        Limit::Fours => simd.splat(largest_sum_of_one_sign(simd.array(w))),
                    },
                );
                offset = simd.add(offset, simd.mul(simd.load(theta), simd.load(centre)));
            }
            (simd.largest(largest), simd.sum(offset))
        });
        // Rounding adds up to a half to each weight of a four.
        let most = if let Limit::Fours = limit { f64::from(FOUR_LIMIT - 2) } else { HEAVIEST };
        (self.unit, self.offset) = (largest / most, offset + rounding);
        self.set_optimism(optimism)
    }

    /// The units in which the same bounds hold for scores that are at most `stretch` times these,
    /// plus `slack`. It has no weights.
    pub fn moved(&self, stretch: f64, slack: f64, optimism: f64) -> Option<Self> {
        let (unit, offset) = (stretch * self.unit, stretch * self.offset + slack);
        let mut moved = Self { unit, offset, ..Self::default() };
        (moved.set_optimism(optimism) && offset.is_finite()).then_some(moved)
    }

    /// Returns false if it or the unit is out of range.
    #[inline(always)]
    fn set_optimism(&mut self, optimism: f64) -> bool {
        let scaled = optimism / self.unit * (1.0 + MARGIN);
        self.optimism = scaled as f32;
        (1e-270..1e300).contains(&self.unit) && (optimism == 0.0 || (1e-30..1e30).contains(&scaled))
    }

    /// Fills these `groups` of `weights`, once the unit is chosen.
    #[inline(always)]
    pub(super) fn round(
        &mut self,
        frame: &Frame,
        theta: &[Group],
        groups: Range<usize>,
    ) -> Result<Norms> {
        if self.weights.len() != theta.len() {
            self.weights = filled([0; LANES], theta.len())?;
        }
        let [sum, one, two, error_one, error_two, ..] = dispatch!(|simd| {
            let (zero, per_unit) = (simd.splat(0.0), simd.splat(self.unit.recip()));
            let mut sums = [zero; LANES];
            let scaled = theta[groups.clone()].iter().zip(&frame.scale.groups()[groups.clone()]);
            for ((theta, scale), weights) in scaled.zip(&mut self.weights[groups]) {
                let exact = simd.mul(simd.mul(simd.load(theta), simd.load(scale)), per_unit);
                let rounded = simd.add(exact, simd.splat(ROUNDER));
                weights.iter_mut().zip(&simd.low_bytes(rounded)).for_each(|(q, &b)| *q = b as i8);
                let q = simd.sub(rounded, simd.splat(ROUNDER));
                let e = simd.max(simd.sub(exact, q), simd.sub(q, exact));
                let terms = [q, simd.max(q, simd.sub(zero, q)), simd.mul(q, q), e, simd.mul(e, e)];
                for (sum, &term) in sums.iter_mut().zip(&terms) {
                    *sum = simd.add(*sum, term);
                }
            }
            simd.array(simd.sums(sums))
        });
        Ok(Norms { sum, one, two: two.sqrt(), error_one, error_two: error_two.sqrt() })
    }
}

/// The most that the positive entries of one of the [`FOURS`] add up to, or the negative.
#[inline(always)]
fn largest_sum_of_one_sign(w: Group) -> f64 {
    let sum = |[a, b, c, d]: [usize; 4]| {
        let sizes = (w[a].abs() + w[b].abs()) + (w[c].abs() + w[d].abs());
        0.5 * (sizes + ((w[a] + w[b]) + (w[c] + w[d])).abs())
    };
    sum(FOURS[0]).max(sum(FOURS[1]))
}
