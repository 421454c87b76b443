//! The screen's verdict on a run of arms.

use std::array::from_fn;
use std::ops::Range;

use crate::Result;
use crate::active_rows::Eligible;
use crate::kernels::{BLOCK, Simd, dispatch};

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Block(pub [f32; BLOCK]);

impl Block {
    /// Strikes out the lanes whose bit is set.
    #[inline(always)]
    pub fn strike(&mut self, lanes: u16) {
        let is_set = |lane: usize| u32::from(lanes) & (1 << lane) != 0;
        self.0 = from_fn(|lane| if is_set(lane) { f32::NAN } else { self.0[lane] });
    }
}

/// The larger, or `b` if `a` is NaN.
#[inline(always)]
pub(super) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// An upper bound on the score in each slot of a run of whole blocks, in the units of a
/// [`QuantizedTheta`](super::QuantizedTheta). A slot that is struck out holds NaN, which reaches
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
    pub(super) fn of(&self, slot: u32) -> f32 {
        let place = slot as usize - self.run.start;
        self.blocks[place / BLOCK].0[place % BLOCK]
    }

    /// Adds `factor` times each slot's term.
    pub(super) fn add(&mut self, factor: f32, terms: &[f32]) {
        dispatch!(|_simd| for (block, terms) in self.blocks.iter_mut().zip(terms.as_chunks().0) {
            let terms: [f32; BLOCK] = *terms;
            block.0 = from_fn(|lane| block.0[lane] + factor * terms[lane]);
        });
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
                match eligible.barred(index) {
                    0 => {}
                    lanes => block.strike(lanes),
                }
            });
        }
    }

    /// The slot with the largest bound, unless all are struck out.
    pub fn leader(&self) -> Option<u32> {
        dispatch!(|simd| {
            let mut largest = [f32::NEG_INFINITY; BLOCK];
            for block in self.blocks() {
                largest = from_fn(|lane| larger(block.0[lane], largest[lane]));
            }
            // Hiding the lanes from this fold keeps the loop above on whole vectors.
            let top = std::hint::black_box(largest).into_iter().fold(f32::NEG_INFINITY, larger);
            for (first, block) in self.run().step_by(BLOCK).zip(self.blocks()) {
                match simd.reaching(&block.0, top) {
                    0 => {}
                    lanes => return Some(first as u32 + lanes.trailing_zeros()),
                }
            }
            None
        })
    }

    /// Appends the slots whose bound reaches `level`, for which `passed` has room. If there are over
    /// `most`, it appends none and returns false.
    pub fn sift(&self, level: f32, most: usize, passed: &mut Vec<u32>) -> bool {
        let before = passed.len();
        dispatch!(|simd| {
            for (index, four) in self.blocks().chunks(4).enumerate() {
                let mut reaching = 0;
                for (place, block) in four.iter().enumerate() {
                    reaching |= u64::from(simd.reaching(&block.0, level)) << (place * BLOCK);
                }
                let first = (self.run.start + 4 * BLOCK * index) as u32;
                while reaching != 0 {
                    if passed.len() - before == most {
                        passed.truncate(before);
                        return false;
                    }
                    passed.push(first + reaching.trailing_zeros());
                    reaching &= reaching - 1;
                }
            }
            true
        })
    }
}
