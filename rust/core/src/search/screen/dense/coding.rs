//! Turns arms into codes.

use std::ops::Range;

use super::{Dense, SEGMENT, Sizes, Word};
use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, Codes, LANES, Simd, dispatch};
use crate::search::screen::frame::{Placed, Placer};
use crate::search::screen::quantized_theta::ROUNDER;
use crate::search::screen::{MARGIN, Tally};
use crate::support::memory::filled;
use crate::{Interrupt, Result};

/// Coordinates are coded within this factor of 1, where float32 bounds cannot overflow or vanish.
const RANGE: f64 = 1e18;

impl Dense {
    pub(in crate::search::screen) fn extend(
        &mut self,
        placer: Placer,
        blocks: Range<usize>,
        tally: &mut Tally,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (groups, dim) = (self.groups, placer.dim());
        self.high.reserve(blocks.len() * groups)?;
        self.sizes.reserve(blocks.len() * self.sizes_per_block)?;
        self.low.as_mut().map_or(Ok(()), |low| low.reserve(blocks.len() * BLOCK * groups))?;
        let (mut ys, mut bytes) =
            (Aligned::zeros(BLOCK * groups * LANES)?, filled(0, BLOCK * groups)?);
        let mut high = filled(Codes([0; 4 * BLOCK]), groups)?;
        let mut sizes = filled(Sizes([0; BLOCK]), self.sizes_per_block)?;
        dispatch!(|simd| {
            for block in blocks {
                // Each step ends in roots and divisions. Taking a whole block through one step at a
                // time lets those of different arms overlap.
                let mut placed = [Placed::default(); BLOCK];
                for (arm, y) in ys.groups_mut().chunks_exact_mut(groups).enumerate() {
                    placed[arm] = placer.place(simd, block * BLOCK + arm, y, tally);
                    tally.uncoded += usize::from(placed[arm].largest > RANGE);
                }
                for (arm, bytes) in bytes.chunks_exact_mut(groups).enumerate() {
                    match &mut sizes[..] {
                        [only] => only.0[arm] = self.encode(simd, placed[arm], dim, bytes),
                        all => self.encode_long(simd, placed[arm], dim, bytes, (all, arm)),
                    }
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
                self.sizes.extend(sizes.iter().copied());
                interrupt.spend(4 * BLOCK * dim)?;
            }
            Ok(())
        })
    }

    /// [`Self::encode`] for each segment of the arm that has this `lane` of `sizes`.
    #[inline(always)]
    fn encode_long<S: Simd>(
        &mut self,
        simd: S,
        arm: Placed,
        dim: usize,
        out: &mut [u64],
        (sizes, lane): (&mut [Sizes], usize),
    ) {
        let mut squares = 0.0;
        for (index, (y, out)) in arm.y.chunks(SEGMENT).zip(out.chunks_mut(SEGMENT)).enumerate() {
            let features = (dim - index * SEGMENT * LANES).min(SEGMENT * LANES);
            let segment = if arm.largest > RANGE { arm } else { Placed::measured(simd, y) };
            sizes[index].0[lane] = self.encode(simd, segment, features, out);
            squares += f64::from(sizes[index].residual(lane)).powi(2);
        }
        sizes[sizes.len() - 1].0[lane] = (squares.sqrt() as f32).to_bits() >> 16;
    }

    /// Writes the byte 16 h + l for each feature of a segment, and returns its entry in [`Sizes`].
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
        let padding = (arm.y.len() * LANES - dim) as f64;
        let squares = larger(simd.sum(squares) - 0.25 * padding, 0.0) + MARGIN;
        step_bits << 16 | half_above(step * squares.sqrt())
    }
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
