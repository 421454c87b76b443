//! The direction's side of the [screen](super::screen), whose notation this uses.

use super::frame::Frame;
use super::screen::{MARGIN, ROUNDER};
use crate::aligned::Group;
use crate::kernels::{LANES, Simd, dispatch};

/// A direction θ, rounded for the screen.
#[derive(Debug, Default)]
pub(crate) struct QuantizedTheta {
    /// q.
    pub weights: Vec<[i8; LANES]>,
    /// 7.5 (‖e‖₁ − Σq).
    pub shift: f32,
    /// ‖w / u‖.
    pub norm: f32,
    /// The multiplier of widths, in units of u.
    pub optimism: f32,
    /// A score is at most `offset` + `unit` · its bound.
    offset: f64,
    unit: f64,
}

impl QuantizedTheta {
    /// The least bound of an arm whose score reaches `floor`.
    pub fn level(&self, floor: f64) -> f32 {
        (((floor - self.offset) / self.unit) as f32).next_down()
    }

    /// Prepares for θ, whose scores are off by at most `rounding`. Returns false if its scale is
    /// too extreme for the screen.
    pub fn aim(&mut self, frame: &Frame, theta: &[Group], optimism: f64, rounding: f64) -> bool {
        self.weights.resize(theta.len(), [0; LANES]);
        let (centre, scale) = (frame.centre.as_chunks().0, frame.scale.as_chunks().0);
        dispatch!(|simd| {
            let zero = simd.splat(0.0);
            let (mut largest, mut offset) = (zero, zero);
            for (theta, (centre, scale)) in theta.iter().zip(centre.iter().zip(scale)) {
                let w = simd.mul(simd.load(theta), simd.load(scale));
                largest = simd.max(largest, simd.max(w, simd.sub(zero, w)));
                offset = simd.add(offset, simd.mul(simd.load(theta), simd.load(centre)));
            }
            let largest = simd.largest(largest);
            (self.unit, self.offset) = (largest / 127.0, simd.sum(offset) + rounding);
            let per_unit = simd.splat(127.0 / largest);
            let (mut shift, mut squares) = (zero, zero);
            for ((theta, scale), weights) in theta.iter().zip(scale).zip(&mut self.weights) {
                let exact = simd.mul(simd.mul(simd.load(theta), simd.load(scale)), per_unit);
                let rounded = simd.add(exact, simd.splat(ROUNDER));
                *weights = simd.array(rounded).map(|weight| weight.to_bits() as i8);
                let q = simd.sub(rounded, simd.splat(ROUNDER));
                let error = simd.max(simd.sub(exact, q), simd.sub(q, exact));
                shift = simd.add(shift, simd.sub(error, q));
                squares = simd.add(squares, simd.mul(exact, exact));
            }
            let margin = MARGIN * 127.0 * (theta.len() * LANES) as f64;
            self.shift = (7.5 * (simd.sum(shift) + margin)) as f32;
            self.norm = (simd.sum(squares).sqrt() * (1.0 + MARGIN)) as f32;
        });
        let scaled = optimism / self.unit * (1.0 + MARGIN);
        self.optimism = scaled as f32;
        (1e-270..1e300).contains(&self.unit) && (optimism == 0.0 || (1e-30..1e30).contains(&scaled))
    }
}
