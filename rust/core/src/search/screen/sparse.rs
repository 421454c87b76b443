//! For arms such as one-hot codes: only the features that differ from their column's usual value.
//!
//! The [`Frame`] is centred on those values, so most coordinates are 0. A bound is the float32 dot
//! product of the others with the direction, plus its rounding error.

use std::ops::Range;

use super::bounds::Block;
use super::frame::{Frame, Placer, Sample};
use super::quantized_theta::{Direction, HEAVIEST, Limit, QuantizedTheta};
use super::{Dense, Tally};
use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, LANES, PANEL, Simd, dispatch};
use crate::search::active_rows::Eligible;
use crate::search::extent::Extent;
use crate::search::shared_vec::SharedVec;
use crate::support::memory::filled;
use crate::{Interrupt, MAX_DIM, Result};

/// The largest coordinate that is coded. The arms that the frame was fitted to are within 1.
const RANGE: f64 = 16.0;
/// Arms that are enough to show that a set is dense.
const GLANCE: usize = 32;

/// A direction's table has one of these lengths, so that masking a column keeps it in bounds.
const SHORT_TABLE: usize = 1024;
const LONG_TABLE: usize = (MAX_DIM + 2).next_power_of_two();

/// One coordinate of each arm of a block. After the features come two more columns:
/// one that adds nothing, for an arm that has no more coordinates, and one that adds infinity.
#[derive(Debug, Clone, Copy)]
#[repr(align(32))]
struct Entries {
    values: [f32; BLOCK],
    columns: [u16; BLOCK],
}

#[derive(Debug, Clone)]
pub(super) struct Sparse {
    /// Entries for each arm. An arm that needs more is not coded.
    width: usize,
    entries: SharedVec<Entries>,
    /// Whether every value is 1, as in one-hot codes, so that none need be read.
    only_ones: bool,
}

impl Sparse {
    /// A frame and room for `blocks`, if this coding is smaller than the dense one.
    pub fn suited_to(
        sample: &Sample,
        extent: &Extent,
        blocks: usize,
    ) -> Result<Option<(Frame, Self)>> {
        let dim = sample.dim();
        if survey(&sample.at_most(GLANCE))?.bytes_per_arm > 2 * Dense::bytes_per_arm(dim) {
            return Ok(None);
        }
        let Survey { usual, width, bytes_per_arm } = survey(sample)?;
        if bytes_per_arm >= Dense::bytes_per_arm(dim) {
            return Ok(None);
        }
        let mut scale = Aligned::zeros(dim)?;
        (0..dim).for_each(|j| scale[j] = extent.high[j] - extent.low[j]);
        let entries = SharedVec::new(blocks * width)?;
        Ok(Some((Frame::new(usual, scale, dim), Self { width, entries, only_ones: true })))
    }

    pub fn bytes_per_arm(&self) -> usize {
        self.width * size_of::<Entries>() / BLOCK
    }

    pub fn extend(
        &mut self,
        placer: Placer,
        blocks: Range<usize>,
        tally: &mut Tally,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.entries.reserve(blocks.len() * self.width)?;
        let dim = placer.dim();
        let empty = Entries { values: [1.0; BLOCK], columns: [dim as u16; BLOCK] };
        let (mut lines, mut y) = (filled(empty, self.width)?, Aligned::zeros(dim)?);
        dispatch!(|simd| {
            for block in blocks {
                lines.fill(empty);
                for arm in 0..BLOCK {
                    let placed = placer.place(simd, block * BLOCK + arm, y.groups_mut(), tally);
                    let mut used = 0;
                    for (group, y) in placed.y.iter().enumerate() {
                        let signed = simd.load(y);
                        let sizes = simd.max(signed, simd.sub(simd.splat(0.0), signed));
                        if !simd.any_reaches(&simd.array(sizes), f64::MIN_POSITIVE) {
                            continue;
                        }
                        for (column, &y) in (group * LANES..).zip(y).filter(|(_, y)| **y != 0.0) {
                            if let Some(line) = lines.get_mut(used) {
                                (line.columns[arm], line.values[arm]) = (column as u16, y as f32);
                            }
                            used += 1;
                        }
                    }
                    if used > self.width || placed.largest > RANGE {
                        lines.iter_mut().for_each(|line| line.values[arm] = 1.0);
                        lines[0].columns[arm] = dim as u16 + 1;
                        tally.uncoded += 1;
                    }
                }
                self.only_ones &= lines.iter().all(|line| line.values == [1.0; BLOCK]);
                self.entries.extend(lines.iter().copied());
                interrupt.spend(4 * BLOCK * dim)?;
            }
            Ok(())
        })
    }

    pub fn truncate(&mut self, blocks: usize) {
        self.entries.truncate(blocks * self.width);
    }

    pub fn aim(
        &self,
        frame: &Frame,
        direction: Direction,
        out: &mut QuantizedTheta,
    ) -> Result<bool> {
        if !out.scale(frame, direction, Limit::Each) {
            return Ok(false);
        }
        let (dim, per_unit) = (frame.dim(), out.unit.recip());
        let len = if dim + 2 <= SHORT_TABLE { SHORT_TABLE } else { LONG_TABLE };
        if out.table.len() != len {
            out.table = filled(0.0, len)?;
            out.table[dim + 1] = f32::INFINITY;
        }
        let scaled = direction.theta.as_flattened().iter().zip(&frame.scale[..dim]);
        for (out, (theta, scale)) in out.table.iter_mut().zip(scaled) {
            *out = (theta * scale * per_unit) as f32;
        }
        let largest_sum = self.width as f64 * RANGE * HEAVIEST;
        out.shift = (self.width + 4) as f32 * f32::EPSILON * largest_sum as f32;
        Ok(true)
    }

    #[inline(always)]
    fn block(&self, block: usize) -> &[Entries] {
        &self.entries.starting_at(block * self.width)[..self.width]
    }

    /// Bounds the blocks from `first` on.
    pub fn bound(&self, quantized: &QuantizedTheta, first: usize, out: &mut [Block]) {
        if let Some(table) = quantized.table.first_chunk::<LONG_TABLE>() {
            self.look_up(table, quantized.shift, first, out);
        } else if let Some(table) = quantized.table.first_chunk::<SHORT_TABLE>() {
            self.look_up(table, quantized.shift, first, out);
        }
    }

    /// This is left to the baseline instructions: wider ones would gather, which is slower.
    fn look_up<const N: usize>(
        &self,
        table: &[f32; N],
        shift: f32,
        first: usize,
        out: &mut [Block],
    ) {
        for (block, out) in (first..).zip(out) {
            let mut sums = [shift; BLOCK];
            for Entries { values, columns } in self.block(block) {
                let weight = |arm: usize| table[usize::from(columns[arm]) % N];
                if self.only_ones {
                    for (arm, sum) in sums.iter_mut().enumerate() {
                        *sum += weight(arm);
                    }
                } else {
                    for (arm, sum) in sums.iter_mut().enumerate() {
                        *sum += values[arm] * weight(arm);
                    }
                }
            }
            out.0 = sums;
        }
    }

    /// The largest bound in `blocks` for each direction. `table` holds their tables side by side.
    pub fn largest_bounds(
        &self,
        table: &[Block],
        shift: f32,
        blocks: Range<usize>,
        eligible: &Eligible,
    ) -> [f32; PANEL] {
        dispatch!(|simd| {
            let mut largest = Block::LEAST;
            for block in blocks {
                let (lines, barred) = (self.block(block), eligible.barred(block));
                for arm in 0..BLOCK {
                    if barred >> arm & 1 != 0 {
                        continue;
                    }
                    let mut sums = [shift; PANEL];
                    for line in lines {
                        let weights = table[usize::from(line.columns[arm])].0;
                        sums = simd.add_scaled(sums, line.values[arm], weights);
                    }
                    largest.0 = simd.larger(sums, largest.0);
                }
            }
            largest.0
        })
    }
}

/// How a sample would best be coded.
struct Survey {
    /// Each column's majority value, where it has one.
    usual: Aligned,
    width: usize,
    /// What a pass would read, counting the features of the arms that need more entries.
    bytes_per_arm: usize,
}

fn survey(sample: &Sample) -> Result<Survey> {
    let dim = sample.dim();
    // Boyer and Moore's vote.
    let (mut usual, mut leads) = (Aligned::zeros(dim)?, Aligned::zeros(dim)?);
    sample.for_each(|x| {
        for ((usual, lead), &x) in usual.iter_mut().zip(&mut *leads).zip(x) {
            *usual = if *lead == 0.0 { x } else { *usual };
            *lead += if *usual == x { 1.0 } else { -1.0 };
        }
    })?;
    let mut needing = filled(0, dim + 1)?;
    sample
        .for_each(|x| needing[x.iter().zip(usual.iter()).filter(|(x, y)| x != y).count()] += 1)?;
    let mut uncoded = sample.len - needing[0];
    let costs = (1..=dim).map(|width| {
        uncoded -= needing[width];
        (width * size_of::<Entries>() / BLOCK + 8 * dim * uncoded / sample.len, width)
    });
    let (bytes_per_arm, width) = costs.min().unwrap_or_default();
    Ok(Survey { usual, width, bytes_per_arm })
}
