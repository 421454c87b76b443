//! Eight bits for each feature, kept as two planes of four.
//!
//! The features are cut into segments of 128, and an arm's bound is the sum of one for each. In the
//! [`Frame`], a segment with step s is y = s (h − 7.5) + r, where the high codes h run from 0 to 15.
//! For a direction q + e, and E ≥ ⟨y, e⟩ / s,
//!
//! ⟨y, q + e⟩ ≤ s (⟨h, q⟩ − 7.5 Σq + E) + ‖r‖ ‖q‖.
//!
//! That reads an eighth of what a float32 scan does, but the last term grows with the number of
//! features. A step of its own keeps a segment's r small, and for the arms that still pass,
//! [`refinement`] replaces that term by way of the low codes l.

mod coding;
mod refinement;

use std::ops::Range;

use super::MARGIN;
use super::bounds::Block;
use super::frame::Frame;
use super::quantized_theta::{Direction, HEAVIEST, Limit, Norms, QuantizedTheta, Terms};
use crate::kernels::{
    BLOCK, ByteCodes, Codes, LANES, LineWeights, PANEL, Simd, dispatch, with_short_length,
};
use crate::search::shared_vec::SharedVec;
use crate::support::memory::filled;
use crate::{Kernel, Result};

/// With fewer features than this, the high plane alone is tight, and there is no low one.
const LOW_PLANE_FROM: usize = 48;
/// With fewer than this, so few arms pass in a search for the best one that refining gains nothing.
const REFINE_FROM: usize = 96;

/// Eight features of one arm, packed as in [`Codes`].
type Word = [u8; 4];
/// Groups in a segment. An arm's low codes for one fill a cache line.
pub(super) const SEGMENT: usize = 16;

/// For one segment, each arm's step s, in the high half, and ‖r‖, in the low half. A half is the top of a float32.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Sizes([u32; BLOCK]);

impl Sizes {
    #[inline(always)]
    fn step(&self, arm: usize) -> f32 {
        f32::from_bits(self.0[arm] & 0xFFFF_0000)
    }

    #[inline(always)]
    fn residual(&self, arm: usize) -> f32 {
        f32::from_bits(self.0[arm] << 16)
    }

    /// Each arm's bound for this segment, given ⟨h, q⟩.
    #[inline(always)]
    fn bounds(self, dots: [i32; BLOCK], Terms { shift, norm, .. }: Terms) -> [f32; BLOCK] {
        let mut bounds = [0.0; BLOCK];
        for arm in 0..BLOCK {
            bounds[arm] = self.step(arm) * (dots[arm] as f32 + shift) + self.residual(arm) * norm;
        }
        bounds
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Dense {
    /// Groups of features in an arm.
    groups: usize,
    /// By blocks, for a pass over all the arms.
    high: SharedVec<Codes>,
    /// Arm by arm, for the few that pass.
    low: Option<SharedVec<Word>>,
    /// For each block, those of its segments; and if they are several, one with the whole ‖r‖.
    sizes: SharedVec<Sizes>,
    sizes_per_block: usize,
    /// No segment's ‖y‖ / s is larger.
    longest: f64,
}

impl Dense {
    pub(super) fn bytes_per_arm(dim: usize) -> usize {
        dim / 2 + 4 * dim.div_ceil(SEGMENT * LANES)
    }

    /// No codes yet, but room for `blocks`.
    pub(super) fn new(dim: usize, blocks: usize) -> Result<Self> {
        let groups = dim.div_ceil(LANES);
        let low = (dim >= LOW_PLANE_FROM).then(|| SharedVec::new(blocks * BLOCK * groups));
        let sizes_per_block = groups.div_ceil(SEGMENT) + usize::from(groups > SEGMENT);
        let high = SharedVec::new(blocks * groups)?;
        let sizes = SharedVec::new(blocks * sizes_per_block)?;
        Ok(Self { groups, high, low: low.transpose()?, sizes, sizes_per_block, longest: 0.0 })
    }

    /// Whether a search for the best `k` gains from the low plane.
    #[inline]
    pub(super) fn refines(&self, k: usize) -> bool {
        self.low.is_some() && (k > 1 || self.groups * LANES >= REFINE_FROM)
    }

    pub(super) fn truncate(&mut self, blocks: usize) {
        self.high.truncate(blocks * self.groups);
        self.sizes.truncate(blocks * self.sizes_per_block);
        self.low.iter_mut().for_each(|low| low.truncate(blocks * BLOCK * self.groups));
    }

    /// The groups of a segment.
    #[inline(always)]
    fn segment(&self, index: usize) -> Range<usize> {
        index * SEGMENT..self.groups.min((index + 1) * SEGMENT)
    }

    #[inline(always)]
    fn sizes_of(&self, block: usize) -> &[Sizes] {
        &self.sizes.starting_at(block * self.sizes_per_block)[..self.sizes_per_block]
    }

    /// E, with a margin for the rounding in a bound. No coordinate is over eight steps.
    #[inline]
    fn error_term(&self, norms: &Norms) -> f64 {
        let margin = MARGIN * 8.0 * HEAVIEST * (self.groups.min(SEGMENT) * LANES) as f64;
        (8.0 * norms.error_one).min(self.longest * norms.error_two) + margin
    }

    #[inline]
    pub(super) fn aim(
        &self,
        frame: &Frame,
        direction: Direction,
        out: &mut QuantizedTheta,
    ) -> Result<bool> {
        if !out.scale(frame, direction, Limit::Each) {
            return Ok(false);
        }
        let (segments, mut squares) = (self.groups.div_ceil(SEGMENT), 0.0);
        if out.segments.len() != segments {
            out.lines = filled(LineWeights([[0; 64]; 2]), segments)?;
            out.segments = filled(Terms::default(), segments)?;
        }
        for index in 0..segments {
            let norms = out.round(frame, direction.theta, self.segment(index))?;
            squares += norms.two * norms.two;
            out.segments[index] = Terms {
                shift: (self.error_term(&norms) - 7.5 * norms.sum) as f32,
                low_shift: (0.5 * norms.one - 7.5 * norms.sum) as f32,
                // Even against weights of zero, an uncoded arm's bound must be infinite.
                norm: (norms.two * (1.0 + MARGIN) + MARGIN) as f32,
            };
        }
        if self.low.is_some() {
            out.norm = (squares.sqrt() * (1.0 + MARGIN)) as f32;
            for (group, weights) in out.weights.iter().enumerate() {
                let halves = &mut out.lines[group / SEGMENT].0;
                for (half, &four) in halves.iter_mut().zip(weights.as_chunks::<4>().0) {
                    half.as_chunks_mut().0[group % SEGMENT] = four;
                }
            }
        }
        Ok(true)
    }

    /// Bounds the blocks from `first` on by the high plane.
    pub(super) fn bound(
        &self,
        quantized: &QuantizedTheta,
        mut first: usize,
        mut out: &mut [Block],
    ) {
        let weights = &quantized.weights[..];
        // The codes and the sizes each lie in one or two parts.
        while !out.is_empty() {
            let codes = self.high.starting_at(first * self.groups);
            let sizes = self.sizes.starting_at(first * self.sizes_per_block);
            let done = match quantized.segments[..] {
                [terms] => dispatch!(|simd| with_short_length!(
                    weights,
                    bound_short(simd, terms, weights, codes, sizes, out)
                )),
                _ => dispatch!(|simd| bound_long(simd, quantized, codes, sizes, out)),
            };
            (first, out) = (first + done, &mut out[done..]);
        }
    }

    /// Rounds `direction` for [`Simd::byte_dots`], and writes where each segment's dot products start
    /// in `lane` of `starts`. Times its step, a segment's dot product is then its bound. Returns
    /// false if the scale is too extreme.
    pub(super) fn aim_at_bytes(
        &self,
        frame: &Frame,
        direction: Direction,
        out: &mut QuantizedTheta,
        (starts, lane): (&mut [[i32; PANEL]], usize),
    ) -> Result<bool> {
        let limit = if Kernel::current().limits_fours() { Limit::Fours } else { Limit::Each };
        if !out.scale(frame, direction, limit) {
            return Ok(false);
        }
        let (middle, error) = if self.low.is_some() { (127.5, 0.5) } else { (120.0, 8.0) };
        for (index, starts) in starts.iter_mut().enumerate() {
            let norms = out.round(frame, direction.theta, self.segment(index))?;
            let start = 16.0 * self.error_term(&norms) - middle * norms.sum + error * norms.one;
            starts[lane] = start as i32 + 1;
        }
        out.unit /= 16.0;
        Ok(true)
    }

    /// Writes one block's bytes 16 h + l, with l = 0 if there is no low plane, and its steps.
    #[inline(always)]
    pub(super) fn unpack<S: Simd>(
        &self,
        simd: S,
        block: usize,
        out: &mut [ByteCodes],
        steps: &mut [Block],
    ) {
        const LOW: u32 = 0x0F0F_0F0F;
        let groups = self.groups;
        let high = &self.high.starting_at(block * groups)[..groups];
        let low = self.low.as_ref().map(|low| low.starting_at(block * BLOCK * groups));
        for (group, (line, ByteCodes([first, second]))) in high.iter().zip(out).enumerate() {
            simd.prefetch(high, group + groups.max(SEGMENT));
            let mut lows = [0; BLOCK];
            if let Some(low) = low {
                simd.prefetch(low, (group + groups.max(SEGMENT)) * SEGMENT);
                for (arm, word) in lows.iter_mut().enumerate() {
                    *word = u32::from_le_bytes(low[arm * groups + group]);
                }
            }
            for (arm, &l) in lows.iter().enumerate() {
                let h = u32::from_le_bytes(line.0.as_chunks().0[arm]);
                first.as_chunks_mut().0[arm] = ((h & LOW) << 4 | l & LOW).to_le_bytes();
                second.as_chunks_mut().0[arm] = (h & !LOW | (l >> 4) & LOW).to_le_bytes();
            }
        }
        for (steps, sizes) in steps.iter_mut().zip(self.sizes_of(block)) {
            for (arm, step) in steps.0.iter_mut().enumerate() {
                *step = sizes.step(arm);
            }
        }
    }
}

/// Bounds as many blocks of one segment as have codes, sizes and room, and returns how many that is.
#[inline(always)]
fn bound_short<S: Simd>(
    simd: S,
    terms: Terms,
    weights: &[[i8; LANES]],
    codes: &[Codes],
    sizes: &[Sizes],
    out: &mut [Block],
) -> usize {
    let done = (codes.len() / weights.len()).min(sizes.len()).min(out.len());
    for ((codes, &sizes), out) in codes.chunks_exact(weights.len()).zip(sizes).zip(out) {
        out.0 = sizes.bounds(simd.code_dots(codes, weights), terms);
    }
    done
}

/// Likewise for blocks of several segments.
#[inline(always)]
fn bound_long<S: Simd>(
    simd: S,
    QuantizedTheta { weights, segments, .. }: &QuantizedTheta,
    codes: &[Codes],
    sizes: &[Sizes],
    out: &mut [Block],
) -> usize {
    let (whole, rest) = weights.as_chunks::<SEGMENT>();
    let blocks = codes.chunks_exact(weights.len()).zip(sizes.chunks_exact(segments.len() + 1));
    let done = blocks.len().min(out.len());
    for ((codes, sizes), out) in blocks.zip(out) {
        simd.prefetch_all(sizes, 4 * sizes.len(), sizes.len());
        let (mut sums, (whole_codes, rest_codes)) = ([0.0; BLOCK], codes.as_chunks::<SEGMENT>());
        for (index, (codes, weights)) in whole_codes.iter().zip(whole).enumerate() {
            let bounds = sizes[index].bounds(simd.code_dots(codes, weights), segments[index]);
            sums = simd.add_scaled(sums, 1.0, bounds);
        }
        if !rest.is_empty() {
            let dots = simd.code_dots(rest_codes, rest);
            sums =
                simd.add_scaled(sums, 1.0, sizes[whole.len()].bounds(dots, segments[whole.len()]));
        }
        out.0 = sums;
    }
    done
}
