//! Upper bounds on scores from four bits per feature, an eighth of what a float32 scan reads.
//!
//! In the [`Frame`], an arm is y = s (c − 7.5) + r with codes c from 0 to 15, and a direction is
//! w = u (q + e) with integers |q| ≤ 127. Then
//!
//! ⟨y, w⟩ / u ≤ s (⟨c, q⟩ − 7.5 Σq + 7.5 ‖e‖₁) + ‖r‖ ‖w / u‖,
//!
//! and only arms whose bound reaches the best score so far need to be scored in full.

use std::ops::Range;

use super::bounds::{Block, Bounds};
use super::extent::Extent;
use super::frame::Frame;
use super::quantized_theta::QuantizedTheta;
use crate::aligned::{Aligned, Group};
use crate::kernels::{BLOCK, Codes, LANES, Simd, dispatch, with_short_length};
use crate::{Interrupt, Result, Rows};

/// Adding this to a small number leaves its nearest integer in the low bits.
pub(super) const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// Coordinates are coded within this factor of 1, where float32 bounds cannot overflow or vanish.
const RANGE: f64 = 1e18;
/// Covers the relative error of float32 arithmetic in a bound, with room to spare.
pub(super) const MARGIN: f64 = 1e-5;
/// How many lines ahead of the screen its codes are requested.
const AHEAD: usize = 64;

/// Each arm's step s, in the high half, and ‖r‖, in the low half. A half is the top of a float32.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Sizes([u32; BLOCK]);

#[derive(Debug, Clone)]
pub(crate) struct Screen {
    pub frame: Frame,
    /// No arm's coordinates are longer than this.
    pub radius: f64,
    codes: Vec<Codes>,
    sizes: Vec<Sizes>,
    len: usize,
    /// How many arms there were when the frame was fitted.
    fitted: usize,
    /// How many lie too far outside the frame to be coded, and so always pass.
    uncoded: usize,
}

impl Screen {
    /// About how many bytes it reads for an arm of `dim` features.
    pub fn bytes_per_arm(dim: usize) -> usize {
        dim / 2 + 4
    }

    pub fn build(rows: Rows, extent: &Extent, interrupt: &mut Interrupt) -> Result<Self> {
        let (frame, fitted) = (Frame::fit(rows, extent), rows.len());
        let (codes, sizes) = (Vec::new(), Vec::new());
        let mut screen = Self { frame, radius: 0.0, codes, sizes, len: 0, fitted, uncoded: 0 };
        screen.extend(rows, interrupt)?;
        screen.uncoded = 0; // Fitting again would not help these.
        Ok(screen)
    }

    /// Whether the frame should be fitted again, for `len` arms. Each refit follows growth by a
    /// fixed share, so adding arms takes amortised constant time.
    pub fn is_outgrown(&self, len: usize) -> bool {
        len >= 2 * self.fitted || self.uncoded > len / 32
    }

    /// Codes those of `rows` that are new. If this fails, the screen is as good as before.
    pub fn extend(&mut self, rows: Rows, interrupt: &mut Interrupt) -> Result<()> {
        let (groups, blocks) = (self.frame.scale.len() / LANES, rows.len().div_ceil(BLOCK));
        self.codes.try_reserve((blocks * groups).saturating_sub(self.codes.len()))?;
        self.sizes.try_reserve(blocks.saturating_sub(self.sizes.len()))?;
        self.codes.resize(blocks * groups, Codes([0; 4 * BLOCK]));
        self.sizes.resize(blocks, Sizes([0; BLOCK]));
        let inverse: Vec<f64> = self.frame.scale.iter().map(|scale| scale.recip()).collect();
        let mut y = Aligned::zeros(rows.dim())?;
        dispatch!(|simd| (self.len..rows.len()).try_for_each(
            #[inline(always)]
            |row| {
                rows.read(row, &mut y);
                self.encode(simd, row, y.groups_mut(), inverse.as_chunks().0);
                interrupt.spend(4 * rows.dim())
            }
        ))?;
        self.len = rows.len();
        Ok(())
    }

    /// Codes one arm, whose features are in `y`.
    #[inline(always)]
    fn encode<S: Simd>(&mut self, simd: S, row: usize, y: &mut [Group], inverse: &[Group]) {
        let zero = simd.splat(0.0);
        let (mut largest, mut length) = (zero, zero);
        let frame = self.frame.centre.as_chunks().0.iter().zip(inverse);
        for (y, (centre, inverse)) in y.iter_mut().zip(frame) {
            let value = simd.mul(simd.sub(simd.load(y), simd.load(centre)), simd.load(inverse));
            largest = simd.max(largest, simd.max(value, simd.sub(zero, value)));
            length = simd.add(length, simd.mul(value, value));
            *y = simd.array(value);
        }
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let largest = larger(simd.largest(largest), RANGE.recip());
        self.radius = larger(self.radius, (simd.sum(length) + 1e-300).sqrt() * (1.0 + MARGIN));
        let (block, arm) = (row / BLOCK, row % BLOCK);
        if largest > RANGE {
            self.sizes[block].0[arm] = f32::INFINITY.to_bits() >> 16;
            self.uncoded += 1;
            return;
        }
        let step_bits = half_above(largest / 8.0);
        let step = f64::from(f32::from_bits(step_bits << 16));
        let (per_step, middle) = (simd.splat(step.recip()), simd.splat(7.5));
        let mut residual = zero;
        for (y, line) in y.iter().zip(&mut self.codes[block * inverse.len()..]) {
            let exact = simd.add(simd.mul(simd.load(y), per_step), middle);
            let rounded = simd.add(exact, simd.splat(ROUNDER));
            let error = simd.sub(exact, simd.sub(rounded, simd.splat(ROUNDER)));
            residual = simd.add(residual, simd.mul(error, error));
            let codes = simd.array(rounded).map(|code| code.to_bits() as u8);
            let packed = u64::from_le_bytes(codes);
            let packed = (packed | packed >> 28) as u32;
            line.0[4 * arm..][..4].copy_from_slice(&packed.to_le_bytes());
        }
        // Each lane of padding is half a step from its code, but meets a weight of exactly zero.
        let residual = (simd.sum(residual) - 0.25 * self.frame.padding as f64).max(0.0) + MARGIN;
        self.sizes[block].0[arm] = step_bits << 16 | half_above(step * residual.sqrt());
    }

    /// Bounds the scores of `run`, which starts a block and has at most [`Bounds::MOST`] rows.
    ///
    /// With `widths`, each score first gains its width times `quantized.optimism`.
    pub fn bound(
        &self,
        quantized: &QuantizedTheta,
        run: Range<usize>,
        widths: &[f32],
        out: &mut Bounds,
    ) {
        let (first, widths) = (run.start / BLOCK, widths.as_chunks().0);
        out.fill(run, |out| {
            let weights = &quantized.weights[..];
            dispatch!(|simd| with_short_length!(
                weights,
                self.bound_blocks(simd, quantized, weights, first, widths, out)
            ))
        });
    }

    #[inline(always)]
    fn bound_blocks<S: Simd>(
        &self,
        simd: S,
        &QuantizedTheta { shift, norm, optimism, .. }: &QuantizedTheta,
        weights: &[[i8; LANES]],
        first: usize,
        widths: &[[f32; BLOCK]],
        out: &mut [Block],
    ) {
        let codes = self.codes[first * weights.len()..].chunks_exact(weights.len());
        for ((codes, sizes), out) in codes.zip(&self.sizes[first..]).zip(&mut *out) {
            for line in 0..weights.len() {
                simd.prefetch(codes, line + AHEAD);
            }
            let (dots, sizes, mut bounds) = (simd.code_dots(codes, weights), sizes.0, [0.0; BLOCK]);
            for arm in 0..BLOCK {
                let step = f32::from_bits(sizes[arm] & 0xFFFF_0000);
                let residual = f32::from_bits(sizes[arm] << 16);
                bounds[arm] = step * (dots[arm] as f32 + shift) + residual * norm;
            }
            out.0 = bounds;
        }
        for (out, widths) in out.iter_mut().zip(widths.get(first..).unwrap_or_default()) {
            out.0.iter_mut().zip(*widths).for_each(|(bound, width)| *bound += optimism * width);
        }
    }
}

/// The top half of a float32 that is safely above `value`.
#[inline(always)]
fn half_above(value: f64) -> u32 {
    (((value * (1.0 + MARGIN)) as f32).to_bits() >> 16) + 1
}
