//! The screen's verdict on a run of arms.

use std::ops::Range;

use super::QuantizedTheta;
use crate::Result;
use crate::kernels::{BLOCK, Simd, dispatch};
use crate::search::active_rows::Eligible;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Block(pub [f32; BLOCK]);

impl Block {
    pub const LEAST: Self = Self([f32::NEG_INFINITY; BLOCK]);

    /// Strikes out the lanes whose bit is set.
    #[inline(always)]
    pub fn strike(&mut self, lanes: u16) {
        for (lane, bound) in self.0.iter_mut().enumerate() {
            // A float with every bit set is NaN.
            let struck = if u32::from(lanes) & (1 << lane) != 0 { u32::MAX } else { 0 };
            *bound = f32::from_bits(bound.to_bits() | struck);
        }
    }
}

/// An upper bound on the score in each slot of a run of whole blocks, in the units of a
/// [`QuantizedTheta`]. A slot that is struck out holds NaN, which reaches
/// no level.
#[derive(Debug, Default)]
pub(crate) struct Bounds {
    run: Range<usize>,
    blocks: Vec<Block>,
}

impl Bounds {
    /// Makes room for the bounds of `run`, which the caller then writes.
    #[inline]
    pub(super) fn cover(&mut self, run: Range<usize>) -> Result<&mut [Block]> {
        let blocks = run.len() / BLOCK;
        if blocks > self.blocks.len() {
            self.blocks.try_reserve(blocks - self.blocks.len())?;
            self.blocks.resize(blocks, Block([0.0; BLOCK]));
        }
        self.run = run;
        Ok(&mut self.blocks[..blocks])
    }

    pub fn run(&self) -> Range<usize> {
        self.run.clone()
    }

    #[inline(always)]
    pub(super) fn blocks(&self) -> &[Block] {
        &self.blocks[..self.run.len() / BLOCK]
    }

    #[inline(always)]
    pub fn of(&self, slot: u32) -> f32 {
        let place = slot as usize - self.run.start;
        self.blocks[place / BLOCK].0[place % BLOCK]
    }

    /// Adds `factor` times each slot's term.
    pub(super) fn add(&mut self, factor: f32, terms: &[f32]) {
        dispatch!(|simd| for (block, terms) in self.blocks.iter_mut().zip(terms.as_chunks().0) {
            block.0 = simd.add_scaled(block.0, factor, *terms);
        });
    }

    /// Makes these the bounds of `run` in `means`, plus the bonus for each slot's width.
    pub fn copy_adding(
        &mut self,
        means: &Self,
        run: Range<usize>,
        quantized: &QuantizedTheta,
        widths: &[f32],
    ) -> Result<()> {
        let means = &means.blocks()[(run.start - means.run.start) / BLOCK..];
        let (widths, blocks) = (widths[run.clone()].as_chunks().0, self.cover(run)?);
        dispatch!(|simd| for ((block, mean), widths) in blocks.iter_mut().zip(means).zip(widths) {
            block.0 = simd.add_scaled(mean.0, quantized.optimism, *widths);
        });
        Ok(())
    }

    #[inline]
    pub fn strike(&mut self, slot: u32) {
        let place = slot as usize - self.run.start;
        self.blocks[place / BLOCK].0[place % BLOCK] = f32::NAN;
    }

    #[inline]
    pub fn strike_all_but(&mut self, eligible: &Eligible) {
        if !eligible.is_everything() {
            let indices = self.run.start / BLOCK..self.run.end / BLOCK;
            dispatch!(|_simd| for (index, block) in indices.zip(&mut self.blocks) {
                // Hiding the bits keeps each block on one vector, rather than gathered with others.
                block.strike(std::hint::black_box(eligible.barred(index)));
            });
        }
    }

    /// The slot with the largest bound, unless all are struck out.
    pub fn leader(&self) -> Option<u32> {
        dispatch!(|simd| {
            let mut largest = Block::LEAST;
            for &block in self.blocks() {
                largest.0 = simd.larger(block.0, largest.0);
            }
            let top = largest
                .0
                .iter()
                .fold(f32::NEG_INFINITY, |top, &lane| if lane > top { lane } else { top });
            for (first, block) in self.run().step_by(BLOCK).zip(self.blocks()) {
                match simd.reaching(&block.0, top) {
                    0 => {}
                    lanes => return Some(first as u32 + lanes.trailing_zeros()),
                }
            }
            None
        })
    }

    /// Makes `passed` the slots whose bound reaches `level`, where they may be many.
    pub fn sift_many(&self, level: f32, passed: &mut Vec<u32>) -> Result<()> {
        const BLOCKS: usize = 64 / BLOCK;
        passed.clear();
        passed.try_reserve(self.run.len())?;
        dispatch!(|simd| for (index, blocks) in self.blocks().chunks(BLOCKS).enumerate() {
            let mut reaching = 0;
            for (place, block) in blocks.iter().enumerate() {
                reaching |= u64::from(simd.reaching(&block.0, level)) << (place * BLOCK);
            }
            // The processor mispredicts where this loop ends, so it should end seldom.
            while reaching != 0 {
                passed.push((self.run.start + 64 * index) as u32 + reaching.trailing_zeros());
                reaching &= reaching - 1;
            }
        });
        Ok(())
    }

    /// Appends the slots whose bound reaches `level`, for which `passed` has room. If there are over
    /// `most`, it appends none and returns false.
    pub fn sift(&self, level: f32, most: usize, passed: &mut Vec<u32>) -> bool {
        let before = passed.len();
        dispatch!(|simd| {
            for (index, block) in self.blocks().iter().enumerate() {
                let mut reaching = simd.reaching(&block.0, level);
                while reaching != 0 {
                    if passed.len() - before == most {
                        passed.truncate(before);
                        return false;
                    }
                    passed
                        .push((self.run.start + BLOCK * index) as u32 + reaching.trailing_zeros());
                    reaching &= reaching - 1;
                }
            }
            true
        })
    }
}
