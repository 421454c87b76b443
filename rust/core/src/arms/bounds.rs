//! The screen's verdict on a run of arms.

use std::array::from_fn;
use std::ops::Range;

use crate::active_rows::Eligible;
use crate::kernels::{BLOCK, Simd, dispatch};

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Block(pub [f32; BLOCK]);

/// An upper bound on the score of each row of a run, in the units of a [`QuantizedTheta`].
#[derive(Debug, Default)]
pub(crate) struct Bounds {
    run: Range<usize>,
    blocks: Vec<Block>,
}

impl Bounds {
    /// The longest run. Its bounds stay in the first-level cache.
    pub const MOST: usize = 2048;

    /// Has `write` bound every block that `run` touches.
    #[inline]
    pub(super) fn fill(&mut self, run: Range<usize>, write: impl FnOnce(&mut [Block])) {
        self.blocks.resize(Self::MOST / BLOCK, Block([0.0; BLOCK]));
        write(&mut self.blocks[..run.len().div_ceil(BLOCK)]);
        if !run.len().is_multiple_of(BLOCK) {
            self.blocks[run.len() / BLOCK].0[run.len() % BLOCK..].fill(f32::NEG_INFINITY);
        }
        self.run = run;
    }

    #[inline(always)]
    fn blocks(&self) -> &[Block] {
        &self.blocks[..self.run.len().div_ceil(BLOCK)]
    }

    /// The row with the largest bound.
    pub fn leader(&self) -> u32 {
        let larger = |a: f32, b: f32| if a > b { a } else { b };
        dispatch!(|simd| {
            let mut largest = [f32::NEG_INFINITY; BLOCK];
            for block in self.blocks() {
                largest = from_fn(|lane| larger(block.0[lane], largest[lane]));
            }
            // Hiding the lanes from this fold keeps the loop above on whole vectors.
            let top = std::hint::black_box(largest).into_iter().fold(f32::NEG_INFINITY, larger);
            for (first, block) in self.run.clone().step_by(BLOCK).zip(self.blocks()) {
                match simd.reaching(&block.0, top) {
                    0 => {}
                    lanes => return first as u32 + lanes.trailing_zeros(),
                }
            }
            self.run.start as u32
        })
    }

    /// Appends the eligible rows whose bound reaches `level`, until `passed` has over `limit`.
    pub fn sift(&self, level: f32, limit: usize, eligible: &Eligible, passed: &mut Vec<u32>) {
        dispatch!(|simd| for (index, four) in self.blocks().chunks(4).enumerate() {
            let mut reaching = 0;
            for (place, block) in four.iter().enumerate() {
                reaching |= u64::from(simd.reaching(&block.0, level)) << (place * BLOCK);
            }
            while reaching != 0 {
                let row = self.run.start + 4 * BLOCK * index + reaching.trailing_zeros() as usize;
                if row >= self.run.end || passed.len() > limit {
                    return;
                }
                if eligible.contains(row as u32) {
                    passed.push(row as u32);
                }
                reaching &= reaching - 1;
            }
        });
    }
}
