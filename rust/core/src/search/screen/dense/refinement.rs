//! Tightens the bounds of the arms that pass the high plane.
//!
//! The low codes l give the residual r to within s / 32 in each feature. So if the first features
//! have been read, with weights q₁, and the others have the weights q₂,
//!
//! ⟨r, q⟩ ≤ s (⟨l, q₁⟩ − 7.5 Σq₁ + ‖q₁‖₁ / 2) / 16 + ‖r‖ ‖q₂‖.
//!
//! These reads are scattered, and cost far more than the arithmetic. They come in stages, so that
//! most arms drop out before their last lines are read.

use super::{Dense, LINE};
use crate::Result;
use crate::kernels::{BLOCK, LANES, LineWeights, Simd, dispatch};
use crate::search::ranking::Ranking;
use crate::search::screen::{Bounds, MARGIN, QuantizedTheta};
use crate::search::sweep::BATCH;
use crate::support::memory::filled;

/// Lines of an arm that one stage reads.
const STAGE: usize = 2;
/// How many arms ahead their low codes are requested.
const AHEAD: usize = 16;

/// A direction's weights, in the order of the low plane.
#[derive(Debug, Default)]
pub(in crate::search::screen) struct Refinement {
    lines: Vec<LineWeights>,
    stages: Vec<Stage>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Stage {
    /// ‖q‖₁ / 2 − 7.5 Σq, over its own features.
    shift: f32,
    /// ‖q₂‖, over those of the later stages.
    unread: f32,
}

impl Refinement {
    #[inline]
    pub(super) fn aim(&mut self, weights: &[[i8; LANES]]) -> Result<()> {
        let lines = weights.len().div_ceil(LINE);
        if self.lines.len() != lines {
            self.stages = filled(Stage::default(), lines.div_ceil(STAGE))?;
            self.lines = filled(LineWeights([[0; 64]; 2]), lines)?;
        }
        for (group, weights) in weights.iter().enumerate() {
            let halves = &mut self.lines[group / LINE].0;
            for (half, &four) in halves.iter_mut().zip(weights.as_chunks::<4>().0) {
                half.as_chunks_mut().0[group % LINE] = four;
            }
        }
        let mut squares = 0;
        dispatch!(|_simd| {
            for (stage, weights) in self.stages.iter_mut().zip(weights.chunks(STAGE * LINE)).rev() {
                let (unread, mut twice_shift) = (f64::from(squares).sqrt() * (1.0 + MARGIN), 0);
                for q in weights.as_flattened().iter().map(|&q| i32::from(q)) {
                    (twice_shift, squares) = (twice_shift + q.abs() - 15 * q, squares + q * q);
                }
                *stage = Stage { shift: 0.5 * twice_shift as f32, unread: unread as f32 };
            }
        });
        Ok(())
    }
}

/// An arm that is still in the running.
#[derive(Clone, Copy, Default)]
struct Runner<'a> {
    /// Its low codes, to the end of their last line.
    lines: &'a [[u8; 64]],
    slot: u32,
    /// Its bound, less the term for the features that are unread.
    estimate: f32,
    /// s / 16.
    fine_step: f32,
    residual: f32,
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
                    (self.sizes.starting_at(first + index)[0], blocks[index].0);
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
        let Refinement { lines: weights, stages } = &quantized.refinement;
        let all_lines = weights.len();
        let (mut runners, mut len) = ([Runner::default(); BATCH], 0);
        dispatch!(|simd| {
            for &slot in slots {
                // The last line may run on into the next arm, whose codes meet weights of zero.
                let codes = low.starting_at(slot as usize * self.groups).as_flattened();
                let Some(lines) = codes.as_chunks().0.get(..weights.len()) else {
                    kept.push(slot);
                    continue;
                };
                let (block, arm) = (slot as usize / BLOCK, slot as usize % BLOCK);
                let sizes = &self.sizes.starting_at(block)[0];
                let (fine_step, residual) = (sizes.step(arm) / 16.0, sizes.residual(arm));
                let estimate = bounds.of(slot) - residual * quantized.norm;
                runners[len] = Runner { lines, slot, estimate, fine_step, residual };
                len += 1;
                if len <= AHEAD {
                    simd.prefetch_all(lines, 0, STAGE.min(lines.len()));
                }
            }
            for (index, (stage, weights)) in stages.iter().zip(weights.chunks(STAGE)).enumerate() {
                let (count, first) = (std::mem::take(&mut len), index * STAGE);
                let next = (first + STAGE, all_lines.saturating_sub(first + STAGE).min(STAGE));
                for turn in 0..count {
                    if let Some(later) = runners[..count].get(turn + AHEAD) {
                        simd.prefetch_all(later.lines, first, weights.len());
                    }
                    let mut runner = runners[turn];
                    let dot = simd.row_dot(&runner.lines[first..], weights);
                    runner.estimate += runner.fine_step * (dot as f32 + stage.shift);
                    // An uncoded arm gives NaN here, and stays.
                    let is_ruled_out = runner.estimate + runner.residual * stage.unread < level;
                    runners[len] = runner;
                    len += usize::from(!is_ruled_out);
                }
                for runner in &runners[..len.min(AHEAD)] {
                    simd.prefetch_all(runner.lines, next.0, next.1);
                }
            }
        });
        kept.extend(runners[..len].iter().map(|runner| runner.slot));
    }
}
