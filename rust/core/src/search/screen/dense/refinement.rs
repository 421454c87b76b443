//! Tightens the bounds of the arms that pass the high plane.
//!
//! The low codes l give a segment's residual r to within s / 32 in each feature, so ‖r‖ ‖q‖ can give
//! way to
//!
//! ⟨r, q⟩ ≤ s (⟨l, q⟩ − 7.5 Σq + ‖q‖₁ / 2) / 16.
//!
//! These reads are scattered, and cost far more than the arithmetic. So they take one segment at a
//! time, and most arms drop out before their later ones are read.

use std::slice;

use super::{Dense, Sizes};
use crate::kernels::{BLOCK, Simd, dispatch};
use crate::search::ranking::Ranking;
use crate::search::screen::{Bounds, QuantizedTheta};
use crate::search::sweep::BATCH;

/// How many arms ahead their low codes are requested.
const AHEAD: usize = 16;

/// An arm that is still in the running.
#[derive(Clone, Copy, Default)]
struct Runner<'a> {
    /// The low codes and the sizes of each segment.
    lines: &'a [[u8; 64]],
    sizes: &'a [Sizes],
    slot: u32,
    bound: f32,
}

impl Runner<'_> {
    #[inline(always)]
    fn prefetch<S: Simd>(&self, simd: S, segment: usize) {
        // Unless the arms are whole segments, one straddles two cache lines.
        simd.prefetch(self.lines.as_flattened(), 64 * segment);
        simd.prefetch(self.lines.as_flattened(), 64 * segment + 63);
        simd.prefetch(self.sizes, segment);
    }
}

impl Dense {
    /// Offers `leaders` the slots of `bounds` by their estimates: the bounds less ‖r‖ ‖q‖.
    pub fn offer_estimates(
        &self,
        quantized: &QuantizedTheta,
        bounds: &Bounds,
        leaders: &mut Ranking,
    ) {
        // Several strided passes meet good arms early even if the arms are sorted.
        const PASSES: usize = 8;
        let (first, blocks, norm) = (bounds.run().start / BLOCK, bounds.blocks(), quantized.norm);
        dispatch!(|simd| for pass in 0..PASSES {
            for index in (pass..blocks.len()).step_by(PASSES) {
                let (sizes, mut estimates) =
                    (self.sizes_of(first + index)[self.sizes_per_block - 1], blocks[index].0);
                for (arm, estimate) in estimates.iter_mut().enumerate() {
                    *estimate -= sizes.residual(arm) * norm;
                }
                let mut lanes = simd.reaching(&estimates, (leaders.floor() as f32).next_up());
                while lanes != 0 {
                    let arm = lanes.trailing_zeros() as usize;
                    leaders.offer(((first + index) * BLOCK + arm) as u32, estimates[arm].into());
                    lanes &= lanes - 1;
                }
            }
        });
    }

    /// Appends those of up to [`BATCH`] `slots` whose bound still reaches `level` once it is refined.
    pub fn refine(
        &self,
        quantized: &QuantizedTheta,
        bounds: &Bounds,
        level: f32,
        slots: &[u32],
        kept: &mut Vec<u32>,
    ) {
        let Some(low) = &self.low else { return kept.extend(slots) };
        let (mut runners, mut len) = ([Runner::default(); BATCH], 0);
        for &slot in slots {
            // The last line may run on into the next arm, whose codes meet weights of zero.
            let codes = low.starting_at(slot as usize * self.groups).as_flattened();
            let Some(lines) = codes.as_chunks().0.get(..quantized.lines.len()) else {
                kept.push(slot);
                continue;
            };
            let sizes = self.sizes_of(slot as usize / BLOCK);
            runners[len] = Runner { lines, sizes, slot, bound: bounds.of(slot) };
            len += 1;
        }
        let segments = quantized.lines.iter().zip(&quantized.segments);
        dispatch!(|simd| for (index, (weights, terms)) in segments.enumerate() {
            let count = std::mem::take(&mut len);
            for runner in &runners[..count.min(AHEAD)] {
                runner.prefetch(simd, index);
            }
            for turn in 0..count {
                if let Some(later) = runners[..count].get(turn + AHEAD) {
                    later.prefetch(simd, index);
                }
                let mut runner = runners[turn];
                let (sizes, arm) = (&runner.sizes[index], runner.slot as usize % BLOCK);
                let dot = simd.row_dot(&runner.lines[index..], slice::from_ref(weights)) as f32;
                let refined = sizes.step(arm) * ((dot + terms.low_shift) / 16.0);
                runner.bound += refined - sizes.residual(arm) * terms.norm;
                // An uncoded arm gives NaN here, and stays.
                let is_ruled_out = runner.bound < level;
                runners[len] = runner;
                len += usize::from(!is_ruled_out);
            }
        });
        kept.extend(runners[..len].iter().map(|runner| runner.slot));
    }
}
