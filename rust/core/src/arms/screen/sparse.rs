//! For arms such as one-hot codes: only the features that differ from their column's usual value.
//!
//! The [`Frame`] is centred on those values, so most coordinates are 0. A bound is the float32 dot
//! product of the others with the direction, plus its rounding error.

use std::array::from_fn;
use std::ops::Range;

use super::bounds::{Block, larger};
use super::frame::{Frame, Placer, Sample};
use super::quantized_theta::{Direction, HEAVIEST, Limit, QuantizedTheta};
use super::{Dense, Tally};
use crate::active_rows::Eligible;
use crate::aligned::Aligned;
use crate::arms::extent::Extent;
use crate::arms::shared_vec::SharedVec;
use crate::error::filled;
use crate::kernels::{BLOCK, LANES, PANEL, Simd, dispatch};
use crate::{Interrupt, Result};

/// The largest coordinate that is coded. The arms that the frame was fitted to are within 1.
const RANGE: f64 = 16.0;
/// Arms that are enough to show that a set is dense.
const GLANCE: usize = 32;
/// How many lines ahead of a pass they are requested.
const AHEAD: usize = 32;

/// One coordinate of each arm of a block. An arm that has no more has the value 0.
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
        Ok(Some((Frame::new(usual, scale, dim), Self { width, entries })))
    }

    pub fn bytes_per_arm(&self) -> usize {
        self.width * size_of::<Entries>() / BLOCK
    }

    pub fn extend(
        &mut self,
        mut placer: Placer,
        blocks: Range<usize>,
        tally: &mut Tally,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.entries.reserve(blocks.len() * self.width)?;
        let (dim, empty) = (placer.dim(), Entries { values: [0.0; BLOCK], columns: [0; BLOCK] });
        let mut lines = filled(empty, self.width)?;
        dispatch!(|simd| {
            for block in blocks {
                lines.fill(empty);
                for arm in 0..BLOCK {
                    let placed = placer.place(simd, block * BLOCK + arm, tally);
                    let mut used = 0;
                    for (group, y) in placed.y.iter().enumerate() {
                        if !simd.any_reaches(&y.map(f64::abs), f64::MIN_POSITIVE) {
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
                        // The table holds 1 after the features, so every bound is infinite.
                        lines.iter_mut().for_each(|line| line.values[arm] = 0.0);
                        (lines[0].columns[arm], lines[0].values[arm]) = (dim as u16, f32::INFINITY);
                        tally.uncoded += 1;
                    }
                }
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
        // With a power of two, masking a column is all that it takes to keep it within the table.
        let (dim, per_unit) = (frame.dim(), out.unit.recip());
        if out.table.len() != (dim + 1).next_power_of_two() {
            out.table = filled(1.0, (dim + 1).next_power_of_two())?;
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
        let (table, shift) = (&quantized.table[..], quantized.shift);
        dispatch!(|simd| {
            let Some(mask) = table.len().checked_sub(1) else { return };
            for (block, out) in (first..).zip(out) {
                let mut sums = [shift; BLOCK];
                for line in self.block(block) {
                    simd.prefetch_all(&line.values, AHEAD * size_of::<Entries>() / 4, 2 * BLOCK);
                    let weights = line.columns.map(|column| table[usize::from(column) & mask]);
                    sums = from_fn(|arm| sums[arm] + line.values[arm] * weights[arm]);
                }
                out.0 = sums;
            }
        });
    }

    /// The largest bound in `blocks` for each direction. `table` holds their tables side by side.
    pub fn largest_bounds(
        &self,
        table: &[Block],
        shift: f32,
        blocks: Range<usize>,
        eligible: &Eligible,
    ) -> [f32; PANEL] {
        dispatch!(|_simd| {
            let mut largest = [f32::NEG_INFINITY; PANEL];
            for block in blocks {
                let (lines, barred) = (self.block(block), eligible.barred(block));
                for arm in (0..BLOCK).filter(|arm| barred >> arm & 1 == 0) {
                    let mut sums = [shift; PANEL];
                    for line in lines {
                        let weights = table[usize::from(line.columns[arm])].0;
                        sums = from_fn(|lane| sums[lane] + line.values[arm] * weights[lane]);
                    }
                    largest = from_fn(|lane| larger(sums[lane], largest[lane]));
                }
            }
            largest
        })
    }
}

/// How a sample would best be coded.
struct Survey {
    /// Each column's majority value, where it has one.
    usual: Aligned<f64>,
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
