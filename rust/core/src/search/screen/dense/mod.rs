//! Eight bits for each feature, kept as two planes of four.
//!
//! In the [`Frame`], an arm with step s is y = s (h − 7.5) + r, where the high codes h run from 0 to
//! 15. For a direction q + e, and E ≥ ⟨y, e⟩ / s,
//!
//! ⟨y, q + e⟩ ≤ s (⟨h, q⟩ − 7.5 Σq + E) + ‖r‖ ‖q‖.
//!
//! That reads an eighth of what a float32 scan does, but the last term grows with the number of
//! features. For the arms that pass, [`refinement`] replaces it by way of the low codes l.

mod refinement;

use std::ops::Range;

pub(super) use refinement::Refinement;

use super::bounds::Block;
use super::frame::{Frame, Placed, Placer};
use super::quantized_theta::{Direction, HEAVIEST, Limit, Norms, QuantizedTheta, ROUNDER};
use super::{MARGIN, Tally};
use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, ByteCodes, Codes, LANES, Simd, dispatch, with_short_length};
use crate::search::shared_vec::SharedVec;
use crate::support::memory::filled;
use crate::{Interrupt, Kernel, Result};

/// With fewer features than this, the high plane alone is tight, and there is no low one.
const LOW_PLANE_FROM: usize = 48;
/// With fewer than this, so few arms pass in a search for the best one that refining gains nothing.
const REFINE_FROM: usize = 96;
/// Coordinates are coded within this factor of 1, where float32 bounds cannot overflow or vanish.
const RANGE: f64 = 1e18;

/// Eight features of one arm, packed as in [`Codes`].
type Word = [u8; 4];
/// Words in a cache line.
const LINE: usize = 16;

/// Each arm's step s, in the high half, and ‖r‖, in the low half. A half is the top of a float32.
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
}

#[derive(Debug, Clone)]
pub(crate) struct Dense {
    /// Groups of features in an arm.
    groups: usize,
    /// By blocks, for a pass over all the arms.
    high: SharedVec<Codes>,
    /// Arm by arm, for the few that pass.
    low: Option<SharedVec<Word>>,
    sizes: SharedVec<Sizes>,
    /// No arm's ‖y‖ / s is larger.
    longest: f64,
}

impl Dense {
    pub(super) fn bytes_per_arm(dim: usize) -> usize {
        dim / 2 + 4
    }

    /// No codes yet, but room for `blocks`.
    pub(super) fn new(dim: usize, blocks: usize) -> Result<Self> {
        let groups = dim.div_ceil(LANES);
        let low = (dim >= LOW_PLANE_FROM).then(|| SharedVec::new(blocks * BLOCK * groups));
        let (high, sizes) = (SharedVec::new(blocks * groups)?, SharedVec::new(blocks)?);
        Ok(Self { groups, high, low: low.transpose()?, sizes, longest: 0.0 })
    }

    /// Whether a search for the best `k` gains from the low plane.
    #[inline]
    pub(super) fn refines(&self, k: usize) -> bool {
        self.low.is_some() && (k > 1 || self.groups * LANES >= REFINE_FROM)
    }

    pub(super) fn extend(
        &mut self,
        placer: Placer,
        blocks: Range<usize>,
        tally: &mut Tally,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (groups, dim) = (self.groups, placer.dim());
        self.high.reserve(blocks.len() * groups)?;
        self.sizes.reserve(blocks.len())?;
        self.low.as_mut().map_or(Ok(()), |low| low.reserve(blocks.len() * BLOCK * groups))?;
        let (mut ys, mut bytes) =
            (Aligned::zeros(BLOCK * groups * LANES)?, filled(0, BLOCK * groups)?);
        let mut high = filled(Codes([0; 4 * BLOCK]), groups)?;
        dispatch!(|simd| {
            for block in blocks {
                // Each step ends in roots and divisions. Taking a whole block through one step at a
                // time lets those of different arms overlap.
                let (mut placed, mut sizes) = ([Placed::default(); BLOCK], Sizes([0; BLOCK]));
                for (arm, y) in ys.groups_mut().chunks_exact_mut(groups).enumerate() {
                    placed[arm] = placer.place(simd, block * BLOCK + arm, y, tally);
                    tally.uncoded += usize::from(placed[arm].largest > RANGE);
                }
                for (arm, bytes) in bytes.chunks_exact_mut(groups).enumerate() {
                    sizes.0[arm] = self.encode(simd, placed[arm], dim, bytes);
                }
                for (arm, bytes) in bytes.chunks_exact(groups).enumerate() {
                    for (line, &bytes) in high.iter_mut().zip(bytes) {
                        line.0.as_chunks_mut().0[arm] = pack(bytes >> 4);
                    }
                }
                if let Some(low) = &mut self.low {
                    low.extend(bytes.iter().map(|&bytes| pack(bytes)));
                }
                self.high.extend(high.iter().copied());
                self.sizes.extend([sizes].into_iter());
                interrupt.spend(4 * BLOCK * dim)?;
            }
            Ok(())
        })
    }

    pub(super) fn truncate(&mut self, blocks: usize) {
        self.high.truncate(blocks * self.groups);
        self.sizes.truncate(blocks);
        self.low.iter_mut().for_each(|low| low.truncate(blocks * BLOCK * self.groups));
    }

    /// Writes the byte 16 h + l for each feature, and returns the arm's entry in [`Sizes`].
    #[inline(always)]
    fn encode<S: Simd>(&mut self, simd: S, arm: Placed, dim: usize, out: &mut [u64]) -> u32 {
        if arm.largest > RANGE {
            // No step, and a residual that makes every bound infinite.
            return f32::INFINITY.to_bits() >> 16;
        }
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let step_bits = half_above(larger(arm.largest, RANGE.recip()) / 8.0);
        let step = f64::from(f32::from_bits(step_bits << 16));
        let (per_step, rounder) = (step.recip(), simd.splat(ROUNDER));
        self.longest = larger(self.longest, arm.length * per_step);
        let mut squares = simd.splat(0.0);
        for (y, out) in arm.y.iter().zip(out) {
            let steps = simd.mul(simd.load(y), simd.splat(per_step));
            let exact = simd.add(steps, simd.splat(7.5));
            let error = simd.sub(exact, simd.sub(simd.add(exact, rounder), rounder));
            squares = simd.add(squares, simd.mul(error, error));
            // This byte's high half is `exact` rounded, or at a tie its equally distant neighbour.
            let byte = simd.add(simd.mul(steps, simd.splat(16.0)), simd.splat(127.5));
            *out = u64::from_le_bytes(simd.low_bytes(simd.add(byte, rounder)));
        }
        // Each lane of padding is half a step from its code, but meets a weight of exactly zero.
        let padding = (self.groups * LANES - dim) as f64;
        let squares = larger(simd.sum(squares) - 0.25 * padding, 0.0) + MARGIN;
        step_bits << 16 | half_above(step * squares.sqrt())
    }

    /// E, with a margin for the rounding in a bound. No coordinate is over eight steps.
    #[inline]
    fn error_term(&self, norms: &Norms) -> f64 {
        let margin = MARGIN * 8.0 * HEAVIEST * (self.groups * LANES) as f64;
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
        let norms = out.round(frame, direction.theta)?;
        out.shift = (self.error_term(&norms) - 7.5 * norms.sum) as f32;
        out.norm = (norms.two * (1.0 + MARGIN)) as f32;
        if self.low.is_some() {
            out.refinement.aim(&out.weights)?;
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
            let sizes = self.sizes.starting_at(first);
            let done = dispatch!(|simd| with_short_length!(
                weights,
                bound_blocks(simd, quantized, weights, codes, sizes, out)
            ));
            (first, out) = (first + done, &mut out[done..]);
        }
    }

    /// Rounds `direction` for [`Simd::byte_dots`], and returns where its dot products start. Times
    /// its step, an arm's dot product is then its bound. `None` means too extreme a scale.
    pub(super) fn aim_at_bytes(
        &self,
        frame: &Frame,
        direction: Direction,
        out: &mut QuantizedTheta,
    ) -> Result<Option<i32>> {
        let limit = if Kernel::current().limits_fours() { Limit::Fours } else { Limit::Each };
        if !out.scale(frame, direction, limit) {
            return Ok(None);
        }
        let norms = out.round(frame, direction.theta)?;
        out.unit /= 16.0;
        let (middle, error) = if self.low.is_some() { (127.5, 0.5) } else { (120.0, 8.0) };
        let start = 16.0 * self.error_term(&norms) - middle * norms.sum + error * norms.one;
        Ok(Some(start as i32 + 1))
    }

    /// Writes one block's bytes 16 h + l, with l = 0 if there is no low plane, and returns its steps.
    #[inline(always)]
    pub(super) fn unpack<S: Simd>(&self, simd: S, block: usize, out: &mut [ByteCodes]) -> Block {
        const LOW: u32 = 0x0F0F_0F0F;
        let groups = self.groups;
        let high = &self.high.starting_at(block * groups)[..groups];
        let low = self.low.as_ref().map(|low| low.starting_at(block * BLOCK * groups));
        for (group, (line, ByteCodes([first, second]))) in high.iter().zip(out).enumerate() {
            simd.prefetch(high, group + groups.max(LINE));
            let mut lows = [0; BLOCK];
            if let Some(low) = low {
                simd.prefetch(low, (group + groups.max(LINE)) * LINE);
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
        let (sizes, mut steps) = (self.sizes.starting_at(block)[0], Block::LEAST);
        for (arm, step) in steps.0.iter_mut().enumerate() {
            *step = sizes.step(arm);
        }
        steps
    }
}

/// Bounds as many blocks as have codes, sizes and room, and returns how many that is.
#[inline(always)]
fn bound_blocks<S: Simd>(
    simd: S,
    &QuantizedTheta { shift, norm, .. }: &QuantizedTheta,
    weights: &[[i8; LANES]],
    codes: &[Codes],
    sizes: &[Sizes],
    out: &mut [Block],
) -> usize {
    let done = (codes.len() / weights.len()).min(sizes.len()).min(out.len());
    for ((codes, &sizes), out) in codes.chunks_exact(weights.len()).zip(sizes).zip(out) {
        let (dots, mut bounds) = (simd.code_dots(codes, weights), [0.0; BLOCK]);
        for arm in 0..BLOCK {
            bounds[arm] = sizes.step(arm) * (dots[arm] as f32 + shift) + sizes.residual(arm) * norm;
        }
        out.0 = bounds;
    }
    done
}

/// The low halves of eight bytes.
#[inline(always)]
fn pack(bytes: u64) -> Word {
    let halves = bytes & 0x0F0F_0F0F_0F0F_0F0F;
    ((halves | halves >> 28) as u32).to_le_bytes()
}

/// The top half of a float32 that is safely above `value`.
#[inline(always)]
fn half_above(value: f64) -> u32 {
    (((value * (1.0 + MARGIN)) as f32).to_bits() >> 16) + 1
}
